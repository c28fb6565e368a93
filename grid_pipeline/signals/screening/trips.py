"""Trips in a 1 Hz series: changes that are both sudden and lasting."""

from typing import Any

import numpy as np

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.settings.screen import ScreenSettings, TripSettings
from grid_pipeline.signals.disturbance_measures import BEFORE_S, SETTLED_S, window_mean
from grid_pipeline.signals.events import Events, find_events
from grid_pipeline.signals.screening.onsets import find_onsets
from grid_pipeline.signals.spans import find_spans

SCHEDULED_WITHIN_S = 10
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
    trips = Events(*(column[is_trip] for column in events))
    cliffs = _find_cliffs(frequency_hz, min_size_hz)
    is_known = (cliffs[:, None] > trips.onset - 2 * _SUDDEN_S) & (cliffs[:, None] < trips.stop + 60)
    cliffs = cliffs[~is_known.any(axis=1)]
    order = np.argsort(np.append(trips.onset, cliffs))
    added = (cliffs, cliffs + 2 * _SUDDEN_S, np.full(len(cliffs), np.nan))
    return Events(*(np.append(*pair)[order] for pair in zip(trips, added, strict=True)))


def is_scheduled(since_1970_s: Any, period_s: int) -> Any:
    """Whether a change began when schedules step. A fault may begin then too."""
    past_s = since_1970_s % period_s
    return np.minimum(past_s, period_s - past_s) <= SCHEDULED_WITHIN_S


def _find_cliffs(frequency_hz: Floats, min_size_hz: float) -> Ints:
    """Onsets of sudden changes whose whole size is still there 20 to 52 s later.

    The screen misses these where frequency is restless, since it sets each against the ambient.
    """
    move_hz = frequency_hz[_SUDDEN_S:] - frequency_hz[:-_SUDDEN_S]
    is_cliff = np.zeros(len(frequency_hz), bool)
    for onset in (1 + np.flatnonzero(np.abs(move_hz) >= min_size_hz)).tolist():
        if _is_trip(frequency_hz, onset, min_size_hz):
            before_hz = window_mean(frequency_hz, onset - BEFORE_S, onset)
            settled_hz = window_mean(frequency_hz, onset + SETTLED_S[0], onset + SETTLED_S[1])
            is_cliff[onset] = np.sign(move_hz[onset - 1]) * (settled_hz - before_hz) >= min_size_hz
    firsts, stops = find_spans(is_cliff, join_within=2 * _SUDDEN_S)
    steps = np.diff(frequency_hz, prepend=np.nan)
    return np.clip(find_onsets(steps, stops, rate_hz=1), firsts, stops - 1)


def _is_trip(frequency_hz: Floats, onset: int, min_size_hz: float) -> bool:
    seconds = onset - 1 + np.arange(-_SUDDEN_S, _SUDDEN_S + 1)
    around_hz = frequency_hz.take(seconds, mode="clip")
    move_hz = around_hz[_SUDDEN_S + 1 :] - around_hz[_SUDDEN_S]
    furthest_hz = move_hz[np.nan_to_num(np.abs(move_hz)).argmax()]
    direction = np.sign(furthest_hz)
    drift_hz = np.fmax(0, direction * (around_hz[_SUDDEN_S] - around_hz[0]))
    is_sudden = abs(furthest_hz) - drift_hz >= min_size_hz
    return bool(is_sudden and direction * move_hz[-1] >= abs(furthest_hz) / 2)
