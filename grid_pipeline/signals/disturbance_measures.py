"""A disturbance's figures, as NERC defines values A and B and point C, and its rates of change."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.signals.spans import find_spans

BEFORE_S = 16
SETTLED_S = (20, 52)
ROCOF_WINDOWS_S = (0.5, 1, 2)
RECOVERY_S = 900
"""How long after an event's end its recovery is looked for."""

_STAYS_S, _STAYS_WITHIN_SHARE = 5, 0.05
# A spike's steps depart from those around it by many times the usual, and nearly cancel.
_SPIKE_REACH_S, _LONGEST_SPIKE_S = 0.7, 1
_SPIKE_RATIO, _LEAST_SPIKE_STEP_HZ = 5, 0.005
_SLOWEST_RATE_WITH_SPIKES_HZ = 5


class Figures(NamedTuple):
    """NaN wherever the recording cannot tell."""

    before_hz: float
    extreme_hz: float
    extreme_at: int
    """The extreme's index, or -1."""
    settled_hz: float
    rocof_500ms_hz_per_s: float
    rocof_1s_hz_per_s: float
    rocof_2s_hz_per_s: float
    recovery_s: float


def measure(
    frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int, direction: int = 0
) -> Figures:
    """The figures of what lies between two indices of a regular series.

    `direction` is -1 for a fall and 1 for a rise. With 0, the extreme is the furthest point from
    the level before, and each rate of change is the steepest of either sign.
    """
    before_hz = window_mean(frequency_hz, onset - BEFORE_S * rate_hz, onset)
    first, last = (onset + seconds * rate_hz for seconds in SETTLED_S)
    settled_hz = window_mean(frequency_hz, first, last + 1)
    short, middle, long = steepest_slopes(
        frequency_hz, onset, stop, ROCOF_WINDOWS_S, rate_hz=rate_hz, direction=direction
    )

    known = onset + np.flatnonzero(~np.isnan(frequency_hz[onset:stop]))
    if len(known) == 0:
        return Figures(before_hz, np.nan, -1, settled_hz, short, middle, long, np.nan)
    level_hz = frequency_hz[known[0]] if np.isnan(before_hz) else before_hz
    extreme_at = int(known[along(frequency_hz[known] - level_hz, direction).argmax()])
    extreme_hz = float(frequency_hz[extreme_at])

    after = frequency_hz[extreme_at : stop + RECOVERY_S * rate_hz]
    recovery_s = (extreme_at - onset + _return_index(after, before_hz, rate_hz)) / rate_hz
    return Figures(
        before_hz, extreme_hz, extreme_at, settled_hz, short, middle, long, float(recovery_s)
    )


def _return_index(from_extreme: Floats, level_hz: float, rate_hz: int) -> float:
    """The first sample back at the level, other than a swing that passes through it. Else NaN."""
    if from_extreme[0] == level_hz:
        return 0
    away = (from_extreme - level_hz) / (from_extreme[0] - level_hz)
    for index in np.flatnonzero(away <= 0):
        following = away[index : index + _STAYS_S * rate_hz]
        if following[~np.isnan(following)].mean() < _STAYS_WITHIN_SHARE:
            return int(index)
    return np.nan


def cut(frequency_hz: Floats, start: int, stop: int) -> Floats:
    """The samples between two indices, NaN beyond either end of the series."""
    trace = np.full(stop - start, np.nan)
    low, high = max(start, 0), min(stop, len(frequency_hz))
    if low < high:
        trace[low - start : high - start] = frequency_hz[low:high]
    return trace


def window_mean(frequency_hz: Floats, start: int, stop: int) -> float:
    """NaN unless the recording reaches both ends of the window, and holds half of its samples."""
    if start < 0 or stop > len(frequency_hz):
        return np.nan
    window = frequency_hz[start:stop]
    known = window[~np.isnan(window)]
    if len(known) < len(window):
        is_cut = (
            np.isnan(frequency_hz[: start + 1]).all() or np.isnan(frequency_hz[stop - 1 :]).all()
        )
        if is_cut or 2 * len(known) < len(window):
            return np.nan
    return float(known.mean())


def median_trace(traces: Floats) -> Floats:
    """For each sample of (sites, samples), the median of the sites that have it."""
    if len(traces) == 1:
        return traces[0]
    # Sorting puts NaN last, and is many times faster than nanmedian.
    ordered = np.sort(traces, axis=0)
    counts = np.count_nonzero(~np.isnan(traces), axis=0)
    samples = np.arange(traces.shape[1])
    return (ordered[(counts - 1) // 2, samples] + ordered[counts // 2, samples]) / 2


def steepest_slopes(
    frequency_hz: Floats,
    onset: int,
    stop: int,
    windows_s: Sequence[float],
    *,
    rate_hz: int,
    direction: int = 0,
) -> list[float]:
    """The steepest change over each of these windows that ends in the event, in Hz/s.

    Spikes are left out. A window shorter than one sample gives NaN.
    """
    reach = int(ROCOF_WINDOWS_S[-1] * rate_hz)
    first = max(0, onset - reach)
    span = without_spikes(frequency_hz[first : stop + reach], rate_hz=rate_hz)[: stop - first]

    def steepest(lag: int) -> float:
        if lag == 0:
            return np.nan
        changes = (span[lag:] - span[:-lag])[max(0, onset - first - lag) :]
        changes = changes[~np.isnan(changes)]
        if len(changes) == 0:
            return np.nan
        return float(changes[along(changes, direction).argmax()] * rate_hz / lag)

    return [steepest(round(window_s * rate_hz)) for window_s in windows_s]


def without_spikes(frequency_hz: Floats, *, rate_hz: int) -> Floats:
    """The series with a straight line across each spike.

    A fault makes the voltage's phase jump, which a PMU reports as a brief change of frequency
    although no machine has changed speed.
    """
    if rate_hz < _SLOWEST_RATE_WITH_SPIKES_HZ or len(frequency_hz) < 3:
        return frequency_hz
    reach = round(_SPIKE_REACH_S * rate_hz)
    steps = frequency_hz[1:] - frequency_hz[:-1]
    steps[np.isnan(steps)] = 0
    odd = steps - _medians_around(steps, np.arange(len(steps)), reach)
    large = np.flatnonzero(np.abs(odd) > _LEAST_SPIKE_STEP_HZ)
    if len(large) == 0:
        return frequency_hz
    is_spike = np.zeros(len(steps), bool)
    is_spike[large] = np.abs(odd[large]) > _SPIKE_RATIO * _medians_around(np.abs(odd), large, reach)
    if not is_spike.any():
        return frequency_hz
    bridged = frequency_hz.copy()
    for start, stop in zip(*find_spans(is_spike, join_within=round(0.3 * rate_hz)), strict=True):
        height = np.abs(np.cumsum(odd[start:stop]))
        if stop - start <= _LONGEST_SPIKE_S * rate_hz and height[-1] < height.max() / 2:
            bridged[start : stop + 1] = np.linspace(bridged[start], bridged[stop], stop - start + 1)
    return bridged


def _medians_around(values: Floats, centres: Ints, reach: int) -> Floats:
    """scipy's `median_filter` in mirror mode, whose import takes longer than a week's events."""
    mirrored = np.concatenate([values, values[-2:0:-1]])
    around = mirrored.take(centres[:, None] + np.arange(-reach, reach + 1), mode="wrap")
    around.sort()
    return around[:, reach]


def along(change: Floats, direction: int) -> Floats:
    """The change in a direction, or its size where that is 0."""
    return direction * change if direction else np.abs(change)
