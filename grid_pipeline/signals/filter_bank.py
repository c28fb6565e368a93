"""The default screen's statistics: steps over several time scales, and oscillation in bands.

A series is cut into cells of 5 s, and each filter gives its largest response in each cell, in
hertz. The filters act on the first difference, where a gap is simply no change, so the jump
across a gap reaches none of them.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.runs import find_runs, run_indices

CELL_S = 5
REACH_S = 15
"""No filter looks further than this beyond its cell."""

# Limits are multiples of a filter's median response. Those of the shortest filters are high
# because ordinary switching leaves small impulses in every recording.
_STEP_LIMITS = {0.1: 11.0, 0.2: 10.0, 0.5: 3.8, 1.0: 3.5, 2.0: 4.0, 5.0: 5.6}
_BANDS_HZ = 0.15 * 1.35 ** np.arange(11)
_BAND_CYCLES = 4.5
_BAND_LIMIT, _FAST_BAND_LIMIT, _FAST_BAND_HZ = 5.5, 12.0, 1.0
# An oscillation repeats, so it stands out at a smaller amplitude than a lone step does.
_BAND_FLOOR_SHARE = 0.2
# Instruments and resamplers take a moment to settle beside a gap.
_GAP_GUARD_S = 0.3
_BATCH = 512


@dataclass(frozen=True)
class Filter:
    kernels: Floats
    """Weights on the frequency: one row for a step, a cosine and a sine row for a band."""
    duration_s: float
    limit: float
    floor_share: float


@cache
def filter_bank(rate_hz: int) -> tuple[Filter, ...]:
    """The filters that a series at this rate can resolve."""
    steps = [
        Filter(_step_kernel(round(seconds * rate_hz)), 2 * seconds, limit, 1)
        for seconds, limit in _STEP_LIMITS.items()
        if seconds * rate_hz >= 1
    ]
    bands = [
        Filter(
            _band_kernels(centre_hz / rate_hz),
            _BAND_CYCLES / centre_hz,
            _BAND_LIMIT if centre_hz < _FAST_BAND_HZ else _FAST_BAND_LIMIT,
            _BAND_FLOOR_SHARE,
        )
        for centre_hz in _BANDS_HZ
        if centre_hz < rate_hz / 3
    ]
    return (*steps, *bands)


def trusted_steps(frequency_hz: Floats, *, rate_hz: int) -> Floats:
    """Each sample less the one before it, NaN in a gap and at its edges."""
    # One NaN beyond the end makes both ends of the series the edges of a gap.
    steps = np.full(len(frequency_hz) + 1, np.nan, dtype=np.float32)
    np.subtract(frequency_hz[1:], frequency_hz[:-1], out=steps[1:-1])
    guard = round(_GAP_GUARD_S * rate_hz)
    starts, stops = find_runs(np.isnan(steps))
    edges = run_indices(np.r_[starts - guard, stops], np.r_[starts, stops + guard])
    steps.put(edges, np.nan, mode="clip")
    return steps[:-1]


def responses(steps: Floats, *, rate_hz: int) -> Floats:
    """Each filter's largest response in each cell: (filters, cells). NaN in a mostly empty cell."""
    cell, reach = CELL_S * rate_hz, REACH_S * rate_hz
    count = -(-len(steps) // cell)
    padded = np.pad(steps, (reach, reach + (count + 1) * cell - len(steps)), constant_values=np.nan)
    is_null = np.isnan(padded)
    padded[is_null] = 0
    is_held = is_null[reach : reach + count * cell].reshape(count, cell).sum(axis=1) < cell / 2
    spans = sliding_window_view(padded, cell + 2 * reach)[::cell]

    placed = _placed_filters(rate_hz)
    peaks = np.full((len(placed), count), np.nan, dtype=np.float32)
    held = np.flatnonzero(is_held)
    for first in range(0, len(held), _BATCH):
        cells = held[first : first + _BATCH]
        columns = spans[cells].T
        for peak, (weights, span) in zip(peaks, placed, strict=True):
            outputs = weights @ columns[span]
            peak[cells] = np.einsum("kpc,kpc->pc", outputs, outputs).max(axis=0)
    return np.sqrt(peaks, out=peaks)


def _step_kernel(width: int) -> Floats:
    """The mean of `width` samples less the mean of those before them."""
    return np.repeat([[-1 / width, 1 / width]], width, axis=1)


def _band_kernels(cycles_per_sample: float) -> Floats:
    """Kernels whose joint response is the amplitude of a tone, and is blind to level and slope."""
    length = int(_BAND_CYCLES / cycles_per_sample)
    time = np.arange(length) - (length - 1) / 2
    taper = np.hanning(length + 2)[1:-1]
    phase = 2 * np.pi * cycles_per_sample * time
    waves = np.stack([np.cos(phase), np.sin(phase)])
    for trend in (np.ones(length), time):
        waves -= np.outer(waves @ (taper * trend) / (trend @ (taper * trend)), trend)
    return waves * taper * 2 / taper.sum()


@cache
def _placed_filters(rate_hz: int) -> list[tuple[Floats, slice]]:
    """Each filter as (kernels, places in a cell, steps), with the steps of a span that it reads."""
    cell, reach = CELL_S * rate_hz, REACH_S * rate_hz
    placed = []
    for one in filter_bank(rate_hz):
        on_steps = -np.cumsum(one.kernels, axis=1)[:, :-1]
        kernels, length = on_steps.shape
        # A tapered band filter changes more slowly with its place than a step filter does.
        places = -(-cell // max(1, length // (4 if kernels == 2 else 8)))
        weights = np.zeros((kernels, places, cell + length), dtype=np.float32)
        for place in range(places):
            start = int((place + 0.5) * cell / places)
            weights[:, place, start : start + length] = on_steps
        first = reach - length // 2
        placed.append((weights, slice(first, first + cell + length)))
    return placed
