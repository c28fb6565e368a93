"""The earlier events that an event page sets beside its own."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time
from grid_pipeline.queries.published import FIRST, around, find_sources, rows_between
from grid_pipeline.queries.similar import find_similar
from grid_pipeline.reports import disturbances as one
from grid_pipeline.reports.event import Precedent
from grid_pipeline.reports.words import class_name, millihertz
from grid_pipeline.steps.traces import read_traces

COUNT, MOST_TIMES_APART = 4, 5
BY_EMBEDDING = "The nearest by a model’s embedding."
BY_MEASURES = "Those of the same shape that are nearest in size, and in rate of change or of swing."


def precedents(lake: Lake, onset: Time, row: Any, site: str | None) -> tuple[str, list[Precedent]]:
    """How they were chosen, and the events: by embedding or, with no model, by their measures."""
    with suppress(GridError):
        if found := _by_embedding(lake, onset, site):
            return BY_EMBEDDING, found
    return BY_MEASURES, _by_measures(lake, onset, row, site) if row else []


def _by_embedding(lake: Lake, onset: Time, site: str | None) -> list[Precedent]:
    found = find_similar(lake, str(onset), site=site, count=COUNT)
    if found.asked.part.site != site:
        return []
    asked_trace = found.asked.trace(lake)
    return [
        Precedent(
            pd.Timestamp(event.focus),
            f"{event.part.site or one.SLOW_SERIES}: {_in_words(event.kind)}, "
            f"similarity {event.similarity:.2f}",
            event.trace(lake),
            asked_trace,
        )
        for event in found.matches
    ]


def _in_words(kind: str) -> str:
    name = class_name(kind)
    return name[0].lower() + name[1:]


def _by_measures(lake: Lake, onset: Time, row: Any, site: str | None) -> list[Precedent]:
    is_alike = (pc.field("shape") == row.shape) & (pc.field("nominal_hz") == row.nominal_hz)
    rows = rows_between(lake, "disturbances", FIRST, onset).filter(is_alike)
    measures = ["size_hz", "oscillation_hz" if row.shape == "oscillation" else "rocof_2s_hz_per_s"]
    ratios = rows.select(measures).to_pandas() / [getattr(row, name) for name in measures]
    if row.shape in ("step", "drift"):
        ratios = ratios[ratios.size_hz > 0]
    distances = np.log(ratios.abs().clip(lower=1e-6)).abs().mean(axis=1).dropna()
    distances = distances[distances < np.log(MOST_TIMES_APART)]
    nearest = rows.take(distances.nsmallest(COUNT).index.to_numpy(int)).to_pandas()
    span_s = one.shown_span(row)

    def trace(name: str | None, time: Time) -> one.Trace | None:
        return read_traces(find_sources(lake, *around(time, span_s)), [name], time, span_s).get(
            name
        )

    found, asked_trace = [], trace(site, onset)
    for other in nearest.itertuples(index=False):
        name = site if site in other.sites else next(iter(other.sites), None)
        words = f"{name or one.SLOW_SERIES}: {one.kind(other).lower()}"
        words += f", up to {millihertz(other.size_hz)}"
        # Its samples may have been removed since the disturbances were last measured.
        if asked_trace and (its_trace := trace(name, other.start_time.to_datetime64())):
            found.append(Precedent(other.start_time, words, its_trace, asked_trace))
    return found
