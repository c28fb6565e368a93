"""An event's size, its steepest rate of change, and the mode that it rings at."""

from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.disturbance_measures import along, steepest_slopes
from grid_pipeline.signals.oscillations.ringdown import fit_ringdown

_BASELINE_S = 2
_FOLLOW_S = 30

_FIT_S = (8, 40)
# A phase jump at the onset is no part of the ringing.
_SKIP_S = 0.5
_MIN_SHARE_OF_SIZE = 0.15


class Measures(NamedTuple):
    size_hz: float
    """The furthest move from the level just before the onset: negative for a fall."""
    max_rocof_hz_per_s: float
    oscillation_hz: float
    """NaN where the event does not clearly oscillate."""
    damping_ratio: float
    """Negative where the oscillation grows."""


def measure_event(frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int) -> Measures:
    size_hz = event_size(frequency_hz, onset, stop, rate_hz=rate_hz)
    least, most = (seconds * rate_hz for seconds in _FIT_S)
    first = onset + round(_SKIP_S * rate_hz)
    ringing = frequency_hz[first : first + np.clip(stop - onset, least, most)]
    mode_hz, damping_ratio, amplitude_hz = dominant_mode(ringing, rate_hz=rate_hz)
    if amplitude_hz < _MIN_SHARE_OF_SIZE * abs(size_hz):
        mode_hz = damping_ratio = np.nan
    rocof = steepest_rocof(frequency_hz, onset, stop, rate_hz=rate_hz)
    return Measures(size_hz, rocof, mode_hz, damping_ratio)


def level_before(frequency_hz: Floats, onset: int, *, rate_hz: int) -> float:
    """The median of the last samples before the onset, or NaN if they are all null."""
    before = frequency_hz[max(0, onset - _BASELINE_S * rate_hz) : onset]
    known = before[~np.isnan(before)]
    return float(np.median(known)) if len(known) else np.nan


def furthest_point(
    frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int, direction: int = 0
) -> int:
    """The index of the furthest move from the level before, in a direction or in either.

    A fall that outlasts its flags is followed to its nadir.
    """
    level_hz = level_before(frequency_hz, onset, rate_hz=rate_hz)
    move_hz = frequency_hz[onset : stop + _FOLLOW_S * rate_hz] - level_hz
    distance_hz = np.nan_to_num(along(move_hz, direction))
    reach = stop - onset
    while True:
        furthest = int(distance_hz[:reach].argmax())
        if furthest + 2 * rate_hz < reach or reach >= len(move_hz):
            return onset + furthest
        reach += 2 * rate_hz


def event_size(frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int) -> float:
    """The furthest move from the level before."""
    extreme_hz = frequency_hz[furthest_point(frequency_hz, onset, stop, rate_hz=rate_hz)]
    return float(extreme_hz - level_before(frequency_hz, onset, rate_hz=rate_hz))


def steepest_rocof(frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int) -> float:
    """The size of the steepest slope, spikes aside, over half a second or at 1 Hz a whole one."""
    slopes = steepest_slopes(frequency_hz, onset, stop, rate_hz=rate_hz)
    return abs(slopes[0 if rate_hz > 1 else 1])


def dominant_mode(frequency_hz: Floats, *, rate_hz: int) -> tuple[float, float, float]:
    """Frequency, damping ratio and amplitude of the strongest oscillation, or three NaNs.

    It is fitted up to the first gap.
    """
    known = frequency_hz[: np.argmax(np.append(np.isnan(frequency_hz), True))]
    if (mode := fit_ringdown(known[None], rate_hz=rate_hz)) is None:
        return np.nan, np.nan, np.nan
    return mode.frequency_hz, mode.damping_ratio, float(abs(mode.shape[0]))
