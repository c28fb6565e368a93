"""The default screen's statistics: steps over several time scales, and oscillation in bands.

A series is cut into cells of 5 s, and each filter gives its largest response in each cell, in
hertz. A filter is never placed across a gap, so neither a gap's edges nor the jump that it hides
can look like an event.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.arrays import Floats, batches
from grid_pipeline.signals.spans import find_spans, span_indices

CELL_S = 5
REACH_S = 15
"""No filter looks further than this beyond its cell."""

# Limits are multiples of a filter's median response. Those of the shortest filters are high
# because ordinary switching leaves small impulses in every recording.
_STEP_LIMITS = {0.1: 12.0, 0.2: 11.0, 0.5: 3.8, 1.0: 3.5, 2.0: 4.0, 5.0: 5.6}
_BANDS_HZ = 0.15 * 1.35 ** np.arange(11)
_BAND_CYCLES = 4.5
_BAND_LIMIT, _FAST_BAND_LIMIT, _FAST_BAND_HZ = 6.0, 13.0, 1.0
# An oscillation repeats, so it stands out at a smaller amplitude than a lone step does.
_BAND_FLOOR_SHARE = 0.2
_BAND_ROUTINE_SHARE = 0.5
# Rounding alone makes steps of one digit, two at times, and waves of 0.64 digits.
_STEP_DIGITS, _BAND_DIGITS = 2.2, 0.7
# Recovery from a trip takes minutes, while a spike leaves nothing behind.
MAX_MEMORY_S, _MIN_MEMORY_S = 240, 20
_SPIKE_S, _BAND_MEMORY_CYCLES = 0.2, 36
# Instruments and resamplers take a moment to settle beside a gap.
_GAP_GUARD_S = 0.3
_BATCH = 600


@dataclass(frozen=True)
class Filter:
    kernels: Floats
    """Weights on the frequency: one row for a step, a cosine and a sine row for a band."""
    duration_s: float
    limit: float
    floor_share: float
    """Its least limit, as a share of the smallest step that may be flagged."""
    digits: float
    """Its least limit in a coarse series, in steps of the last digit."""
    routine_share: float
    """How much of a routine step it sees, and so how far its limit rises where they are common."""
    memory_s: float
    """How long after a disturbance its weaker responses still belong to that disturbance."""


@cache
def filter_bank(rate_hz: int) -> tuple[Filter, ...]:
    """The filters that a series at this rate can resolve."""
    steps = [
        Filter(
            kernels=_step_kernel(round(seconds * rate_hz)),
            duration_s=2 * seconds,
            limit=limit,
            floor_share=1,
            digits=_STEP_DIGITS,
            routine_share=0 if seconds <= _SPIKE_S else 1,
            memory_s=_MIN_MEMORY_S if seconds <= _SPIKE_S else MAX_MEMORY_S,
        )
        for seconds, limit in _STEP_LIMITS.items()
        if seconds * rate_hz >= 1
    ]
    bands = [
        Filter(
            kernels=_band_kernels(centre_hz / rate_hz),
            duration_s=_BAND_CYCLES / centre_hz,
            limit=_BAND_LIMIT if centre_hz < _FAST_BAND_HZ else _FAST_BAND_LIMIT,
            floor_share=_BAND_FLOOR_SHARE,
            digits=_BAND_DIGITS,
            routine_share=_BAND_ROUTINE_SHARE if centre_hz < _FAST_BAND_HZ else 0,
            memory_s=max(_MIN_MEMORY_S, _BAND_MEMORY_CYCLES / centre_hz),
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
    starts, stops = find_spans(np.isnan(steps))
    edges = span_indices(np.r_[starts - guard, stops], np.r_[starts, stops + guard])
    steps.put(edges, np.nan, mode="clip")
    return steps[:-1]


def responses(steps: Floats, *, rate_hz: int) -> Floats:
    """Each filter's peak in each cell, or NaN where it fits nowhere: (filters, cells)."""
    cell, reach = CELL_S * rate_hz, REACH_S * rate_hz
    count = -(-len(steps) // cell)
    padded = np.pad(steps, (reach, reach + (count + 1) * cell - len(steps)), constant_values=np.nan)
    spans = sliding_window_view(padded, cell + 2 * reach)[::cell]
    nulls = np.isnan(padded).reshape(-1, cell).sum(axis=1)
    held = np.flatnonzero(nulls[reach // cell :][:count] < cell)
    is_near_gap = np.convolve(nulls, np.ones(1 + 2 * reach // cell), mode="valid") > 0

    placed = _placed_filters(rate_hz)
    peaks = np.full((len(placed), count), np.nan, dtype=np.float32)
    for batch in batches(len(held), _BATCH):
        cells = held[batch]
        rows, broken = spans[cells], np.flatnonzero(is_near_gap[cells])
        is_null = np.isnan(rows[broken])
        rows[broken] = np.where(is_null, 0, rows[broken])
        for peak, (weights, covers, span) in zip(peaks, placed, strict=True):
            outputs = weights @ rows.T[span]
            power = np.einsum("kpc,kpc->pc", outputs, outputs)
            if len(broken):
                power[:, broken] = np.where(covers @ is_null.T[span], np.nan, power[:, broken])
            peak[cells] = np.fmax.reduce(power)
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
def _placed_filters(rate_hz: int) -> list[tuple[Floats, Floats, slice]]:
    """Each filter as (kernels, places in a cell, steps), what each covers, and which steps."""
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
        covers = np.asarray(weights.any(axis=0), dtype=np.float32)
        placed.append((weights, covers, slice(first, first + cell + length)))
    return placed
