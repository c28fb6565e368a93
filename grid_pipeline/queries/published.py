"""Finding what is published around a moment, for the commands that only read the lake."""

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Floats
from grid_pipeline.durations import SECOND
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time, month_of, month_range
from grid_pipeline.lake.outputs import find_stored, parts
from grid_pipeline.lake.plan import sealed_digest
from grid_pipeline.lake.stored import Part, Stored
from grid_pipeline.steps.graph import graph
from grid_pipeline.steps.traces import read_trace


def around(centre: Time, span_s: tuple[float, float]) -> tuple[Time, Time]:
    """Whole seconds that hold a span of seconds from `centre`."""
    return centre + int(span_s[0] - 1) * SECOND, centre + int(span_s[1] + 1) * SECOND


def is_current(lake: Lake, name: str, start: Time, stop: Time) -> bool:
    """False if any of the table is stale or has failed in the months that a span touches."""
    months = month_range(month_of(start), month_of(stop))
    return all(sealed_digest(lake, graph()[name], month) for month in months)


def stored_between(lake: Lake, name: str, start: Time, stop: Time) -> list[Stored]:
    """A table's published months that a span touches, for each site."""
    step = graph()[name]
    wanted = dict.fromkeys(
        Part(part.month, part.site)
        for month in month_range(month_of(start), month_of(stop))
        for part in parts(lake, step, month)
    )
    return [stored for part in wanted if (stored := find_stored(lake, step, part))]


def rows_between(lake: Lake, name: str, start: Time, stop: Time) -> pa.Table:
    table = graph()[name].table
    assert table is not None
    found = [stored.read(None, start, stop) for stored in stored_between(lake, name, start, stop)]
    return pa.concat_tables(found or [table.schema.empty_table()])


class Source:
    """A site's clean samples near a moment, or the slow series', whichever months they lie in."""

    def __init__(self, months: list[Stored]) -> None:
        self._months = months
        self.recording = max((month.recording for month in months), key=lambda each: each.days)
        self.sample_step_s = max(month.recording.sample_step_s for month in months)
        """Above 1 for a slow series whose seconds are interpolated."""

    def trace(self, centre: Time, span_s: tuple[float, float]) -> tuple[Floats, Floats]:
        traces = [read_trace(month, centre, -span_s[0], span_s[1]) for month in self._months]
        return traces[0][0], np.fmax.reduce([frequency_hz for _, frequency_hz in traces])


def sources_between(lake: Lake, start: Time, stop: Time) -> dict[str | None, Source]:
    """By site, all that have samples in the span's months. The slow series is under None."""
    months: dict[str | None, list[Stored]] = {}
    for name in ("pmu_clean", "neso_clean"):
        for stored in stored_between(lake, name, start, stop):
            months.setdefault(stored.part.site, []).append(stored)
    return {site: Source(stored) for site, stored in months.items()}
