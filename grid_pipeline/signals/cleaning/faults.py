"""Samples that are no measurement of the grid, judged by the frequency itself.

Each function gives the indices of such samples. `changes` is `np.diff` of the values.
"""

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.constants import SECOND_US
from grid_pipeline.signals.spans import find_spans, span_indices

RANGE_HZ = 5.0
"""Only an island strays this far from nominal, and it gets there by degrees."""
SLOWEST_STEP_S = 15
_ISLAND_SHARE = 0.2
# The most that a real frequency moves between samples: noise, a rate, and a ceiling.
_JUMP_HZ, _JUMP_HZ_PER_S, _LARGEST_JUMP_HZ = 0.5, 3.0, 4.0

_FINE_HZ, _COARSEST_HZ = 0.001, 0.1
_LONGEST_HOLD_S = 7200
# A sample every 15 s repeats six times over by chance.
_FEWEST_HELD = 20
_CHANGES_AROUND = 20


def held(times_us: Ints, changes: Floats, *, step_us: int, stuck_s: float, gap_s: float) -> Ints:
    """NESO fills outages with the last value, and a frozen PMU repeats its last frame.

    `stuck_s` is for values in steps of 1 mHz. Those in steps of 10 mHz may stand ten times as long.
    """
    is_held = changes == 0
    quarter = max(1, int(stuck_s * SECOND_US / step_us / 4))
    if not is_held[: len(is_held) // quarter * quarter].reshape(-1, quarter).all(axis=1).any():
        return np.empty(0, int)
    is_held &= np.diff(times_us) <= gap_s * SECOND_US
    starts, lasts = find_spans(is_held)
    seconds = (times_us[lasts] - times_us[starts]) / SECOND_US
    seconds += seconds / (lasts - starts)
    is_long = (seconds >= stuck_s - 1e-6) & (lasts - starts + 1 >= min(stuck_s, _FEWEST_HELD))
    starts, lasts, seconds = starts[is_long], lasts[is_long], seconds[is_long]
    coarseness = _resolution_around(changes, starts) / _FINE_HZ
    is_long = seconds >= np.minimum(stuck_s * coarseness, _LONGEST_HOLD_S) - 1e-6
    return span_indices(starts[is_long], lasts[is_long] + 1)


def _resolution_around(changes: Floats, places: Ints) -> Floats:
    """The smallest step that the values take near each place, and at least 1 mHz."""
    sizes = np.abs(changes)
    moves = np.flatnonzero((sizes > 0) & (sizes < 1.01 * _COARSEST_HZ))
    if not len(moves):
        return np.full(len(places), _FINE_HZ)
    near = np.searchsorted(moves, places)[:, None] + np.arange(-_CHANGES_AROUND, _CHANGES_AROUND)
    return np.maximum(sizes[moves.take(near, mode="clip")].min(axis=1).round(4), _FINE_HZ)


def out_of_range(times_us: Ints, values: Floats, far: Ints, nominal_hz: float) -> Ints:
    """Of the `far` samples, those that no unbroken path joins to a frequency within range."""
    is_possible = np.abs(values[far] - nominal_hz) < _ISLAND_SHARE * nominal_hz
    if not is_possible.any():
        return far
    seconds = np.diff(times_us) / SECOND_US
    with np.errstate(invalid="ignore"):
        sizes = np.abs(np.diff(values))
    is_joined = sizes <= np.minimum(_JUMP_HZ + _JUMP_HZ_PER_S * seconds, _LARGEST_JUMP_HZ)
    paths = np.concatenate([[0], np.cumsum(~is_joined)])
    has_near = np.bincount(paths) > np.bincount(paths[far], minlength=paths[-1] + 1)
    return far[~(is_possible & has_near[paths[far]])]


def spikes(
    times_us: Ints, values: Floats, changes: Floats, is_good: Bools, spike_hz: float
) -> Ints:
    """Lone samples over `spike_hz` from two neighbours that agree.

    The limit is higher where samples are over a second apart, and higher still where there is only
    one neighbour, as for a last row that was cut off.
    """
    jumps = np.flatnonzero(np.abs(changes) > spike_hz + 1e-9)
    if not len(jumps):
        return jumps
    suspects = np.union1d(jumps, jumps + 1)
    suspects = suspects[is_good[suspects]]
    rows = suspects[:, None] + np.arange(-2, 3)
    is_inside = (rows >= 0) & (rows < len(values))
    rows = rows.clip(0, len(values) - 1)
    apart_s = np.abs(times_us[rows] - times_us[suspects, None]) / SECOND_US
    is_known = is_inside & is_good[rows] & (apart_s <= 3 * SLOWEST_STEP_S)
    offsets = np.where(is_known, values[rows], np.nan) - values[suspects, None]
    earlier, before, _, after, later = offsets.T

    height = np.fmin(np.abs(before), np.abs(after))
    is_one_sided = np.isnan(before) | np.isnan(after)
    is_slow = apart_s[:, [1, 3]].min(axis=1) > 1.5
    is_high = height > spike_hz * np.select([is_one_sided, is_slow], [2.5, 1.5], 1) + 1e-9
    calm = np.where(np.isnan(before), np.abs(later - after), np.abs(earlier - before))
    do_agree = np.where(is_one_sided, calm < height / 10, np.abs(before - after) < height / 3)
    # A good sample between two spikes looks like one, but is level with the samples beyond them.
    is_between = np.maximum(np.abs(earlier), np.abs(later)) < height / 3
    return suspects[is_high & do_agree & ~is_between]
