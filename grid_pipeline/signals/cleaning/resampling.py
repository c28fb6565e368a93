"""Bringing samples at any rate onto a regular grid, whose slots are counted from 1970."""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.arrays import Floats, Ints

# Stamps this far through a step belong to the next slot. Clocks favour round offsets such as a
# half, and must not straddle this one.
_TURN = 0.44
_PHASE_SLOTS = 64


def slots_of(times_us: Ints, step_us: int) -> tuple[Ints, bool]:
    """Each sample's slot, and whether all samples are a whole number of steps apart.

    Stamps that jitter about the middle of two slots would fall two in one and none in the next. So
    the offset that neighbouring stamps share is taken off first.
    """
    lead_us, steps = round((1 - _TURN) * step_us), np.diff(times_us)
    if len(times_us) and (steps == step_us).all():
        first = (times_us[0] + lead_us) // step_us
        return np.arange(first, first + len(times_us)), True
    slots = times_us + lead_us
    slots //= step_us
    is_apart = steps > step_us * 6 // 10
    if is_apart.all() and not (steps[steps != step_us] % step_us).any():
        return slots, True
    steady = np.flatnonzero(is_apart & (steps < step_us * 14 // 10))
    offsets_us = times_us[steady] - slots[steady] * step_us
    if not (np.abs(offsets_us) > step_us // 5).any():
        return slots, False
    blocks = slots // _PHASE_SLOTS
    blocks = np.cumsum(np.diff(blocks, prepend=blocks[0]) > 0)
    angles = (offsets_us * (2 * np.pi / step_us)).astype(np.float32)
    x, y = (np.bincount(blocks[steady], part(angles), blocks[-1] + 1) for part in (np.cos, np.sin))
    shared = (np.arctan2(y, x) / (2 * np.pi) - _TURN) % 1 + _TURN - 1
    leads_us = np.where(np.hypot(x, y) > np.bincount(blocks) / 4, (0.5 - shared) * step_us, lead_us)
    return np.maximum.accumulate((times_us + leads_us.astype(np.int64)[blocks]) // step_us), False


def resample(times_us: Ints, values: Floats, slots: Ints, *, length: int, step_us: int) -> Floats:
    """Rising samples on a grid that starts at time 0, NaN in slots that have none.

    Samples at the grid's rate keep their values. Faster ones pass an anti-alias filter, one
    unbroken stretch at a time, so that nothing leaks across a gap.
    """
    grid, steps = np.full(length, np.nan), np.diff(times_us)
    grid[slots] = values
    # A clock that runs a little slow passes over a slot now and then, with no sample lost.
    wide = np.flatnonzero(steps > step_us)
    passed = wide[(slots[wide + 1] - slots[wide] == 2) & (steps[wide] < 1.4 * step_us)]
    grid[slots[passed] + 1] = np.round((values[passed] + values[passed + 1]) / 2, 6)
    for first, stop in pairwise([0, *wide[steps[wide] > 1.5 * step_us] + 1, len(times_us)]):
        if stop - first > 2 and stop - first > 1.1 * (count := slots[stop - 1] - slots[first] + 1):
            factor = _fine_factor(steps[first : stop - 1], step_us)
            since_us = times_us[first:stop] - slots[first] * step_us
            fine = _evenly(since_us, values[first:stop], step_us / factor, (count - 1) * factor + 1)
            grid[slots[first] : slots[first] + count] = _decimate(fine, factor)
    return grid


def _evenly(times_us: Ints, values: Floats, step_us: float, count: int) -> Floats:
    """The values at `count` even steps from time 0."""
    first, last = (times_us[[0, -1]] / step_us).round().astype(int)
    if last - first == len(values) - 1:
        errors_us = np.arange(first, last + 1) * step_us
        errors_us -= times_us
        # Frames that are there already, but for stamps rounded to the millisecond.
        if errors_us.min() > -1000 and errors_us.max() < 1000:
            padded = np.pad(values, (max(0, first), max(0, count - 1 - last)), mode="edge")
            return padded[max(0, -first) :][:count]
    return np.interp(np.arange(count) * step_us, times_us, values)


def _fine_factor(steps_us: Ints, step_us: int) -> int:
    """How many points to a slot the filter works on: the frames themselves, where they fit."""
    sample = steps_us[:: len(steps_us) // 4096 + 1] / step_us
    # The shorter steps stand for the rate, in case frames are lost or the rate changes.
    frames = 1 / sample[sample < 1.3 * np.quantile(sample, 0.1)].mean()
    does_fit = frames > 5 or abs(frames - round(frames)) < 0.1
    return int(np.clip(round(frames if does_fit else 4 * frames), 2, 24))


def _decimate(values: Floats, factor: int) -> Floats:
    """As scipy's `resample_poly`, which is no faster, and whose import takes 20 times as long."""
    taps = _low_pass(factor)
    padded = np.pad(values, len(taps) // 2, mode="edge")
    return np.round(np.einsum("ij,j->i", sliding_window_view(padded, len(taps))[::factor], taps), 6)


@cache
def _low_pass(factor: int) -> Floats:
    """Flat to 0.3 of the output rate and 50 dB down from 0.5: 3 and 5 Hz on a 10 Hz grid.

    This is scipy's `firwin`.
    """
    places = np.arange(-8 * factor, 8 * factor + 1)
    taps = np.sinc(places * 0.8 / factor) * np.hamming(len(places))
    return taps / taps.sum()
