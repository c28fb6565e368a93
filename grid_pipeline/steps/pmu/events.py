"""The default screen's events with their measures, and the ones that several sites share."""

import numpy as np
import pyarrow as pa

from grid_pipeline.lake.schema import FLOAT, INT, SITE, TEXT, TIME, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, WithMargin, read_all
from grid_pipeline.settings.screen import GroupSettings, ScreenSettings
from grid_pipeline.signals.event_measures import Measures, measure_event
from grid_pipeline.signals.events import CONTEXT_S, find_events
from grid_pipeline.signals.grouping import group_events
from grid_pipeline.steps.series import read_part

SCORE = "How many times over its limit the event's strongest filter went."
SIZE = "The furthest move from the level just before the onset: negative for a fall."

PMU_EVENTS = Table(
    SITE,
    Column("start_time", TIME, "The onset."),
    Column("end_time", TIME, "When the flags end, at most 15 minutes later."),
    Column("score", FLOAT, SCORE),
    Column("size_hz", FLOAT, f"{SIZE} Null if a gap hides that level.", is_nullable=True),
    Column("max_rocof_hz_per_s", FLOAT, "The size of the steepest slope over 0.5 s.", True),
    Column("oscillation_hz", FLOAT, "The strongest mode, if the event clearly rings.", True),
    Column("damping_ratio", FLOAT, "That mode's damping: negative if it grows.", True),
)
PMU_EVENT_GROUPS = Table(
    Column("start_time", TIME, "The earliest onset."),
    Column("last_start_time", TIME, "The latest onset. Each site has one event between the two."),
    Column("end_time", TIME, "The latest end."),
    Column("site_count", INT, "How many sites saw it: two or more."),
    Column("sites", pa.list_(TEXT), "Those sites, in the order in which it reached them."),
    Column("size_hz", FLOAT, "The size of the largest of their events.", is_nullable=True),
)


@step(PMU_EVENTS, "ingest", "pmu", is_daily=True, is_per_site=True, preview="size_hz")
def pmu_events(pmu_clean: WithMargin, settings: ScreenSettings, part: Part) -> Rows:
    """One row for each disturbance at a site, with its size, steepest slope and ringing."""
    series = read_part(pmu_clean, np.timedelta64(CONTEXT_S, "s"))
    events = find_events(series.frequency_hz, rate_hz=series.rate_hz, settings=settings)
    today = slice(*np.searchsorted(series.times(events.onset), part.bounds))
    onsets, stops, scores = events.onset[today], events.stop[today], events.score[today]
    measures = [
        measure_event(series.frequency_hz, onset, stop, rate_hz=series.rate_hz)
        for onset, stop in zip(onsets, stops, strict=True)
    ]
    return {
        "start_time": series.times(onsets),
        "end_time": series.times(stops),
        "score": scores,
        **{name: [getattr(each, name) for each in measures] for name in Measures._fields},
    }


@step(PMU_EVENT_GROUPS, "ingest", "pmu", is_daily=True, preview="site_count")
def pmu_event_groups(pmu_events: list[WithMargin], settings: GroupSettings) -> Rows:
    """One row for each disturbance that two or more sites saw at once."""
    events = read_all(pmu_events).sort_by([("start_time", "ascending"), ("site", "ascending")])
    sites = events["site"].to_numpy()
    starts, ends, sizes = (
        events[name].to_numpy() for name in ("start_time", "end_time", "size_hz")
    )
    numbers = group_events(
        starts.view(np.int64) / 1e6,
        np.unique(sites, return_inverse=True)[1],
        within_s=settings.within_s,
    )
    members = np.split(np.arange(len(events)), np.flatnonzero(np.diff(numbers)) + 1)
    groups = [group for group in members if len(group) > 1]
    return {
        "start_time": [starts[group[0]] for group in groups],
        "last_start_time": [starts[group[-1]] for group in groups],
        "end_time": [ends[group].max() for group in groups],
        "site_count": [len(group) for group in groups],
        "sites": [sites[group].tolist() for group in groups],
        "size_hz": [max(sizes[group], key=lambda hz: np.nan_to_num(abs(hz))) for group in groups],
    }
