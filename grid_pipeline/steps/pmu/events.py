"""The default screen's events, and their measures."""

import numpy as np
import pyarrow as pa

from grid_pipeline.durations import SECOND
from grid_pipeline.lake.schema import FLOAT, SITE, TIME, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.signals.event_measures import Measures, furthest_move, measure_event
from grid_pipeline.signals.events import CONTEXT_S, find_events
from grid_pipeline.steps.series import read_part, read_series

SCORE = "How many times over its limit the event's strongest filter went."
SIZE = "The furthest move from the level just before the onset: negative for a fall."

_MEASURED_WITHIN = 60 * SECOND

PMU_DETECTIONS = Table(
    SITE,
    Column("start_time", TIME, "The onset."),
    Column("end_time", TIME, "When the flags end, at most 15 minutes later."),
    Column("score", FLOAT, SCORE),
)
PMU_EVENTS = Table(
    *PMU_DETECTIONS.columns,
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


@step(PMU_DETECTIONS, "ingest", "pmu", is_daily=True, is_per_site=True, preview="score")
def pmu_detections(pmu_clean: WithMargin, settings: ScreenSettings) -> Rows:
    """When the default screen finds each of a site's events. `pmu_events` adds their measures."""
    series = read_part(pmu_clean, CONTEXT_S * SECOND)
    onsets, stops, scores = find_events(
        series.frequency_hz, rate_hz=series.rate_hz, settings=settings
    )
    return {"start_time": series.times(onsets), "end_time": series.times(stops), "score": scores}


@step(PMU_EVENTS, "ingest", "pmu", is_daily=True, is_per_site=True, preview="size_hz")
def pmu_events(pmu_clean: WithMargin, pmu_detections: pa.Table) -> Rows:
    """One row for each disturbance at a site, with its size, steepest slope and ringing."""
    if len(pmu_detections) == 0:
        return PMU_EVENTS.schema.empty_table()
    starts, ends = (pmu_detections[name].to_numpy() for name in ("start_time", "end_time"))
    first, last = np.array([starts[0], ends[-1]], "datetime64[s]")
    series = read_series(pmu_clean, first - _MEASURED_WITHIN, last + _MEASURED_WITHIN)
    frequency_hz, rate_hz = series.frequency_hz, series.rate_hz
    spans = np.transpose([series.indices(starts), series.indices(ends)]).tolist()
    measures = [measure_event(frequency_hz, *span, rate_hz=rate_hz) for span in spans]
    extremes = np.array([furthest_move(frequency_hz, *span, rate_hz=rate_hz).at for span in spans])
    return {
        "start_time": starts,
        "end_time": ends,
        "score": pmu_detections["score"],
        "extreme_hz": frequency_hz[extremes],
        "extreme_time": series.times(extremes),
        **{name: [getattr(each, name) for each in measures] for name in Measures._fields},
    }
