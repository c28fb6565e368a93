"""The default screen's events with their measures."""

import numpy as np

from grid_pipeline.durations import SECOND
from grid_pipeline.lake.schema import FLOAT, SITE, TIME, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, WithMargin
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.signals.event_measures import Measures, furthest_move, measure_event
from grid_pipeline.signals.events import CONTEXT_S, find_events
from grid_pipeline.steps.series import read_part

SCORE = "How many times over its limit the event's strongest filter went."
SIZE = "The furthest move from the level just before the onset: negative for a fall."

PMU_EVENTS = Table(
    SITE,
    Column("start_time", TIME, "The onset."),
    Column("end_time", TIME, "When the flags end, at most 15 minutes later."),
    Column("score", FLOAT, SCORE),
    Column("size_hz", FLOAT, f"{SIZE} Null if a gap hides that level.", is_nullable=True),
    Column("extreme_hz", FLOAT, "The frequency at that furthest point: the nadir or peak.", True),
    Column("extreme_time", TIME, "When it was reached."),
    Column(
        "max_rocof_hz_per_s",
        FLOAT,
        "The size of the steepest slope over 0.5 s, spikes aside.",
        True,
    ),
    Column("oscillation_hz", FLOAT, "The strongest mode, if the event clearly rings.", True),
    Column("damping_ratio", FLOAT, "That mode's damping: negative if it grows.", True),
)


@step(PMU_EVENTS, "ingest", "pmu", is_daily=True, is_per_site=True, preview="size_hz")
def pmu_events(pmu_clean: WithMargin, settings: ScreenSettings, part: Part) -> Rows:
    """One row for each disturbance at a site, with its size, steepest slope and ringing."""
    series = read_part(pmu_clean, CONTEXT_S * SECOND)
    events = find_events(series.frequency_hz, rate_hz=series.rate_hz, settings=settings)
    today = slice(*np.searchsorted(series.times(events.onset), part.bounds))
    onsets, stops, scores = events.onset[today], events.stop[today], events.score[today]
    spans = [(series.frequency_hz, *span) for span in zip(onsets, stops, strict=True)]
    measures = [measure_event(*span, rate_hz=series.rate_hz) for span in spans]
    extremes = np.array([furthest_move(*span, rate_hz=series.rate_hz).at for span in spans], int)
    return {
        "start_time": series.times(onsets),
        "end_time": series.times(stops),
        "score": scores,
        "extreme_hz": series.frequency_hz[extremes],
        "extreme_time": series.times(extremes),
        **{name: [getattr(each, name) for each in measures] for name in Measures._fields},
    }
