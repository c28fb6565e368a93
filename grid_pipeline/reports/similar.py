"""An event beside those that resemble it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from grid_pipeline.reports.event_plots import Trace, plot_trace
from grid_pipeline.reports.figures import BLUE, ORANGE, new_figure

COLUMNS = 3


def similar_figure(titles: Sequence[str], traces: Sequence[Trace], *, is_simulated: bool) -> Figure:
    """The first trace is the one asked about. The other panels show it faintly, at their level."""
    rows = -(-len(traces) // COLUMNS)
    figure, panels = new_figure(rows, COLUMNS, height=0.5 + 2.2 * rows, squeeze=False)
    asked_s, asked_hz = traces[0]
    for number, (axes, title, trace) in enumerate(zip(panels.flat, titles, traces, strict=False)):
        if number:
            shift_hz = np.nanmedian(trace[1]) - np.nanmedian(asked_hz)
            plot_trace(axes, (asked_s, asked_hz + shift_hz), colour="#f3cfae")
        plot_trace(axes, trace, colour=BLUE if number else ORANGE)
        axes.set_title(title, fontsize=9)
    for axes in panels.flat[len(traces) :]:
        axes.remove()
    figure.supxlabel("Seconds" + " (simulated data)" * is_simulated, fontsize=9)
    figure.supylabel("Hz", fontsize=9)
    return figure
