"""What the pages about events share: small plots and colours."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grid_pipeline.arrays import Floats
from grid_pipeline.constants import LABELS
from grid_pipeline.reports.figures import BLUE, GREEN, GREY, ORANGE, RED, new_figure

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
