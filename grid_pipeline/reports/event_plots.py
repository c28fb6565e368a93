"""What the pages about events share: small plots, colours, and words for times and lengths."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from grid_pipeline.arrays import Floats
from grid_pipeline.reports.figures import BLUE, GREEN, GREY, ORANGE, RED, new_figure
from grid_pipeline.sources.options import LABELS

CLASS_COLOURS = dict(zip(LABELS, (GREY, BLUE, ORANGE, GREEN), strict=True))
PALE = "#b8c4d4"
"""Other months, beside the one reported on."""

Trace = tuple[Floats, Floats]
"""Seconds since an event's start, and the frequency then."""


@dataclass(frozen=True)
class Card:
    title: str
    tag: str
    figure: Figure
    facts: dict[str, str]
    is_alarm: bool = False


def plot_trace(
    axes: Axes, trace: Trace, limits_hz: Sequence[float] = (), colour: str = BLUE
) -> None:
    """Draw the trace with those of the limits that it comes near."""
    axes.plot(*trace, color=colour)
    axes.margins(x=0, y=0.1)
    low, high = axes.get_ylim()
    for limit_hz in limits_hz:
        if low <= limit_hz <= high:
            axes.axhline(limit_hz, color=RED, linewidth=0.8, linestyle="--")


def event_figure(trace: Trace, length_s: float, limits_hz: Sequence[float] = ()) -> Figure:
    # Fixed margins, since a page holds many of these and solving a layout doubles their cost.
    figure, axes = new_figure(width=4.9, height=2.1)
    figure.set_layout_engine("none")
    axes.set_position((0.14, 0.2, 0.83, 0.77))
    plot_trace(axes, trace, limits_hz)
    axes.axvspan(0, min(length_s, trace[0][-1]), color=ORANGE, alpha=0.12, linewidth=0)
    axes.set(xlabel="Seconds from the start", ylabel="Hz")
    return figure


def legend_above(axes: Axes) -> Legend:
    """In one row over the top right corner, where it hides no data."""
    return axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, borderaxespad=0)


def moment(time: pd.Timestamp) -> str:
    return f"{time:%a} {time.day} {time:%b, %H:%M:%S}"


def duration(seconds: float) -> str:
    """A length of time in words: `45 s`, `3 min 46 s`, `1 h 15 min`, `7.5 days`."""
    whole = int(np.round(seconds))
    if whole < 60:
        return f"{whole} s"
    if whole < 3600:
        return f"{whole // 60} min {whole % 60} s".removesuffix(" 0 s")
    minutes = round(whole / 60)
    if minutes < 48 * 60:
        return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
    return f"{minutes / 1440:.1f} days".replace(".0 ", " ")


def millihertz(change_hz: float) -> str:
    return "–" if np.isnan(change_hz) else f"{1000 * change_hz:+,.0f} mHz".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def month_name(month: str) -> str:
    return f"{pd.Timestamp(month):%B %Y}"
