"""The two screens: the published one on spectral peaks, and the default one on robust scales."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.signals.disturbance_measures import cut
from grid_pipeline.signals.screening.filter_bank import SEGMENT_S, Filter, filter_bank, responses

_BLOCK_SEGMENTS = 300 // SEGMENT_S
# More past than future, so that the start of a lasting oscillation is judged against calm.
_BLOCKS_BEFORE, _BLOCKS_AFTER = 4, 2
# Under 40 s of samples say too little about what is usual.
_MIN_SEGMENTS = 8
# A series in steps of 1 mHz can stand still for most of the time.
_LEAST_RESPONSE_HZ = 1e-9
# Where steady noise hides the small impulses, responses vary little, and a lower limit is safe.
_SPREAD_POWER, _LEAST_LIMIT = 5.5, 3.0
# Their spread compares means of quantiles, since one quantile sticks to a grid of 1 mHz.
_MIDDLE_SHARES, _UPPER_SHARES = np.linspace(0.2, 0.8, 13), np.linspace(0.82, 0.96, 8)
_CALM_SHARES = np.linspace(0.1, 0.9, 17)
# A routine step is a peak of the 2 s step filter, which spans 4 s, that comes near its limit or
# passes it, with no large disturbance within a minute.
_ROUTINE_DURATION_S, _ROUTINE_SCORES, _ROUTINE_CLEAR_SEGMENTS = 4, (0.7, 3.0), 60 // SEGMENT_S
# Limits rise from the first of these counts in 75 minutes to the second.
_ROUTINE_COUNTS, _ROUTINE_BLOCKS_AROUND = (6, 9), 7
# One change of level may be an event in a noiseless series, unless it is as small as 20 mHz.
_FINE_HZ, _USUAL_COARSEST_HZ, _COARSEST_HZ = 0.001, 0.021, 0.101
_STILL_SHARE = 0.05
# A segment's usual peak response to rounding alone, in standard deviations, and the multiple of
# that which a limit allows for.
_ROUNDING_PEAK, _ROUNDING_MARGIN = 2, 4


class Screened(NamedTuple):
    """Arrays of (filters, segments)."""

    response_hz: Floats
    score: Floats
    """The response over its limit: above 1 is flagged. 0 where there is too little to judge."""


def published_limit(peaks: Floats) -> float:
    """Mean + 3 SD of the peaks that are not NaN."""
    known = peaks[~np.isnan(peaks)]
    return float(known.mean() + 3 * known.std()) if len(known) else np.inf


def published_screen(fft_peak: Floats, yule_walker_peak_db: Floats) -> Bools:
    """The windows in which both peaks exceed mean + 3 SD."""
    is_fft_high = fft_peak > published_limit(fft_peak)
    return is_fft_high & (yule_walker_peak_db > published_limit(yule_walker_peak_db))


def coarse_resolution(frequency_hz: Floats, *, rate_hz: int) -> Floats:
    """For each block, the step in which the series is recorded if that is over 1 mHz, or else 0.

    It is read from the levels at which the series stands still, which outlast resampling.
    """
    block = _BLOCK_SEGMENTS * SEGMENT_S * rate_hz
    count = -(-len(frequency_hz) // block)
    is_same = frequency_hz[1:] == frequency_hz[:-1]
    still = np.flatnonzero(is_same[1:] & is_same[:-1])
    moves_hz = np.abs(np.diff(frequency_hz[still]))
    moves = np.flatnonzero(moves_hz > _FINE_HZ / 100)
    if len(moves) == 0:
        return np.zeros(count)
    pooled = _BLOCKS_BEFORE + 1 + _BLOCKS_AFTER
    least_hz = np.full(count + pooled - 1, np.inf)
    np.minimum.at(least_hz, _BLOCKS_BEFORE + still[moves] // block, moves_hz[moves])
    least_hz = sliding_window_view(least_hz, pooled).min(axis=1)

    edges = np.arange(count + 1) * block
    stills = _sum_around(np.diff(np.searchsorted(still, edges)))
    nulls = np.diff(np.searchsorted(np.flatnonzero(np.isnan(frequency_hz)), edges))
    known = _sum_around(np.diff(edges.clip(max=len(frequency_hz))) - nulls)
    is_repeated = _sum_around(np.bincount(still[moves] // block, minlength=count)) >= 5
    is_coarse = (least_hz > 1.5 * _FINE_HZ) & (stills > _STILL_SHARE * known)
    is_coarse &= least_hz < np.where(is_repeated, _COARSEST_HZ, _USUAL_COARSEST_HZ)
    return np.where(is_coarse, least_hz, 0)


def default_screen(
    steps: Floats, *, rate_hz: int, settings: ScreenSettings, resolution_hz: Floats | float = 0
) -> Screened:
    """Set each filter's response against its median over the surrounding 35 minutes.

    Where modest steps keep coming they are part of the ambient, and the limits rise above them.
    So they do above a change in the last digit, given each block's `resolution_hz`.
    """
    bank = filter_bank(rate_hz)
    response = responses(steps, rate_hz=rate_hz)
    if response.size == 0:
        return Screened(response, response)
    usual = np.stack(
        [_usual_limit(*each, resolution_hz) for each in zip(response, bank, strict=True)]
    )
    usual = np.maximum(usual, np.outer([one.digits for one in bank], resolution_hz))
    if np.any(resolution_hz):
        wander_hz = np.where(resolution_hz, _usual_wander(steps, rate_hz), 0)
        usual = np.maximum(usual, np.outer([one.wanders for one in bank], np.nan_to_num(wander_hz)))

    # Counted before the settings apply, so that a stricter one never gives more flags.
    counts = _routine_steps(_score(response, usual), bank)
    rise = np.interp(counts, _ROUTINE_COUNTS, (0, settings.routine_rise - 1))
    raised = usual * (1 + np.outer([one.routine_share for one in bank], rise))
    floors = settings.min_size_hz * np.array([[one.floor_share] for one in bank])
    limits = np.maximum(settings.strictness * raised, floors)
    return Screened(np.fmax(response, 0), _score(response, limits))


def _score(response: Floats, limits: Floats) -> Floats:
    """Each segment's response over its block's limit, or 0 where either is NaN."""
    by_segment = np.repeat(limits.astype(response.dtype), _BLOCK_SEGMENTS, axis=1)
    return np.fmax(response / by_segment[:, : response.shape[1]], 0)


def _usual_limit(response: Floats, one: Filter, resolution_hz: Floats | float) -> Floats:
    """One filter's limit in each block of segments, from that block and its neighbours."""
    upper, middle, median = _levels(response, _UPPER_SHARES, _MIDDLE_SHARES, np.array([0.5]))
    spread = upper / middle
    # Rounding raises the median, but has none of the rare large values that the factor is for.
    rounding = _ROUNDING_PEAK * resolution_hz * np.linalg.norm(one.kernels[0]) / np.sqrt(12)
    ambient = np.sqrt(np.maximum(median**2 - rounding**2, 0))
    factor = np.clip(spread**_SPREAD_POWER, _LEAST_LIMIT, one.limit)
    return np.minimum(factor * median, factor * ambient + _ROUNDING_MARGIN * rounding)


