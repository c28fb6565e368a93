"""The look that all figures share, and their way into a page."""

from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from grid_pipeline.constants import LABELS

BLUE, ORANGE, GREEN, RED, GREY = "#2563a8", "#e07b28", "#2f8f5b", "#c8372d", "#6b7280"
COLOURS = (BLUE, ORANGE, GREEN, RED, "#7a56a8", "#b8960c", "#1a9aa8", GREY)
CLASS_COLOURS = dict(zip(LABELS, (GREY, BLUE, ORANGE, GREEN), strict=True))

mpl.rcParams.update(
    {
        "axes.axisbelow": True,
        "axes.edgecolor": "#9ca3af",
        "axes.formatter.useoffset": False,
        "axes.grid": True,
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 10,
        "axes.titleweight": "bold",
        "date.converter": "concise",
        "font.size": 9,
        "grid.color": "#eceef1",
        "legend.frameon": False,
        "lines.linewidth": 1.2,
        "text.parse_math": False,  # a site may be called "$a$"
    }
)


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    width: float = 10,
    height: float = 3,
    margins: dict[str, float] | None = None,
    **options: Any,
) -> tuple[Figure, Any]:
    """A figure and its axes, sized in inches. A page is 10 wide.

    Where the labels are known, give the `margins` of a GridSpec: finding them doubles the time.
    """
    figure = Figure((width, height), layout=None if margins else "constrained")
    return figure, figure.subplots(rows, columns, gridspec_kw=margins, **options)


def shared_legend(figure: Figure, axes: Axes) -> None:
    """One panel's legend, above all the panels."""
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4)
