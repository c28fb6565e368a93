"""Trips in a 1 Hz series: the default screen's events that are both sudden and lasting."""

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.settings.screen import ScreenSettings, TripSettings
from grid_pipeline.signals.events import Events, find_events

_SUDDEN_S = 10
# A step filter sees about half of a change that takes ten seconds.
_FLOOR_SHARE = 0.35


def find_trips(frequency_hz: Floats, *, settings: TripSettings | None = None) -> Events:
    """Rises and falls that outrun the drift before them by `min_size_hz` within ten seconds.

    A slow drift fails that test. So does a spike, which has to hold half its height afterwards.
    """
    min_size_hz = (settings or TripSettings()).min_size_hz
    # A trip is told by its size in hertz, however many smaller steps surround it.
    screen = ScreenSettings(min_size_hz=_FLOOR_SHARE * min_size_hz, routine_rise=1)
    events = find_events(frequency_hz, rate_hz=1, settings=screen)
    is_trip = np.array([_is_trip(frequency_hz, at, min_size_hz) for at in events.onset], dtype=bool)
    return Events(*(column[is_trip] for column in events))


def _is_trip(frequency_hz: Floats, onset: int, min_size_hz: float) -> bool:
    seconds = onset - 1 + np.arange(-_SUDDEN_S, _SUDDEN_S + 1)
    around_hz = frequency_hz.take(seconds, mode="clip")
    move_hz = around_hz[_SUDDEN_S + 1 :] - around_hz[_SUDDEN_S]
    furthest_hz = move_hz[np.nan_to_num(np.abs(move_hz)).argmax()]
    direction = np.sign(furthest_hz)
    drift_hz = np.fmax(0, direction * (around_hz[_SUDDEN_S] - around_hz[0]))
    is_sudden = abs(furthest_hz) - drift_hz >= min_size_hz
    return bool(is_sudden and direction * move_hz[-1] >= abs(furthest_hz) / 2)