def _usual_wander(steps: Floats, rate_hz: int) -> Floats:
    """For each block, the mean size of a step, which rounding does not change.

    Noise adds to that, but little to a whole segment's move, which stands in where it is less.
    """
    length = SEGMENT_S * rate_hz
    segments = cut(steps, 0, -(-len(steps) // length) * length).reshape(-1, length)
    estimates = np.abs(segments).mean(axis=1), np.abs(segments.sum(axis=1)) / np.sqrt(length)
    return np.minimum(*(_levels(each, _CALM_SHARES)[0] for each in estimates))


def _levels(segments: Floats, *shares: Floats) -> list[Floats]:
    """For each block, the mean of some quantiles of its segments and its neighbours'."""
    # Sorting puts NaN last, and is many times faster than nanmedian.
    ordered = np.sort(_blocks_around(segments), axis=1)
    counts = _count_around(~np.isnan(segments), _BLOCKS_BEFORE, _BLOCKS_AFTER)

    def level(quantiles: Floats) -> Floats:
        ranks = np.outer(quantiles, counts).astype(int)
        mean = ordered[np.arange(len(ordered)), ranks].mean(axis=0, dtype=np.float64)
        return np.where(counts >= _MIN_SEGMENTS, np.maximum(mean, _LEAST_RESPONSE_HZ), np.nan)

    return [level(quantiles) for quantiles in shares]


def _routine_steps(score: Floats, bank: Sequence[Filter]) -> Ints:
    """For each block, how many routine steps there are in it and its neighbours."""
    least, most = _ROUTINE_SCORES
    step = score[[one.duration_s for one in bank].index(_ROUTINE_DURATION_S)]
    is_peak = (step > least) & (step == _highest_within(step, 1))
    is_routine = is_peak & (_highest_within(score.max(axis=0), _ROUTINE_CLEAR_SEGMENTS) < most)
    return _count_around(is_routine, _ROUTINE_BLOCKS_AROUND, _ROUTINE_BLOCKS_AROUND)


def _highest_within(score: Floats, segments: int) -> Floats:
    return sliding_window_view(np.pad(score, segments), len(score)).max(axis=0)


def _blocks_around(segments: Floats) -> Floats:
    """A row for each block: its segments and its neighbours', which are NaN past the ends."""
    pooled = _BLOCKS_BEFORE + 1 + _BLOCKS_AFTER
    blocks = -(-len(segments) // _BLOCK_SEGMENTS)
    padded = np.full((blocks + pooled - 1) * _BLOCK_SEGMENTS, np.nan, segments.dtype)
    padded[_BLOCKS_BEFORE * _BLOCK_SEGMENTS :][: len(segments)] = segments
    return sliding_window_view(padded, pooled * _BLOCK_SEGMENTS)[::_BLOCK_SEGMENTS]


def _count_around(flags: Bools, before: int, after: int) -> Ints:
    """For each block, how many segments are flagged in it and so many blocks either side."""
    counts = np.add.reduceat(flags, np.arange(0, len(flags), _BLOCK_SEGMENTS), dtype=int)
    return _sum_around(counts, before, after)


def _sum_around(by_block: Ints, before: int = _BLOCKS_BEFORE, after: int = _BLOCKS_AFTER) -> Ints:
    return np.convolve(by_block, np.ones(before + 1 + after, int))[after:][: len(by_block)]
