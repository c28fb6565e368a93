"""The section on how far the month lies from those that the models were trained on."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from grid_pipeline.arrays import Ints
from grid_pipeline.reports.event_plots import PALE
from grid_pipeline.reports.figures import BLUE, new_figure
from grid_pipeline.signals.drift import LEVELS_MHZ, STEPS_MHZ, distance

MEASURES = {
    "level_counts": ("Deviation from nominal", LEVELS_MHZ),
    "step_counts": ("Size of one-second steps", STEPS_MHZ),
}


@dataclass
class Drift:
    days: pd.DataFrame
    """The month's rows of `neso_days`."""
    reference: pd.DataFrame
    """`neso_reference`."""
    training_months: list[str]

    def distances(self) -> list[float]:
        return [distance(*self._counts(column)) for column in MEASURES]

    def figure(self) -> Figure:
        figure, panels = new_figure(1, 2, height=2.3)
        for axes, (column, (title, bins_mhz)) in zip(panels, MEASURES.items(), strict=True):
            now, trained = (100 * counts / max(1, counts.sum()) for counts in self._counts(column))
            axes.fill_between(bins_mhz, trained, step="mid", color=PALE, label="Training months")
            axes.step(bins_mhz, now, where="mid", color=BLUE, label="This month")
            axes.set(title=title, xlabel="mHz", ylabel="% of seconds", ylim=(0, None))
            axes.margins(x=0)
        panels[1].legend()
        return figure

    def _counts(self, column: str) -> tuple[Ints, Ints]:
        return self.days[column].sum(), self.reference[column].sum()
