"""Samples from a meter with no voltage to measure. Each function gives their indices.

A low voltage alone proves little: exports change from volts to kilovolts, and fill a lost channel
with 0 or 9999. So the voltage is set against its level nearby where the site is plainly live.
"""

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.signals.spans import find_spans, span_indices

DEAD_SHARE = 0.1
_BLOCK = 32
# From sample to sample, a live voltage moves by less than this share, and a live frequency by less
# than this many hertz.
_STEADY_SHARE, _SMOOTH_HZ = 0.01, 0.05
# A live voltage in per unit, and so the least in any unit but the kilovolts of a low-voltage site.
_LEAST_LIVE = 0.8
_WILD_HZ, _FEWEST_WILD, _WILD_JOIN = 0.1, 300, 20
_DROPOUT_HZ = 35
# White noise changes direction at two samples in three. An oscillation under a quarter of the rate
# does so at under half.
_NOISE_TURNS = 0.55


def without_voltage(voltage: Floats, changes: Floats, earlier_voltage: float = 0) -> Ints:
    """Under a tenth of the live voltage before and after. `changes` is the frequency's diff.

    `earlier_voltage` is the live one before these samples, if it is known.
    """
    lowest, highest = np.fmin.reduce(voltage), np.fmax.reduce(voltage, initial=earlier_voltage)
    if not lowest < DEAD_SHARE * highest:
        return np.empty(0, int)
    live, levels = _live_blocks(voltage, changes, earlier_voltage)
    if earlier_voltage:
        live, levels = np.append(-1, live), np.append(earlier_voltage, levels)
    if not len(live):
        return np.empty(0, int)
    blocks = np.arange(len(voltage) // _BLOCK + 1)
    before, own, after = (
        levels.take(np.searchsorted(live, blocks + ahead) - back, mode="clip")
        for ahead, back in ((0, 1), (0, 0), (1, 0))
    )
    limit = np.repeat(DEAD_SHARE * np.minimum.reduce([before, own, after]), _BLOCK)
    starts, stops = find_spans(voltage < limit[: len(voltage)])

    # Where frequency goes on as ever, a brief low or a span of zeros or negatives is a fill.
    is_fill = (_sums(voltage > 0, starts, stops) == 0) | (stops - starts < 2 * _BLOCK)
    sizes = np.abs(np.append(0, changes))
    is_fill &= _sums(~(sizes < _SMOOTH_HZ), starts, stops) < (stops - starts) / 3
    is_fill &= (_sums(sizes > 0, starts + 1, stops) > 0) | (stops - starts < _BLOCK)
    return span_indices(starts[~is_fill], stops[~is_fill])


def _live_blocks(voltage: Floats, changes: Floats, earlier: float) -> tuple[Ints, Floats]:
    """The blocks with a steady voltage and a frequency that moves smoothly, and their voltages."""
    count = len(changes) // _BLOCK
    volts, moves = (each[: count * _BLOCK].reshape(count, _BLOCK) for each in (voltage, changes))
    moves = np.abs(moves)
    levels, roughness = _middles(volts), _middles(moves)
    with np.errstate(invalid="ignore"):
        is_live = _middles(np.abs(np.diff(volts))) < _STEADY_SHARE * levels
    is_live &= (roughness < _SMOOTH_HZ) & (moves > 0).any(axis=1)
    if is_live.any():
        top = levels[is_live].max(initial=earlier)
        is_top = is_live & (levels >= DEAD_SHARE * top)
        is_other_unit = (levels >= _LEAST_LIVE) | (np.abs(1000 * levels / top - 1) < 0.2)
        usual = np.median(roughness[is_top]) if is_top.any() else _SMOOTH_HZ
        is_as_smooth = roughness <= 5 * usual + 0.005
        is_live &= is_top | (is_other_unit & is_as_smooth)
    return np.flatnonzero(is_live), levels[is_live]


def _middles(rows: Floats) -> Floats:
    """Each row's median, or NaN where most of it is. Sorting is many times faster than `median`."""
    return np.sort(rows, axis=1)[:, rows.shape[1] // 2]


def reading_noise(changes: Floats) -> Ints:
    """Long stretches that leap about at random, which tell a dead bus with no live one in sight."""
    wild = np.flatnonzero((changes > _WILD_HZ) | (changes < -_WILD_HZ))
    wild = wild[np.abs(changes[wild]) < _DROPOUT_HZ]
    if len(wild) < _FEWEST_WILD:
        return np.empty(0, int)
    is_wild = np.zeros(len(changes), bool)
    is_wild[wild] = True
    starts, stops = find_spans(is_wild, join_within=_WILD_JOIN)
    turns = _sums(np.diff(changes > 0, append=False), starts, stops)
    counts, lengths = _sums(is_wild, starts, stops), stops - starts
    is_noise = (counts >= np.maximum(_FEWEST_WILD, lengths / 2)) & (turns > _NOISE_TURNS * lengths)
    # A change lies between two samples. The outer one is live, unless the series ends about there.
    starts = np.where(starts > _WILD_JOIN, starts + 1, 0)
    stops = np.where(stops < len(changes) - _WILD_JOIN, stops, len(changes) + 1)
    return span_indices(starts[is_noise], stops[is_noise])


def _sums(flags: Bools, starts: Ints, stops: Ints) -> Ints:
    totals = np.concatenate([[0], np.cumsum(flags)])
    return totals[stops] - totals[starts]
