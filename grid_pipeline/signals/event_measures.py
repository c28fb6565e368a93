"""An event's size, its steepest rate of change, and the mode that it rings at."""

from statistics import median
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


class Move(NamedTuple):
    at: int
    """The index of the furthest point."""
    size_hz: float
    """How far that lies from the level before: negative for a fall, and NaN with no such level."""


def measure_event(frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int) -> Measures:
    size_hz = furthest_move(frequency_hz, onset, stop, rate_hz=rate_hz).size_hz
    least, most = (seconds * rate_hz for seconds in _FIT_S)
    first = onset + round(_SKIP_S * rate_hz)
    ringing = frequency_hz[first : first + min(max(stop - onset, least), most)]
    mode = _dominant_mode(ringing, _MIN_SHARE_OF_SIZE * abs(size_hz), rate_hz)
    return Measures(size_hz, steepest_rocof(frequency_hz, onset, stop, rate_hz=rate_hz), *mode)


def furthest_move(
    frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int, direction: int = 0
) -> Move:
    """The furthest move from the median of the last 2 s before, in a direction or in either.

    A fall that outlasts its flags is followed to its nadir.
    """
    before = frequency_hz[max(0, onset - _BASELINE_S * rate_hz) : onset]
    known = before[~np.isnan(before)].tolist()
    if not known:
        return Move(onset, np.nan)
    move_hz = frequency_hz[onset : stop + _FOLLOW_S * rate_hz] - median(known)
    distance_hz = along(move_hz, direction)
    distance_hz[np.isnan(distance_hz)] = 0
    reach = stop - onset
    while True:
        furthest = int(distance_hz[:reach].argmax())
        if furthest + 2 * rate_hz < reach or reach >= len(move_hz):
            return Move(onset + furthest, float(move_hz[furthest]))
        reach += 2 * rate_hz


def steepest_rocof(frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int) -> float:
    """The size of the steepest slope, spikes aside, over half a second or at 1 Hz a whole one."""
    window_s = 0.5 if rate_hz > 1 else 1
    return abs(steepest_slopes(frequency_hz, onset, stop, [window_s], rate_hz=rate_hz)[0])


def _dominant_mode(frequency_hz: Floats, least_hz: float, rate_hz: int) -> tuple[float, float]:
    """Frequency and damping ratio of the strongest oscillation before the first gap, or NaNs."""
    gaps = np.flatnonzero(np.isnan(frequency_hz))
    known = frequency_hz[: gaps[0]] if len(gaps) else frequency_hz
    # A swing that is larger than the trace is only exponentials that cancel each other.
    if len(known) == 0 or 1.5 * (known.max() - known.min()) < least_hz:
        return np.nan, np.nan
    mode = fit_ringdown(known[None], rate_hz=rate_hz)
    if mode is None or abs(mode.shape[0]) < least_hz:
        return np.nan, np.nan
    return mode.frequency_hz, mode.damping_ratio
