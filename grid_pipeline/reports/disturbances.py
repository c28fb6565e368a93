"""A disturbance as every page words and draws it. A `row` is one of the table `disturbances`."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from grid_pipeline.arrays import Floats
from grid_pipeline.reports.charts import PALETTE, Chart
from grid_pipeline.reports.words import (
    UNKNOWN,
    amplitude,
    class_name,
    duration,
    hertz,
    millihertz,
    number,
    percent,
    slope,
)
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.signals.screening.trips import is_scheduled

Trace = tuple[Floats, Floats]
"""Seconds since an event's start, and the frequency then."""
Traces = Mapping[str | None, Trace]
"""By site. The slow series is under None."""

SLOW_SERIES = "Slow series"
SHAPES = {"spike": "Spike", "oscillation": "Oscillation", "unclear": "Unclear"}
SHAPE_COLOURS = {"step": "orange", "drift": "purple", "spike": "teal", "oscillation": "green"}


def change_hz(row: Any) -> Any:
    """Point C less value A, of one row or of a frame."""
    return row.extreme_hz - row.before_hz


def direction(row: Any) -> int:
    """Of a step from the level before it, and of a drift from nominal. 0 if it is not known."""
    level_hz = row.before_hz if row.shape == "step" else row.nominal_hz
    return int(row.extreme_hz > level_hz) - int(row.extreme_hz < level_hz)


def is_beyond_limits(frequency_hz: Any, band: BandSettings) -> Any:
    return (frequency_hz < band.statutory_low_hz) | (frequency_hz > band.statutory_high_hz)


def origin_first(row: Any) -> list[str]:
    return sorted(row.sites, key=lambda site: site != row.origin_site)


def kind(row: Any) -> str:
    """A person's or the model's class, made exact by the measures where they agree with it."""
    if row.labelled_by != "measures" and row.label != "rise_fall":
        return class_name(row.label)
    if row.shape not in ("step", "drift"):
        return SHAPES[row.shape] if row.labelled_by == "measures" else class_name(row.label)
    way = {-1: "fall", 0: "change", 1: "rise"}[direction(row)]
    return f"Sudden {way}" if row.shape == "step" else f"Gradual {way}"


def colour(row: Any) -> str:
    return SHAPE_COLOURS.get(row.shape, "grey")


def is_at_market_boundary(row: Any, grid: GridSettings) -> bool:
    if not (row.is_own_grid and row.shape == "step"):
        return False
    return bool(is_scheduled(row.start_time.timestamp(), grid.market_period_s))


def megawatts(row: Any, *, is_signed: bool = True) -> str:
    """A person's figure or else the estimate: positive where generation was lost."""
    if math.isnan(mw := _lost_mw(row)):
        return UNKNOWN
    size = f"{number(mw if is_signed else abs(mw), 0)} MW"
    return f"≈ {size}" if math.isnan(row.mw) else size


def what_was_lost(row: Any) -> str:
    return "Load lost" if _lost_mw(row) < 0 else "Generation lost"


def _lost_mw(row: Any) -> float:
    return row.estimated_mw if math.isnan(row.mw) else row.mw


def facts(row: Any) -> dict[str, str]:
    """The figures for a card, which leaves out those that are not known."""
    found = {
        "Change": millihertz(change_hz(row)),
        "Extreme": hertz(row.extreme_hz),
        "Steepest 1 s": slope(row.rocof_1s_hz_per_s),
        what_was_lost(row): megawatts(row, is_signed=False),
    }
    if row.shape == "spike" and row.site_count:
        del found["Steepest 1 s"]  # it is measured with spikes left out
    if row.seconds_outside:
        found["Out of band"] = duration(row.seconds_outside)
    if pd.notna(row.oscillation_hz):
        found["Swings at"] = hertz(row.oscillation_hz, 2)
    if pd.notna(row.amplitude_hz):
        found["Amplitude"] = amplitude(row.amplitude_hz)
    if pd.notna(row.damping_ratio):
        found["Damping"] = percent(row.damping_ratio, 1)
    return found


def site_class(view: Any) -> str:
    """What a site's own event is called, and by whom."""
    if pd.isna(view.label):
        return UNKNOWN
    by = "by a person" if view.labelled_by == "person" else f"{min(view.confidence, 0.99):.0%} sure"
    return f"{class_name(view.label)}, {by}"


def with_classes(views: pd.DataFrame, classes: pd.DataFrame | None) -> pd.DataFrame:
    """`disturbance_sites` with what `pmu_event_classes` calls each site's event."""
    names = ["label", "labelled_by", "confidence"]
    views = views.astype({"site": str})
    if classes is None:
        return views.assign(**dict.fromkeys(names))
    classes = classes.astype({"site": str}).rename(columns={"start_time": "onset_time"})
    return views.merge(classes[["site", "onset_time", *names]], how="left")


def site_colours(sources: Iterable[str | None]) -> dict[str | None, str]:
    """Sites beyond the palette are grey, so that no colour stands for two."""
    sites = [site for site in sources if site is not None]
    colours: dict[str | None, str] = dict.fromkeys(sites, "grey")
    colours.update(zip(sites, PALETTE, strict=False))
    return colours | {None: "ink" if sites else "blue"}


def overlay(
    traces: Traces, span_s: tuple[float, float], band: BandSettings | None, **options: Any
) -> Chart:
    """The traces in one chart, the first on top, with the limits that are in view."""
    chart = Chart("Hz", x_span=span_s, **options)
    colours = site_colours(traces)
    for site, trace in reversed(list(traces.items())):
        draw = chart.faint_line if colours[site] == "grey" else chart.line
        draw(*trace, colours[site])
    chart.rule("grey", x=0)
    for limit_hz in limits(band) if band else ():
        chart.limit(limit_hz)
    return chart


def limits(band: BandSettings) -> list[float]:
    return [band.statutory_low_hz, band.low_hz, band.high_hz, band.statutory_high_hz]


def from_level(trace: Trace, span_s: tuple[float, float] = (-np.inf, 0)) -> tuple[float, Trace]:
    """The level in a span, and the trace in millihertz from it, to compare any two events."""
    seconds, frequency_hz = trace
    known = pd.Series(frequency_hz)
    level_hz = known[(seconds >= span_s[0]) & (seconds < span_s[1])].median()
    if pd.isna(level_hz):
        level_hz = known.median()
    return level_hz, (seconds, 1000 * (frequency_hz - level_hz))


def shown_span(row: Any) -> tuple[float, float]:
    """The seconds around the onset in which a disturbance of this shape is best seen."""
    length_s = (row.end_time - row.start_time).total_seconds()
    if row.site_count == 0:
        context_s = 120 if row.shape == "drift" else 30
        return -context_s, min(length_s, 7200) + max(60, context_s)
    if row.shape == "step":
        return -20, float(np.clip(length_s + 10, 60, 300))
    return -5, min(length_s + 10, 60)
