"""The month's disturbances: cards for the notable ones, and a list of all."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grid_pipeline.reports import disturbances as one
from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.words import class_name, local_time, millihertz, number
from grid_pipeline.settings.grid import BandSettings, GridSettings

CARDS, MOST_CARDS, CARD_SITES = 10, 24, 4
SHAPE_NOUNS = {
    "step": "sudden change",
    "drift": "gradual excursion",
    "spike": "spike",
    "oscillation": "oscillation",
    "unclear": "unclear event",
}


@dataclass
class Catalogue:
    rows: pd.DataFrame
    """The month's `disturbances`."""
    views: pd.DataFrame
    """Its `disturbance_sites`, with their classes."""
    band: BandSettings
    grid: GridSettings
    read: Callable[[Sequence[str | None], np.datetime64, tuple[float, float]], one.Traces]
    """The traces of some sites, for some seconds around a time."""

    @cached_property
    def records(self) -> list[Any]:
        return list(self.rows.itertuples(index=False))

    @cached_property
    def largest(self) -> Any:
        """The one with the largest change, on the lake's own grid if it has any."""
        measured = [row for row in self.records if pd.notna(one.size_hz(row))]
        return max(measured, key=lambda r: (r.is_own_grid, abs(one.size_hz(r))), default=None)

    def counts(self) -> dict[str, int]:
        counts = Counter(row.shape for row in self.records)
        return {noun: counts[shape] for shape, noun in SHAPE_NOUNS.items() if counts[shape]}

    def figures(self) -> dict[str, Any]:
        """What the index says of the month."""
        figures: dict[str, Any] = {"disturbances": len(self.rows)}
        if self.largest:
            figures["largest_hz"] = float(one.size_hz(self.largest))
        return figures

    def mark(self, chart: Chart) -> None:
        """Put a dot at the extreme of each one of the lake's own grid."""
        own = self.rows[self.rows.is_own_grid]
        for shape, rows in own.dropna(subset="extreme_hz").groupby("shape", observed=True):
            colour = one.SHAPE_COLOURS.get(shape, "grey")
            name = SHAPE_NOUNS[shape].capitalize()
            chart.dots(rows.extreme_time, rows.extreme_hz, colour, name)

    def cards(self) -> list[dict[str, Any]]:
        """All that passed the outer limits, then the largest of each shape in turn."""
        turns: Counter[str] = Counter()
        ranks = {}
        for place, row in sorted(enumerate(self.records), key=lambda pair: -_weight(pair[1])):
            turns[row.shape] += 1
            is_minor = row.shape == "unclear" or row.label == "normal"
            ranks[place] = (not self._is_alarm(row), is_minor, turns[row.shape])
        alarms = sum(map(self._is_alarm, self.records))
        chosen = sorted(ranks, key=ranks.__getitem__)[: np.clip(alarms, CARDS, MOST_CARDS)]
        rows = sorted((self.records[place] for place in chosen), key=_weight, reverse=True)
        return [self._card(row) for row in rows]

    def listed(self) -> Iterator[dict[str, Any]]:
        for row in self.records:
            yield {
                "row": row,
                "kind": one.kind(row),
                "colour": one.colour(row),
                "is_at_boundary": one.is_at_market_boundary(row, self.grid),
                "change": millihertz(one.size_hz(row)).removesuffix(" mHz"),
                "steepest": number(row.rocof_1s_hz_per_s),
                "mw": one.megawatts(row).removesuffix(" MW"),
                "seen": ", ".join(self._seen(row)),
            }

    def _seen(self, row: Any) -> Iterator[str]:
        if row.is_in_slow_series:
            yield one.SLOW_SERIES
        views = self._views(row)
        for site in row.sites:
            remarks = []
            if site == row.origin_site:
                remarks.append("origin")
            if site in views and views[site].labelled_by == "person":
                remarks.append(f"{class_name(views[site].label).lower()}, by a person")
            yield f"{site} ({'; '.join(remarks)})" if remarks else site

    @cached_property
    def _views_by_key(self) -> dict[tuple[Any, float], dict[str, Any]]:
        found: dict[tuple[Any, float], dict[str, Any]] = {}
        for view in self.views.itertuples(index=False):
            found.setdefault((view.start_time, view.nominal_hz), {})[view.site] = view
        return found

    def _views(self, row: Any) -> dict[str, Any]:
        return self._views_by_key.get((row.start_time, row.nominal_hz), {})

    def _is_alarm(self, row: Any) -> bool:
        return row.is_own_grid and one.is_beyond_limits(row.extreme_hz, self.band)

    def _card(self, row: Any) -> dict[str, Any]:
        sites = sorted(row.sites, key=lambda site: site != row.origin_site)[:CARD_SITES]
        span_s, views, colours = one.shown_span(row), self._views(row), one.site_colours(sites)
        sources = [*sites, None] if row.is_in_slow_series else sites
        traces = self.read(sources, row.start_time.to_datetime64(), span_s)
        band = self.band if row.is_own_grid else None
        return {
            "row": row,
            "kind": one.kind(row),
            "colour": "red" if self._is_alarm(row) else one.colour(row),
            "local": local_time(row.start_time, self.grid.time_zone) if band else None,
            "is_at_boundary": one.is_at_market_boundary(row, self.grid),
            "chart": one.overlay(traces, span_s, band, height=130, buckets=300),
            "facts": one.facts(row),
            "sites": [
                {
                    "name": site,
                    "colour": colours[site],
                    "class": one.site_class(views[site]) if site in views else "–",
                    "change": millihertz(one.size_hz(views[site])) if site in views else "–",
                }
                for site in sites
            ],
        }


def _weight(row: Any) -> float:
    """The largest of its change, its swing and, if it left the band, its distance from nominal."""
    distance_hz = abs(row.extreme_hz - row.nominal_hz) if row.seconds_outside else 0
    return float(np.nanmax([0, abs(one.size_hz(row)), distance_hz, row.amplitude_hz]))
