"""The default screen's events with their measures, and the ones that several sites share."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from grid_pipeline.lake.schema import FLOAT, INT, SITE, TEXT, TIME, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin, read_all
from grid_pipeline.settings.screen import GroupSettings
from grid_pipeline.signals.event_measures import Measures, measure_event
from grid_pipeline.signals.grouping import group_events
from grid_pipeline.steps.pmu.screen import MARGIN, SCORE
from grid_pipeline.steps.series import read_series

CONTEXT = np.timedelta64(1, "m")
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
    margin=MARGIN,
)
PMU_EVENT_GROUPS = Table(
    Column("start_time", TIME, "The earliest onset."),
    Column("last_start_time", TIME, "The latest onset. Each site has one event between the two."),
    Column("end_time", TIME, "The latest end."),
    Column("site_count", INT, "How many sites saw it: two or more."),
    Column("sites", pa.list_(TEXT), "Those sites, in the order in which it reached them."),
    Column("size_hz", FLOAT, "The size of the largest of their events.", is_nullable=True),
)


@step(PMU_EVENTS, "ingest", "pmu", is_per_site=True, preview="size_hz")
def pmu_events(pmu_screen: WithMargin, pmu_clean: WithMargin) -> Iterator[Rows]:
    """One row for each disturbance at a site, with its size, steepest slope and ringing."""
    flagged = pmu_screen.read(["event_start_time", "event_end_time", "event_score"]).drop_null()
    starts, firsts = np.unique(flagged["event_start_time"].to_numpy(), return_index=True)
    ends, scores = (flagged[name].to_numpy()[firsts] for name in ("event_end_time", "event_score"))
    days = starts.astype("datetime64[D]")
    for day in np.unique(days):
        today = days == day
        first, last = starts[today][0].astype("datetime64[s]"), ends[today].max()
        series = read_series(pmu_clean, first - CONTEXT, last.astype("datetime64[s]") + CONTEXT)
        measures = [
            measure_event(series.frequency_hz, onset, stop, rate_hz=series.rate_hz)
            for onset, stop in zip(*series.indices(np.stack([starts, ends])[:, today]), strict=True)
        ]
        yield {
            "start_time": starts[today],
            "end_time": ends[today],
            "score": scores[today],
            **dict(zip(Measures._fields, np.transpose(measures), strict=True)),
        }


@step(PMU_EVENT_GROUPS, "ingest", "pmu", preview="site_count")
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
