"""The page on early warning."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from grid_pipeline.reports.figures import COLOURS, GREY, new_figure
from grid_pipeline.reports.pages import render
from grid_pipeline.reports.words import number

METHODS = {
    "model": "Model",
    "model_with_embeddings": "Model with embeddings",
    "level_rule": "Level rule",
    "ar_forecast": "AR forecast",
}


def warning_page(scores: pd.DataFrame, **context: Any) -> str:
    horizons = {
        horizon_s: {
            "model": rows[rows.method == "model"].iloc[0],
            "table": [score_columns(row) for row in rows.itertuples()],
        }
        for horizon_s, rows in scores.groupby("horizon_s")
    }
    return render(
        "early_warning.html",
        title="Early warning",
        horizons=horizons,
        reasons=scores.reason.dropna().unique().tolist(),
        calibration=calibration_figure(scores.dropna(subset="brier")),
        **context,
    )


def score_columns(row: Any) -> dict[str, str]:
    def with_interval(name: str) -> str:
        value, low, high = (number(getattr(row, name + end)) for end in ("", "_low", "_high"))
        return value if pd.isna(getattr(row, name)) else f"{value} ({low}–{high})"

    return {
        "Method": METHODS[row.method],
        "ROC-AUC": with_interval("roc_auc"),
        "Average precision": with_interval("average_precision"),
        "Episodes warned of": f"{row.episodes_warned} of {row.episodes}",
        "Median lead (s)": number(row.median_lead_s, 0),
        "False alarms a day": number(row.false_alarms_per_day, 1),
    }


def calibration_figure(scores: pd.DataFrame) -> Figure:
    margins = {"left": 0.07, "right": 0.99, "bottom": 0.12, "top": 0.93}
    count = scores.horizon_s.nunique()
    figure, grid = new_figure(1, count, height=3.6, margins=margins, squeeze=False)
    for (horizon_s, rows), axes in zip(scores.groupby("horizon_s"), grid[0], strict=True):
        for row, colour in zip(rows.itertuples(), COLOURS, strict=False):
            label = METHODS[row.method]
            axes.plot(row.predicted_rates, row.observed_rates, "o-", color=colour, label=label)
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
        axes.set_xscale("symlog", linthresh=1e-3, linscale=0.5)
        axes.set_yscale("symlog", linthresh=1e-3, linscale=0.5)
        axes.set(title=f"Within {horizon_s} s", xlim=(0, 1), ylim=(0, 1))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
        axes.set(xlabel="Predicted probability", ylabel="Observed rate")
    grid[0, 0].legend()
    return figure
