"""The page that an engineer circulates after a trip, or on any other moment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grid_pipeline.reports import disturbances as one
from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.words import duration, hertz, millihertz, number
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.signals.disturbance_measures import BEFORE_S, SETTLED_S

FIRST_SECONDS, CYCLES = (-1.0, 4.0), 6
ROCOFS = {"0.5 s": "rocof_500ms_hz_per_s", "1 s": "rocof_1s_hz_per_s", "2 s": "rocof_2s_hz_per_s"}


@dataclass
class EventPage:
    """What the template shows. Figures have the names of the columns of `disturbances`."""

    onset: pd.Timestamp
    span_s: tuple[float, float]
    row: Any
    """The disturbance, or None for a moment that has none."""
    figures: Any
    """The disturbance's, or else those measured from the moment."""
    traces: one.Traces
    sources: Mapping[str | None, Any]
    """Each site's figures and class, and the slow series' under None."""
    band: BandSettings | None
    """None for another grid's sites."""

    @property
    def is_lasting(self) -> bool:
        """A sustained or growing oscillation, which has no A, B or C."""
        return bool(self.row and pd.notna(self.row.amplitude_hz) and pd.isna(self.row.extreme_hz))

    @property
    def extreme_s(self) -> float:
        return self._seconds_to_extreme(self.figures)

    def _seconds_to_extreme(self, figures: Any) -> float:
        if pd.isna(figures.extreme_time):
            return np.nan
        return (figures.extreme_time - self.onset).total_seconds()

    def overlay(self) -> Chart:
        chart = one.overlay(self.traces, self.span_s, self.band, height=340, x_title=self._x_title)
        chart.legend = self._legend(self.traces)
        for text, seconds, level_hz in (
            ("A", (-BEFORE_S, 0), self.figures.before_hz),
            ("B", SETTLED_S, self.figures.settled_hz),
            ("C", (self.extreme_s, self.extreme_s), self.figures.extreme_hz),
        ):
            if pd.notna(level_hz):
                chart.callout(seconds, level_hz, text)
        return chart

    def close_up(self) -> Chart | None:
        """The sites' first seconds, where the order of their moves shows, or a few cycles."""
        span_s = FIRST_SECONDS
        level_s = span_s[0], 0.0
        if self.is_lasting:
            middle_s = round(self.span_s[1] / 2.5)
            span_s = level_s = middle_s, middle_s + CYCLES / self.row.oscillation_hz
        sites: one.Traces = {
            site: one.from_level(trace, level_s)[1]
            for site, trace in self.traces.items()
            if site is not None
        }
        if not (sites and self.row):
            return None
        chart = one.overlay(sites, span_s, None, height=220, x_title=self._x_title)
        chart.y_title, chart.legend = "Change, mHz", self._legend(sites)
        return chart

    @property
    def _x_title(self) -> str:
        return f"Seconds from {self.onset:%H:%M:%S.%f}"[:-5].removesuffix(".0") + " UTC"

    def _legend(self, traces: one.Traces) -> dict[str, str]:
        colours = one.site_colours([site for site in traces if site is not None])
        named = {site or one.SLOW_SERIES: colours[site] for site in traces}
        legend = {name: colour for name, colour in named.items() if colour != "grey"}
        return legend if len(legend) == len(named) else legend | {"Other sites": "grey"}

    def rocofs(self) -> dict[str, float]:
        """By window, those that the sampling allows."""
        found = {window: getattr(self.figures, name) for window, name in ROCOFS.items()}
        return {window: value for window, value in found.items() if pd.notna(value)}

    def loss(self) -> dict[str, str]:
        """What was lost and how much, if that is known."""
        size = one.megawatts(self.row, is_signed=False) if self.row else "–"
        return {} if size == "–" else {one.what_was_lost(self.row): size}

    def source_rows(self) -> list[dict[str, str]]:
        """A column that no source has a value for is left out."""
        rows = [self._source_row(site, figures) for site, figures in self.sources.items()]
        kept = [name for name in rows[0] if any(row[name] != "–" for row in rows)]
        return [{name: row[name] for name in kept} for row in rows]

    def _source_row(self, site: str | None, figures: Any) -> dict[str, str]:
        arrival = "not flagged" if self.row and site is not None else "–"
        if is_seen := hasattr(figures, "onset_time"):
            arrival = f"{number((figures.onset_time - self.onset).total_seconds(), 1)} s"
        return {
            "Source": site or one.SLOW_SERIES,
            "Class": one.site_class(figures) if is_seen else "–",
            "Onset": arrival,
            "A, Hz": number(figures.before_hz),
            "C, Hz": number(figures.extreme_hz),
            "B, Hz": number(figures.settled_hz),
            "C − A": millihertz(one.size_hz(figures)),
            "C after": duration(self._seconds_to_extreme(figures)),
            **{f"Hz/s in {w}": number(getattr(figures, name)) for w, name in ROCOFS.items()},
        }


@dataclass(frozen=True)
class Precedent:
    """An earlier event. Second 0 of its trace is at `time`."""

    time: pd.Timestamp
    description: str
    trace: one.Trace
    asked_trace: one.Trace

    def chart(self) -> Chart:
        level_hz, change = one.from_level(self.trace)
        chart = Chart("Change, mHz", height=120, buckets=300)
        chart.faint_line(*one.from_level(self.asked_trace)[1], "orange", "This one")
        chart.line(*change, "blue", f"From {hertz(level_hz)}")
        return chart
