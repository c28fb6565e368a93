"""From the default screen's flags to events, each with its onset.

An event depends only on the samples within CONTEXT_S of its onset, and on where the 5-minute
blocks lie, which count from the first sample. So a long series can be screened in overlapping
parts.
"""

from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.signals.screening.filter_bank import (
    MAX_MEMORY_S,
    SEGMENT_S,
    filter_bank,
    trusted_steps,
)
from grid_pipeline.signals.screening.onsets import find_onsets
from grid_pipeline.signals.screening.screens import Screened, coarse_resolution, default_screen
from grid_pipeline.signals.spans import find_spans

MAX_EVENT_S = 900
CONTEXT_S = 5400
_MAX_SEGMENTS = MAX_EVENT_S // SEGMENT_S
# Wider than the search for an onset, so that events never overlap.
_JOIN_SEGMENTS = 3
# Flags weaker than this share of a recent response are that disturbance's aftermath.
_AFTERMATH_SHARE = 0.5
# Faint flags just ahead of a strong disturbance are not its onset.
_ONSET_SHARE = 0.15
_FORERUNNER_SHARE = 0.7
# An island this far from where it began is still in its event, however sharply it then returns.
_ADRIFT_HZ = 1.0


class Events(NamedTuple):
    onset: Ints
    """Index of the first disturbed sample."""
    stop: Ints
    """Index just after the last."""
    score: Floats
    """How many times over its limit the strongest filter went."""


def find_events(
    frequency_hz: Floats, *, rate_hz: int, settings: ScreenSettings | None = None
) -> Events:
    """The disturbances in a regular series, with NaN for gaps. It needs no labels or nominal."""
    steps = trusted_steps(frequency_hz, rate_hz=rate_hz)
    screened = default_screen(
        steps,
        rate_hz=rate_hz,
        settings=settings or ScreenSettings(),
        resolution_hz=coarse_resolution(frequency_hz, rate_hz=rate_hz),
    )
    bank = filter_bank(rate_hz)
    screened.score[_is_forerunner(screened.response_hz, [one.duration_s for one in bank])] = 0
    segment = SEGMENT_S * rate_hz
    memories_s = [one.memory_s for one in bank]
    first_segments, stop_segments, scores = _merge(screened, memories_s, frequency_hz[::segment])

    onsets = find_onsets(steps, first_segments * segment, rate_hz=rate_hz)
    stops = np.minimum(np.maximum(stop_segments * segment, onsets + rate_hz), len(steps))
    return Events(onsets, stops, scores)


def _is_forerunner(response_hz: Floats, durations_s: list[float]) -> Bools:
    """Where a long filter responds only because its far end touches a later disturbance."""
    is_forerunner = np.zeros(response_hz.shape, dtype=bool)
    for row, response, duration_s in zip(is_forerunner, response_hz, durations_s, strict=True):
        for ahead in range(1, round(duration_s / 2 / SEGMENT_S) + 1):
            row[:-ahead] |= response[:-ahead] < _FORERUNNER_SHARE * response[ahead:]
    return is_forerunner


def _merge(
    screened: Screened, memories_s: list[float], levels_hz: Floats
) -> tuple[Ints, Ints, Floats]:
    """Each event's first strong segment, the segment after its last, and its score.

    `levels_hz` is the frequency at the start of each segment.
    """
    score = screened.score.max(axis=0)
    ages_s = np.arange(MAX_MEMORY_S, 0, -SEGMENT_S)
    is_remembered = ages_s <= np.array(memories_s)[:, None]
    past_hz = np.pad(screened.response_hz * (score > 1), ((0, 0), (len(ages_s), 0)))

    firsts: list[int] = []
    stops: list[int] = []
    scores: list[float] = []
    for start, stop in zip(*find_spans(score > 1, join_within=_JOIN_SEGMENTS), strict=True):
        span = slice(start, min(stop, start + _MAX_SEGMENTS))
        recent_hz = (past_hz[:, start : start + len(ages_s)] * is_remembered).max(axis=1)
        flagged_hz = (screened.response_hz[:, span] * (screened.score[:, span] > 1)).max(axis=1)
        can_join = bool(firsts) and span.stop <= firsts[-1] + _MAX_SEGMENTS
        if can_join and _is_adrift(levels_hz, firsts[-1], start):
            stops[-1] = span.stop
        elif (flagged_hz > _AFTERMATH_SHARE * recent_hz).any():
            peak = float(score[span].max())
            firsts.append(start + int(np.argmax(score[span] > max(1, _ONSET_SHARE * peak))))
            stops.append(span.stop)
            scores.append(peak)
        elif can_join:
            stops[-1] = span.stop
    return np.array(firsts, dtype=np.int64), np.array(stops, dtype=np.int64), np.array(scores)


def _is_adrift(levels_hz: Floats, first: int, now: int) -> bool:
    """Whether frequency is still far from where it was before the event that began at `first`."""
    before, lately = (levels_hz[max(0, at - _JOIN_SEGMENTS) : at + 1] for at in (first, now))
    before, lately = before[~np.isnan(before)], lately[~np.isnan(lately)]
    return bool(len(before) and len(lately) and abs(lately[0] - before[0]) > _ADRIFT_HZ)
