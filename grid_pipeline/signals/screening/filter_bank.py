"""The default screen's statistics: steps over several time scales, and oscillation in bands.

A series is cut into segments of 5 s, and each filter gives its largest response in each segment, in
hertz. A filter is never placed across a gap, so neither a gap's edges nor the jump that it hides
can look like an event.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from grid_pipeline.arrays import Floats, batches
from grid_pipeline.signals.spans import find_spans, span_indices

SEGMENT_S = 5
REACH_S = 15
"""No filter looks further than this beyond its segment."""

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
# A spike filter's median response in a series that is not rounded, in its mean steps.
_SPIKE_WANDERS = 3.3
# Recovery from a trip takes minutes, while a spike leaves nothing behind.
MAX_MEMORY_S, _MIN_MEMORY_S = 240, 20
_SPIKE_S, _BAND_MEMORY_CYCLES = 0.2, 36
# Instruments and resamplers take a moment to settle beside a gap.
_GAP_GUARD_S = 0.3
_BATCH = 2400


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
    wanders: float
    """The same, in the series' mean steps."""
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
            wanders=_SPIKE_WANDERS * limit if seconds <= _SPIKE_S else 0,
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
            wanders=0,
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
    """Each filter's peak in each segment, or NaN where it fits nowhere: (filters, segments)."""
    length, reach = SEGMENT_S * rate_hz, REACH_S // SEGMENT_S
    count = -(-len(steps) // length)
    segments = np.full((reach + count + reach, length), np.nan, np.float32)
    segments.ravel()[reach * length :][: len(steps)] = steps

    peaks = np.full((len(filter_bank(rate_hz)), count), np.nan, np.float32)
    for batch in batches(count, _BATCH):
        columns = segments[batch.start : batch.stop + 2 * reach].T.copy()
        is_null = np.isnan(columns)
        is_held = np.any(~is_null[:, reach:-reach], axis=0)
        if not is_held.any():
            continue
        width = columns.shape[1] - 2 * reach
        spans = np.vstack([columns[:, shift : shift + width] for shift in range(2 * reach + 1)])
        is_near_gap = np.convolve(is_null.any(axis=0), np.ones(2 * reach + 1), mode="valid") > 0
        peaks[:, batch] = _peak_powers(spans, rate_hz)
        if len(broken := np.flatnonzero(is_near_gap & is_held)):
            peaks[:, batch.start + broken] = _peak_powers_beside_gaps(spans[:, broken], rate_hz)
    return np.sqrt(peaks, out=peaks)


def _peak_powers(spans: Floats, rate_hz: int) -> list[Floats]:
    """Each filter's largest squared response. A column holds a segment's steps and its reach."""
    return [_power(weights, spans[steps]).max(axis=0) for weights, steps in _placed(rate_hz)]


def _peak_powers_beside_gaps(spans: Floats, rate_hz: int) -> list[Floats]:
    """The same, from only those places at which a filter covers no NaN."""
    is_null = np.isnan(spans)
    known, peaks = np.where(is_null, 0, spans), []
    for weights, steps in _placed(rate_hz):
        power = _power(weights, known[steps])
        power[weights.any(axis=0).astype(np.float32) @ is_null[steps] > 0] = np.nan
        peaks.append(np.fmax.reduce(power))
    return peaks


def _power(weights: Floats, spans: Floats) -> Floats:
    kernels, places, steps = weights.shape
    power = weights.reshape(-1, steps) @ spans
    np.square(power, out=power)
    return power if kernels == 1 else power[:places] + power[places:]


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
def _placed(rate_hz: int) -> list[tuple[Floats, slice]]:
    """Each filter's weights, as (kernels, places in a segment, steps), and which steps they are."""
    segment, reach = SEGMENT_S * rate_hz, REACH_S * rate_hz
    placed = []
    for one in filter_bank(rate_hz):
        on_steps = -np.cumsum(one.kernels, axis=1)[:, :-1]
        kernels, length = on_steps.shape
        # A tapered band filter changes more slowly with its place than a step filter does.
        places = -(-segment // max(1, length // (4 if kernels == 2 else 8)))
        starts = ((np.arange(places) + 0.5) * segment / places).astype(int) + reach - length // 2
        weights = np.zeros((kernels, places, starts[-1] - starts[0] + length), np.float32)
        for place, start in enumerate(starts - starts[0]):
            weights[:, place, start : start + length] = on_steps
        placed.append((weights, slice(starts[0], starts[-1] + length)))
    return placed
