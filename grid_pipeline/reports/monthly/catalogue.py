"""The month's disturbances: cards for the notable ones, and a list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grid_pipeline.reports import disturbances as one
from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.words import UNKNOWN, class_name, local_time, millihertz, moment, number
from grid_pipeline.settings.grid import BandSettings, GridSettings

CARDS, MOST_CARDS, CARD_SITES = 10, 24, 4
MOST_LISTED = 1000
"""The page is drawn for each new minute, and is mailed and printed."""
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

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def largest(self) -> Any:
        """The one with the largest change, on the lake's own grid if it has any."""
        rows = self.rows.assign(change=one.change_hz(self.rows).abs()).dropna(subset="change")
        in_order = rows.sort_values(["is_own_grid", "change"], ascending=False)
        return next(in_order.head(1).itertuples(), None)

    def counts(self) -> dict[str, int]:
        counts = self.rows["shape"].value_counts()
        return {noun: counts[shape] for shape, noun in SHAPE_NOUNS.items() if shape in counts}

    def figures(self) -> dict[str, Any]:
        """What the index says of the month."""
        figures: dict[str, Any] = {"disturbances": len(self)}
        if self.largest:
            figures["largest_hz"] = float(one.change_hz(self.largest))
        return figures

    def mark(self, chart: Chart) -> None:
        """Put a dot at the extreme of each listed one of the lake's own grid."""
        own = self._listed[self._listed.is_own_grid]
        for shape, rows in own.dropna(subset="extreme_hz").groupby("shape"):
            colour = one.SHAPE_COLOURS.get(shape, "grey")
            name = SHAPE_NOUNS[shape].capitalize()
            chart.dots(rows.extreme_time, rows.extreme_hz, colour, name)

    @cached_property
    def _by_weight(self) -> pd.DataFrame:
        """By the largest of change, swing and, outside the band, distance from nominal."""
        rows = self.rows
        distance_hz = (rows.extreme_hz - rows.nominal_hz).where(rows.seconds_outside > 0, 0)
        sizes_hz = np.abs([one.change_hz(rows), distance_hz, rows.amplitude_hz])
        is_alarm = rows.is_own_grid & one.is_beyond_limits(rows.extreme_hz, self.band)
        rows = rows.assign(weight=np.fmax.reduce(sizes_hz, initial=0), is_alarm=is_alarm)
        return rows.sort_values("weight", ascending=False, kind="stable")

    @cached_property
    def _listed(self) -> pd.DataFrame:
        """The largest, and all that passed the outer limits or that a person has spoken of."""
        rows = self._by_weight
        is_said = (rows.labelled_by == "person") | rows.note.notna() | rows.mw.notna()
        return rows[(np.arange(len(rows)) < MOST_LISTED) | is_said | rows.is_alarm].sort_index()

    def cards(self) -> list[dict[str, Any]]:
        """All that passed the outer limits, then the largest of each shape in turn."""
        rows = self._by_weight
        is_minor = (rows["shape"] == "unclear") | (rows.label == "normal")
        order = np.lexsort([rows.groupby("shape").cumcount(), is_minor, ~rows.is_alarm])
        chosen = rows.iloc[np.sort(order[: np.clip(rows.is_alarm.sum(), CARDS, MOST_CARDS)])]
        views = _by_disturbance(self.views[self.views.start_time.isin(chosen.start_time)])
        return [self._card(row, views.get(_key(row), {})) for row in chosen.itertuples()]

    def listed(self) -> list[dict[str, Any]]:
        said = _by_disturbance(self.views[self.views.labelled_by == "person"])
        return [
            {
                "row": row,
                "onset": moment(row.start_time),
                "kind": one.kind(row),
                "colour": one.colour(row),
                "is_at_boundary": one.is_at_market_boundary(row, self.grid),
                "change": millihertz(one.change_hz(row)).removesuffix(" mHz"),
                "extreme": number(row.extreme_hz),
                "steepest": number(row.rocof_1s_hz_per_s),
                "mw": one.megawatts(row).removesuffix(" MW"),
                "seen": _seen_at(row, said.get(_key(row), {})),
            }
            for row in self._listed.itertuples()
        ]

    def _card(self, row: Any, views: dict[str, Any]) -> dict[str, Any]:
        sites = one.origin_first(row)[:CARD_SITES]
        span_s, colours = one.shown_span(row), one.site_colours(sites)
        sources = [*sites, None] if row.is_in_slow_series else sites
        traces = self.read(sources, row.start_time.to_datetime64(), span_s)
        band = self.band if row.is_own_grid else None
        return {
            "row": row,
            "kind": one.kind(row),
            "colour": "red" if row.is_alarm else one.colour(row),
            "local": local_time(row.start_time, self.grid.time_zone) if band else None,
            "is_at_boundary": one.is_at_market_boundary(row, self.grid),
            "chart": one.overlay(traces, span_s, band, height=130, bins=300),
            "facts": one.facts(row),
            "sites": [
                {
                    "name": site,
                    "colour": colours[site],
                    "class": one.site_class(views[site]) if site in views else UNKNOWN,
                    "change": millihertz(one.change_hz(views[site])) if site in views else UNKNOWN,
                }
                for site in sites
            ],
        }


def _key(row: Any) -> tuple[Any, float]:
    return row.start_time, row.nominal_hz


def _by_disturbance(views: pd.DataFrame) -> dict[tuple[Any, float], dict[str, Any]]:
    found: dict[tuple[Any, float], dict[str, Any]] = {}
    for view in views.itertuples(index=False):
        found.setdefault(_key(view), {})[view.site] = view
    return found


def _seen_at(row: Any, said: dict[str, Any]) -> str:
    """`said` holds the sites whose event a person has labelled."""
    names = [one.SLOW_SERIES] if row.is_in_slow_series else []
    for site in row.sites:
        remarks = []
        if site == row.origin_site:
            remarks.append("origin")
        if site in said:
            remarks.append(f"{class_name(said[site].label).lower()}, by a person")
        names.append(f"{site} ({'; '.join(remarks)})" if remarks else site)
    return ", ".join(names)
