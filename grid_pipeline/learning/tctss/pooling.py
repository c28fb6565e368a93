"""Batch norm, ReLU and max-pool in one pass, on activations laid out as (time, window, channel)."""

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.learning.batch_norm import ZERO, Norm, NormGradients, kernel


@kernel
def pool(values: Floats, gain: Floats, offset: Floats, pooled: Floats) -> None:
    """Fill `pooled` with the largest of zero and each pair of normalised steps."""
    steps, count, channels = pooled.shape
    for t in range(steps):
        for w in range(count):
            for c in range(channels):
                larger = max(values[2 * t, w, c] * gain[c], values[2 * t + 1, w, c] * gain[c])
                pooled[t, w, c] = max(larger + offset[c], ZERO)


def pool_backward(values: Floats, norm: Norm, of_pooled: Floats) -> NormGradients:
    """Overwrite `values` with their gradient. That of the pooled values is spoilt."""
    length, count, channels = values.shape
    sums = np.zeros((2, len(of_pooled), channels), np.float32)
    _mask_and_sum(values, norm.mean, norm.gain, norm.offset, of_pooled, sums[0], sums[1])
    gradients = norm.backward(sums, length * count)
    _spread(values, norm.gain, gradients.slope, gradients.level, of_pooled)
    if length % 2:  # the step left over counts in the statistics alone
        values[-1] = values[-1] * gradients.slope + gradients.level
    return gradients


@kernel
def _mask_and_sum(
    values: Floats,
    mean: Floats,
    gain: Floats,
    offset: Floats,
    of_pooled: Floats,
    sums: Floats,
    products: Floats,
) -> None:
    steps, count, channels = of_pooled.shape
    for t in range(steps):
        for w in range(count):
            for c in range(channels):
                first, second = values[2 * t, w, c], values[2 * t + 1, w, c]
                given = of_pooled[t, w, c]
                chosen = second if second * gain[c] > first * gain[c] else first
                passed = given if chosen * gain[c] + offset[c] > ZERO else ZERO
                of_pooled[t, w, c] = passed
                sums[t, c] += passed
                products[t, c] += passed * (chosen - mean[c])


@kernel
def _spread(values: Floats, gain: Floats, slope: Floats, level: Floats, of_pooled: Floats) -> None:
    steps, count, channels = of_pooled.shape
    for t in range(steps):
        for w in range(count):
            for c in range(channels):
                first, second = values[2 * t, w, c], values[2 * t + 1, w, c]
                passed = of_pooled[t, w, c] * gain[c]
                to_second = passed if second * gain[c] > first * gain[c] else ZERO
                values[2 * t, w, c] = passed - to_second + slope[c] * first + level[c]
                values[2 * t + 1, w, c] = to_second + slope[c] * second + level[c]
