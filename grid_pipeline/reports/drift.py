"""The page on how far each month lies from those that the models were trained on."""

from typing import Any

import numpy as np
import pandas as pd

from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.pages import render
from grid_pipeline.reports.words import duration, month_name, number, percent
from grid_pipeline.signals.summaries.drift import LEVELS_MHZ, STEPS_MHZ

MEASURES = {
    "level_counts": ("Deviation from nominal, mHz", LEVELS_MHZ),
    "step_counts": ("Size of one-second steps, mHz", STEPS_MHZ),
}
SMALL, LARGE = 0.1, 0.2


def drift_page(
    months: pd.DataFrame, reference: pd.Series, training_months: list[str], **context: Any
) -> str:
    """`months` is `neso_drift`, indexed by month, and `reference` the row of `neso_reference`."""
    charts = []
    for column, (title, bins_mhz) in MEASURES.items():
        chart = Chart("% of seconds", title, height=170)
        for counts, colour, name in (
            (reference[column], "grey", "Training months"),
            (months[column].iloc[-1], "blue", month_name(months.index[-1])),
        ):
            chart.line(bins_mhz, 100 * counts / max(1, counts.sum()), colour, name)
        charts.append(chart)
    rows = [_columns(row) for row in months[::-1].itertuples()]
    return render(
        "drift.html",
        title="Drift, and the models month by month",
        training_months=training_months,
        rows=rows,
        charts=charts,
        **context,
    )


def _columns(row: Any) -> dict[str, str]:
    warned = f"{number(row.excursions_warned, 0)} of {row.excursions}"
    return {
        "Month": month_name(row.Index),
        "Verdict": _verdict(row),
        "Recorded": duration(row.level_counts.sum()),
        "Distance of deviation": number(row.level_distance, 2),
        "Distance of steps": number(row.step_distance, 2),
        "Agreement": percent(row.agreement, 2),
        "Warning on": percent(row.alarm_share, 1),
        "Excursions warned of": "–" if pd.isna(row.excursions_warned) else warned,
    }


def _verdict(row: Any) -> str:
    largest = np.fmax(row.level_distance, row.step_distance)
    if row.is_training_month:
        return "Trained on"
    if row.level_counts.sum() < 86_400:
        return "Too short to tell"
    if largest < SMALL:
        return "Much the same"
    return "Differs somewhat" if largest < LARGE else "Differs markedly"
