"""The two screens: the published one on spectral peaks, and the default one on robust scales."""

from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Bools, Floats
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.signals.filter_bank import CELL_S, filter_bank, responses

_BLOCK_CELLS = 300 // CELL_S
# More past than future, so that the start of a lasting oscillation is judged against calm.
_BLOCKS_BEFORE, _BLOCKS_AFTER = 4, 2
# Under 40 s of samples say too little about what is usual.
_MIN_CELLS = 8
# Where steady noise hides the small impulses, responses vary little, and a lower limit is safe.
_TAIL_REACH, _LEAST_LIMIT = 17, 3.5


class Screened(NamedTuple):
    """Arrays of (filters, cells)."""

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


def default_screen(steps: Floats, *, rate_hz: int, settings: ScreenSettings) -> Screened:
    """Set each filter's response against its median over the surrounding 35 minutes."""
    bank = filter_bank(rate_hz)
    response = responses(steps, rate_hz=rate_hz)
    score = np.empty_like(response)
    for index, one in enumerate(bank):
        median, upper = _usual_levels(response[index])
        tail_limit = np.maximum(median + _TAIL_REACH * (upper - median), _LEAST_LIMIT * median)
        limit = settings.strictness * np.minimum(one.limit * median, tail_limit)
        limit = np.maximum(limit, settings.min_size_hz * one.floor_share)
        score[index] = response[index] / np.repeat(limit, _BLOCK_CELLS)[: response.shape[1]]
    return Screened(np.fmax(response, 0), np.fmax(score, 0))


def _usual_levels(response: Floats) -> Floats:
    """For each block of cells, the median and the 90th percentile over it and its neighbours."""
    blocks = -(-len(response) // _BLOCK_CELLS)
    before = _BLOCKS_BEFORE * _BLOCK_CELLS
    width = before + (1 + _BLOCKS_AFTER) * _BLOCK_CELLS
    padded = np.full(blocks * _BLOCK_CELLS + width, np.nan, dtype=response.dtype)
    padded[before : before + len(response)] = response
    pools = np.lib.stride_tricks.sliding_window_view(padded, width)[::_BLOCK_CELLS][:blocks]
    # Sorting puts NaN last, and is many times faster than nanmedian.
    ordered = np.sort(pools, axis=1)
    counts = width - np.isnan(ordered).sum(axis=1)
    ranks = np.stack([counts // 2, counts * 9 // 10])
    return np.where(counts >= _MIN_CELLS, ordered[np.arange(blocks), ranks], np.nan)
