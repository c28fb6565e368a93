"""The page that an engineer circulates after a trip, or on any other moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.reports import disturbances as one
from grid_pipeline.reports.charts import Chart, Span
from grid_pipeline.reports.words import UNKNOWN, duration, hertz, millihertz, number
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.signals.disturbance_measures import BEFORE_S, SETTLED_S

FIRST_SECONDS = -1.0, 4.0
CLOCK_FROM_S = 900
"""A longer plot shows the time of day, and a shorter one seconds from the onset."""
CYCLES = 30
"""A swing's amplitude is averaged over so many, or over a quarter of its length."""
ROCOFS = {
    "0.5\xa0s": "rocof_500ms_hz_per_s",
    "1\xa0s": "rocof_1s_hz_per_s",
    "2\xa0s": "rocof_2s_hz_per_s",
}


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
    other_onsets_s: Sequence[float]
    """Of its grid's other disturbances in the span."""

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

    def overlay(self, outer_limits: str) -> Chart:
        chart = self._chart(self.traces, self.span_s, "Hz", 220 if self.is_lasting else 340)
        if self.band:
            outer = outer_limits.removesuffix("s")
            names = outer, "edge of the band", "edge of the band", outer
            for limit_hz, name in dict(zip(one.limits(self.band), names, strict=True)).items():
                chart.limit(limit_hz, f"{limit_hz:g} Hz: {name}")
        for onset_s in self.other_onsets_s:
            chart.rule("orange", x=onset_s)
        for text, seconds, level_hz in (
            ("A", (-BEFORE_S, 0), self.figures.before_hz),
            ("B", SETTLED_S, self.figures.settled_hz),
            ("C", (self.extreme_s, self.extreme_s), self.figures.extreme_hz),
        ):
            if pd.notna(level_hz):
                chart.callout(seconds, level_hz, text)
        return chart

    def close_up(self) -> Chart | None:
        """The sites' first seconds, where the order of their moves shows."""
        if not (self._site_traces and self.row):
            return None
        changes: one.Traces = {
            site: one.from_level(trace, (FIRST_SECONDS[0], 0))[1]
            for site, trace in self._site_traces.items()
        }
        return self._chart(changes, FIRST_SECONDS, "Change, mHz", 220)

    def amplitudes(self) -> Chart:
        """Of a lasting oscillation. The grid's own wander often hides it in the samples."""
        swing_hz = self.row.oscillation_hz
        length_s = (self.row.end_time - self.row.start_time).total_seconds()
        window_s = np.clip(length_s / 4, 5 / swing_hz, CYCLES / swing_hz)
        traces: one.Traces = {
            site: _amplitude_mhz(trace, swing_hz, window_s)
            for site, trace in self._site_traces.items()
        }
        return self._chart(traces, self.span_s, f"Amplitude at {hertz(swing_hz, 2)}, mHz", 190)

    def on_axis(self, chart: Chart) -> Chart:
        """Give a chart of seconds from the onset its labels."""
        assert chart.x_span is not None
        if chart.x_span[1] - chart.x_span[0] > CLOCK_FROM_S:
            chart.show_clock(self.onset)
        else:
            onset = f"{self.onset:%H:%M:%S.%f}"[:-5].removesuffix(".0")
            chart.x_title = f"Seconds from {onset} UTC"
        return chart

    @property
    def _site_traces(self) -> one.Traces:
        return {site: trace for site, trace in self.traces.items() if site is not None}

    def _chart(self, traces: one.Traces, span_s: Span, title: str, height: int) -> Chart:
        chart = one.overlay(traces, span_s, None, height=height)
        chart.y_title = title
        if self._site_traces:
            chart.legend = self._legend(traces)
        return self.on_axis(chart)

    def _legend(self, traces: one.Traces) -> dict[str, str]:
        colours = one.site_colours(traces)
        named = {site or one.SLOW_SERIES: colours[site] for site in traces}
        legend = {name: colour for name, colour in named.items() if colour != "grey"}
        return legend if len(legend) == len(named) else legend | {"Other sites": "grey"}

    def disturbed_levels(self) -> list[str]:
        """Those of A and B that another disturbance began before the end of."""
        windows = {"A": (-BEFORE_S, 0), "B": (0, SETTLED_S[1])}
        levels = {"A": self.figures.before_hz, "B": self.figures.settled_hz}
        return [
            name
            for name, (first, last) in windows.items()
            if pd.notna(levels[name]) and any(first <= s <= last for s in self.other_onsets_s)
        ]

    def rocofs(self) -> dict[str, float]:
        """By window, those that the sampling allows."""
        found = {window: getattr(self.figures, name) for window, name in ROCOFS.items()}
        return {window: value for window, value in found.items() if pd.notna(value)}

    def loss(self) -> dict[str, str]:
        """What was lost and how much, if that is known."""
        size = one.megawatts(self.row, is_signed=False) if self.row else UNKNOWN
        return {} if size == UNKNOWN else {one.what_was_lost(self.row): size}

    def source_rows(self) -> list[dict[str, str]]:
        """A column that no source has a value for is left out."""
        rows = [self._source_row(site, figures) for site, figures in self.sources.items()]
        kept = [name for name in rows[0] if any(row[name] != UNKNOWN for row in rows)]
        return [{name: row[name] for name in kept} for row in rows]

    def _source_row(self, site: str | None, figures: Any) -> dict[str, str]:
        arrival = "not flagged" if self.row and site is not None else UNKNOWN
        if is_seen := hasattr(figures, "onset_time"):
            arrival = f"{number((figures.onset_time - self.onset).total_seconds(), 1)} s"
        return {
            "Source": site or one.SLOW_SERIES,
            "Class": one.site_class(figures) if is_seen else UNKNOWN,
            "Onset": arrival,
            "A, Hz": number(figures.before_hz),
            "C, Hz": number(figures.extreme_hz),
            "B, Hz": number(figures.settled_hz),
            "C − A": millihertz(one.change_hz(figures)),
            "C after": duration(self._seconds_to_extreme(figures)),
            **{f"Hz/s in {w}": number(getattr(figures, name)) for w, name in ROCOFS.items()},
        }


def _amplitude_mhz(trace: one.Trace, swing_hz: float, window_s: float) -> one.Trace:
    """One line of a short-time Fourier transform, with a Hann window."""
    seconds, frequency_hz = trace
    length = min(len(seconds), round(window_s / (seconds[1] - seconds[0])))
    taper, step = np.hanning(length), max(1, length // 6)
    wave = 2 * taper / taper.sum() * np.exp(2j * np.pi * swing_hz * seconds[:length])
    swings_hz = sliding_window_view(frequency_hz, length)[::step] @ (wave - wave.mean())
    return seconds[length // 2 :: step][: len(swings_hz)], 1000 * np.abs(swings_hz)


@dataclass(frozen=True)
class Precedent:
    """An earlier event. Second 0 of its trace is at `time`."""

    time: pd.Timestamp
    description: str
    trace: one.Trace
    asked_trace: one.Trace

    def chart(self) -> Chart:
        level_hz, change = one.from_level(self.trace)
        chart = Chart("Change, mHz", height=120, bins=300)
        chart.faint_line(*one.from_level(self.asked_trace)[1], "orange", "This one")
        chart.line(*change, "blue", f"From {hertz(level_hz)}")
        return chart
