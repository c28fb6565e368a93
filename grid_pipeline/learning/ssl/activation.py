"""Batch norm and leaky ReLU, which training on the CPU takes in one pass."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from grid_pipeline.arrays import Floats
from grid_pipeline.learning.batch_norm import (
    BLOCK_ROWS,
    ZERO,
    Norm,
    block_sums,
    kernel,
    mean_and_variance,
)

LEAK = np.float32(0.1)
FUSED_FROM_VALUES = 100_000
"""On fewer, the calls from Python cost what the fused pass saves."""


class Activation(nn.Sequential):
    """Torch's two layers, or kernels with their results."""

    def __init__(self, channels: int) -> None:
        super().__init__(nn.BatchNorm2d(channels), nn.LeakyReLU(float(LEAK), inplace=True))

    def forward(self, maps: Tensor) -> Tensor:
        suits_kernels = (
            maps.is_cpu
            and maps.dtype == torch.float32
            and maps.is_contiguous(memory_format=torch.channels_last)
        )
        if self.training and suits_kernels and maps.numel() >= FUSED_FROM_VALUES:
            layer: Any = self[0]
            return _Fused.apply(maps, layer.weight, layer.bias, layer)
        return super().forward(maps)


def _rows(maps: Tensor) -> Floats:
    """Each line of pixels as a row, in the maps' own memory if that is channels-last.

    A row for each pixel would be too short for the processor's vectors to pay.
    """
    pixels = np.ascontiguousarray(maps.detach().numpy().transpose(0, 2, 3, 1))
    return pixels.reshape(-1, maps.shape[3] * maps.shape[1])


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, bias: Tensor, layer: Any) -> Tensor:
        rows, activated, channels = _rows(maps), torch.empty_like(maps), maps.shape[1]
        statistics = mean_and_variance(rows, channels)
        norm = Norm.of(*statistics, weight.detach().numpy(), bias.detach().numpy())
        if layer.track_running_stats:
            norm.update(
                layer.running_mean.numpy(), layer.running_var.numpy(), rows.size // channels
            )
        mean, _, gain, offset = np.tile(norm, maps.shape[3])
        _activate(rows, gain, offset, _rows(activated))
        context.save_for_backward(maps)
        context.norm, context.along_row = norm, (mean, gain, offset)
        return activated

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (maps,), (mean, gain, offset) = context.saved_tensors, context.along_row
        rows, given, of_maps = _rows(maps), _rows(gradients[0]), torch.empty_like(maps)
        sums = block_sums(rows)
        _sum_gradient(rows, mean, gain, offset, given, sums[0], sums[1])
        of_norm = context.norm.backward(sums, rows.size // maps.shape[1])
        slope, level = np.tile([of_norm.slope, of_norm.level], maps.shape[3])
        _spread(rows, gain, offset, slope, level, given, _rows(of_maps))
        return of_maps, torch.from_numpy(of_norm.of_weight), torch.from_numpy(of_norm.of_bias), None


@kernel
def _activate(rows: Floats, gain: Floats, offset: Floats, activated: Floats) -> None:
    for r in range(rows.shape[0]):
        for c in range(rows.shape[1]):
            value = rows[r, c] * gain[c] + offset[c]
            activated[r, c] = max(value, value * LEAK)


@kernel
def _sum_gradient(
    rows: Floats,
    mean: Floats,
    gain: Floats,
    offset: Floats,
    given: Floats,
    sums: Floats,
    products: Floats,
) -> None:
    for r in range(rows.shape[0]):
        block = r // BLOCK_ROWS
        for c in range(rows.shape[1]):
            value, whole = rows[r, c], given[r, c]
            passed = whole if value * gain[c] + offset[c] > ZERO else whole * LEAK
            sums[block, c] += passed
            products[block, c] += passed * (value - mean[c])


@kernel
def _spread(
    rows: Floats,
    gain: Floats,
    offset: Floats,
    slope: Floats,
    level: Floats,
    given: Floats,
    of_rows: Floats,
) -> None:
    for r in range(rows.shape[0]):
        for c in range(rows.shape[1]):
            value, whole = rows[r, c], given[r, c] * gain[c]
            passed = whole if value * gain[c] + offset[c] > ZERO else whole * LEAK
            of_rows[r, c] = passed + slope[c] * value + level[c]
