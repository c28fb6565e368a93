"""Bringing samples at any rate onto a regular grid."""

from functools import cache
from itertools import pairwise

import numpy as np

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import SECOND


def nearest_cell(times_us: Ints, start_us: int, rate_hz: int) -> Ints:
    step = SECOND // rate_hz
    return (times_us - (start_us - step // 2)) // step


def resample(times_us: Ints, values: Floats, *, start_us: int, length: int, rate_hz: int) -> Floats:
    """Rising samples on the grid, NaN in cells that have none.

    Samples already at the grid's rate keep their values. Faster ones pass an anti-alias filter,
    one unbroken stretch at a time, so that nothing leaks across a gap.
    """
    step, steps = SECOND // rate_hz, np.diff(times_us)
    if len(values) == length and times_us[0] == start_us and (steps == step).all():
        return values.astype(float)
    cells, grid = nearest_cell(times_us, start_us, rate_hz), np.full(length, np.nan)
    grid[cells] = values
    is_fast = steps < 0.9 * step
    if not is_fast.any():
        return grid
    edges = np.concatenate([[0], np.flatnonzero(steps > 1.5 * step) + 1, [len(times_us)]])
    for first, stop in pairwise(edges):
        count = cells[stop - 1] - cells[first] + 1
        if stop - first > max(2, 1.1 * count):
            factor = _fine_factor(steps[first : stop - 1] / step)
            fine = np.interp(
                np.arange((count - 1) * factor + 1) * (step / factor),
                times_us[first:stop] - (start_us + cells[first] * step),
                values[first:stop],
            )
            grid[cells[first] : cells[first] + count] = _decimate(fine, factor)
    return grid


def _fine_factor(steps_in_cells: Floats) -> int:
    """How many points to a cell the filter works on: the frames themselves, where they fit."""
    sample = steps_in_cells[:: len(steps_in_cells) // 4096 + 1]
    # The shorter steps stand for the rate, in case frames are lost or the rate changes.
    frames = 1 / sample[sample < 1.3 * np.quantile(sample, 0.1)].mean()
    does_fit = frames > 5 or abs(frames - round(frames)) < 0.1
    return int(np.clip(round(frames if does_fit else 4 * frames), 2, 24))


def _decimate(values: Floats, factor: int) -> Floats:
    taps = _low_pass(factor)
    padded = np.pad(values, len(taps) // 2, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, len(taps))[::factor]
    return np.round(np.einsum("ij,j->i", windows, taps), 6)


@cache
def _low_pass(factor: int) -> Floats:
    """Flat to 0.3 of the output rate and 50 dB down from 0.5: 3 and 5 Hz on a 10 Hz grid."""
    from scipy.signal import firwin  # slow to import, and most series never need it

    return firwin(16 * factor + 1, 0.8 / factor)
