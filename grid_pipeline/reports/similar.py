"""An event beside those that resemble it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from grid_pipeline.reports.disturbances import Trace, from_level
from grid_pipeline.reports.figures import BLUE, GREY, ORANGE, new_figure

COLUMNS = 3


def similar_figure(heading: str, titles: Sequence[str], traces: Sequence[Trace]) -> Figure:
    """The first trace is the one asked about. The other panels show it faintly."""
    rows = -(-len(traces) // COLUMNS)
    figure, panels = new_figure(rows, COLUMNS, height=1 + 2.4 * rows, squeeze=False)
    changes = [from_level(trace) for trace in traces]
    for place, (axes, title) in enumerate(zip(panels.flat, titles, strict=False)):
        level_hz, change = changes[place]
        if place:
            axes.plot(*changes[0][1], color=ORANGE, alpha=0.35)
        axes.plot(*change, color=BLUE if place else ORANGE)
        axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
        axes.margins(x=0)
        level = "" if np.isnan(level_hz) else f"\n0 mHz is {level_hz:.3f} Hz"
        axes.set_title(title + level, fontsize=8.5, fontweight="normal")
    for axes in panels.flat[len(traces) :]:
        axes.remove()
    figure.suptitle(heading, x=0.01, ha="left", fontweight="bold")
    figure.supxlabel("Seconds from the time in each title. The one asked about is orange.", size=9)
    figure.supylabel("Change of frequency, mHz", size=9)
    return figure
