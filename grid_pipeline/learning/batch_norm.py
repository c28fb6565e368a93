"""Batch norm on the CPU, around kernels that fuse it with what follows. Channels are the last axis.

Torch's layers make a pass over the activations for each operation, which in networks this small
takes a third of a step or more.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.compiled import compiled

EPSILON = 1e-5
MOMENTUM = 0.1
ZERO = np.float32(0)
"""A plain 0 would turn a kernel's arithmetic into float64."""
BLOCK_ROWS = 256
"""Summing by blocks keeps more digits than one running sum."""

kernel = partial(compiled, fastmath={"contract"})


class Norm(NamedTuple):
    """Each channel's statistics, and the `gain` and `offset` that its values are given."""

    mean: Floats
    variance: Floats
    gain: Floats
    offset: Floats

    @classmethod
    def of(cls, mean: Floats, variance: Floats, weight: Floats, bias: Floats) -> Norm:
        gain = weight / np.sqrt(variance + EPSILON)
        return cls(mean, variance, gain, bias - gain * mean)

    def update(self, running_mean: Floats, running_variance: Floats, count: int) -> None:
        running_mean += MOMENTUM * (self.mean - running_mean)
        running_variance += MOMENTUM * (self.variance * (count / (count - 1)) - running_variance)

    def backward(self, sums: Floats, count: int) -> NormGradients:
        """From block sums of the output's gradient, and of that times the centred input."""
        of_bias, product = sums.reshape(2, -1, len(self.mean)).sum(axis=1)
        precision = 1 / (self.variance + EPSILON)
        slope = self.gain * product * precision / -count
        level = self.gain * of_bias / -count - slope * self.mean
        return NormGradients(product * np.sqrt(precision), of_bias, slope, level)


class NormGradients(NamedTuple):
    """An input x has `gain` times its output's gradient, plus `slope` x + `level`."""

    of_weight: Floats
    of_bias: Floats
    slope: Floats
    level: Floats


def block_sums(rows: Floats) -> Floats:
    """Zeros for two sums of each block of rows."""
    return np.zeros((2, -(-len(rows) // BLOCK_ROWS), rows.shape[1]), np.float32)


def mean_and_variance(rows: Floats, channels: int) -> tuple[Floats, Floats]:
    """A row may hold several pixels. Sums are about the first, so a large mean costs no digits."""
    origin, sums = rows[0, :channels], block_sums(rows)
    _sum_powers(rows, np.tile(origin, rows.shape[1] // channels), sums[0], sums[1])
    shift, square = sums.reshape(2, -1, channels).sum(axis=1) / (rows.size // channels)
    return origin + shift, np.maximum(square - shift**2, 0)


@kernel
def _sum_powers(rows: Floats, origin: Floats, firsts: Floats, seconds: Floats) -> None:
    for r in range(rows.shape[0]):
        block = r // BLOCK_ROWS
        for c in range(rows.shape[1]):
            value = rows[r, c] - origin[c]
            firsts[block, c] += value
            seconds[block, c] += value * value
