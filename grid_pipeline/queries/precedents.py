"""The earlier events that an event page sets beside its own."""

from typing import Any

import numpy as np
import pandas as pd

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time
from grid_pipeline.queries.published import around, rows_between, sources_between
from grid_pipeline.queries.similar import find_similar
from grid_pipeline.reports import disturbances as one
from grid_pipeline.reports.event import Match
from grid_pipeline.reports.words import millihertz
from grid_pipeline.steps.graph import landed_months

COUNT = 4


def precedents(lake: Lake, onset: Time, row: Any, site: str | None) -> tuple[str, list[Match]]:
    """How they were chosen, and the matches: by embedding or, with no model, by their measures."""
    try:
        found = find_similar(lake, str(onset), site=site, count=COUNT)
    except GridError:
        found = None
    if found and found.matches and found.asked.part.site == site:
        asked, *traces = found.traces(lake)
        return "The nearest by a model’s embedding.", [
            Match(
                pd.Timestamp(event.focus),
                f"{event.source}: {event.kind}, similarity {event.similarity:.2f}",
                trace,
                asked,
            )
            for event, trace in zip(found.matches, traces, strict=True)
        ]
    matches = _by_measures(lake, onset, row, site) if row else []
    return (
        "Those of the same shape that are nearest in size, and in rate of change or of swing.",
        matches,
    )


def _by_measures(lake: Lake, onset: Time, row: Any, site: str | None) -> list[Match]:
    rows = rows_between(
        lake, "disturbances", np.datetime64(landed_months(lake)[0], "us"), onset
    ).to_pandas()
    rows = rows[(rows["shape"] == row.shape) & (rows.nominal_hz == row.nominal_hz)]
    measures = ["size_hz", "oscillation_hz" if row.shape == "oscillation" else "rocof_2s_hz_per_s"]
    ratios = rows[measures] / [getattr(row, name) for name in measures]
    if row.shape in ("step", "drift"):
        ratios = ratios[ratios.size_hz > 0]
    distances = np.log(ratios.abs().clip(lower=1e-6)).abs().mean(axis=1).dropna()
    span_s = one.shown_span(row)

    def trace(name: str | None, time: Time) -> one.Trace:
        return sources_between(lake, *around(time, span_s))[name].trace(time, span_s)

    matches = []
    for other in rows.loc[distances.nsmallest(COUNT).index].itertuples(index=False):
        name = site if site in other.sites else next(iter(other.sites), None)
        words = f"{name or one.SLOW_SERIES}: {one.kind(other).lower()}"
        matches.append(
            Match(
                other.start_time,
                f"{words}, up to {millihertz(other.size_hz)}",
                trace(name, other.start_time.to_datetime64()),
                trace(site, onset),
            )
        )
    return matches
