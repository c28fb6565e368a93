"""The page on the TC-TSS classifiers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from grid_pipeline.arrays import Floats
from grid_pipeline.learning.metrics import FALSE_POSITIVE_RATES, RECALLS
from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.figures import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    new_figure,
    shared_legend,
)
from grid_pipeline.reports.monthly.quality import overview
from grid_pipeline.reports.pages import render
from grid_pipeline.reports.words import dates, mean_and_sd, number
from grid_pipeline.settings.grid import BandSettings

CLASSIFIERS = {"logistic": "Logistic", "svm": "SVM", "mlp": "MLP", "forest": "Forest"}
FEATURES = {"tctss": "TC-TSS", "untrained": "Untrained encoder", "raw": "Raw windows"}
FEATURE_COLOURS = {"tctss": BLUE, "untrained": GREY, "raw": ORANGE}
METRICS = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "roc_auc": "ROC-AUC",
    "average_precision": "Average precision",
}
COUNTS = {
    "true_positives": "Found",
    "false_negatives": "Missed",
    "false_positives": "False flags",
    "true_negatives": "Rightly passed",
}
SPLITS = ("by_time", "stratified_cv", "holdout")
PUBLISHED_ROC_AUC = {"logistic": 0.576, "svm": 0.978, "mlp": 0.973, "forest": 0.962}
LONGEST_GAP = pd.Timedelta(days=14)


def classifier_page(
    scores: pd.DataFrame,
    days: pd.DataFrame,
    loss: Floats,
    band: BandSettings,
    facts: dict[str, Any],
    **origin: Any,
) -> str:
    """`facts` holds the notes of the encoder and of the scores, and `days` is `neso_days`."""
    scored = scores[scores.reason.isna()]
    learned = scored[scored.features == "tctss"]
    return render(
        "classifiers.html",
        title="Disturbance classifiers",
        facts=facts,
        band=band,
        headline=learned[learned.split == "by_time"].average_precision.mean(),
        stretches=stretches(days, band),
        loss=loss_figure(loss, facts["collapse_loss"]),
        splits={split: split_section(scores[scores.split == split]) for split in SPLITS},
        published=PUBLISHED_ROC_AUC,
        **origin,
    )


def split_section(scores: pd.DataFrame) -> dict[str, Any]:
    scored = scores[scores.reason.isna()]
    unscored = scores.dropna(subset="reason").drop_duplicates(["fold", "reason"])
    section = {"unscored": [f"fold {row.fold}, {row.reason}" for row in unscored.itertuples()]}
    if not scored.features.isin(FEATURES).any():
        return section
    return section | {
        "disturbances": int(scored.drop_duplicates("fold").test_disturbances.sum()),
        "scores": [labels | metric_columns(rows) for labels, rows in models(scored)],
        "counts": [labels | count_columns(rows) for labels, rows in models(scored)],
        "curves": lambda: curves_figure(scored),
        "bars": lambda: bars_figure(scored),
    }


def models(scores: pd.DataFrame) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
    for features, name in (FEATURES | {"rule": "Band rule"}).items():
        chosen = scores[scores.features == features]
        for classifier, rows in chosen.groupby("classifier", sort=False):
            yield {"Features": name, "Classifier": CLASSIFIERS.get(classifier, "–")}, rows


def metric_columns(rows: pd.DataFrame) -> dict[str, str]:
    leading = ("roc_auc", "average_precision")
    columns = {METRICS[metric]: mean_and_sd(rows[metric]) for metric in leading}
    others = {name: metric for metric, name in METRICS.items() if metric not in leading}
    return columns | {name: number(rows[metric].mean()) for name, metric in others.items()}


def count_columns(rows: pd.DataFrame) -> dict[str, str]:
    return {name: f"{rows[count].sum():,.0f}" for count, name in COUNTS.items()}


def stretches(days: pd.DataFrame, band: BandSettings) -> dict[str, Chart]:
    """A chart for each stretch of days, by its dates, so that no axis is mostly empty."""
    days = days.sort_values("day")
    return {
        dates(*stretch.day.iloc[[0, -1]]): overview(stretch, band, height=160)
        for _, stretch in days.groupby((days.day.diff() > LONGEST_GAP).cumsum())
    }


def loss_figure(loss: Floats, collapse_loss: float) -> Figure:
    margins = {"left": 0.06, "right": 0.99, "bottom": 0.18, "top": 0.97}
    figure, axes = new_figure(height=2.4, margins=margins)
    epochs = np.arange(1, len(loss) + 1)
    axes.plot(np.linspace(0, len(loss), loss.size), loss.ravel(), alpha=0.3, label="Each step")
    axes.plot(epochs - 0.5, loss.mean(axis=1), "o-", color=BLUE, label="Mean of the epoch")
    axes.axhline(collapse_loss, color=RED, linewidth=0.8, linestyle="--", label="Collapse")
    axes.set(xlabel="Epoch", ylabel="NT-Xent loss")
    axes.legend(loc="center right")
    return figure


def curves_figure(scores: pd.DataFrame) -> Figure:
    margins = {"left": 0.06, "right": 0.99, "bottom": 0.09, "top": 0.89, "hspace": 0.3}
    figure, grid = new_figure(2, len(CLASSIFIERS), height=4.8, margins=margins, sharey=True)
    for (classifier, name), (roc, precision) in zip(CLASSIFIERS.items(), grid.T, strict=True):
        for features, label in FEATURES.items():
            rows = scores[(scores.features == features) & (scores.classifier == classifier)]
            if len(rows):
                style = {"color": FEATURE_COLOURS[features], "label": label}
                plot_spread(roc, FALSE_POSITIVE_RATES[1:], np.stack(rows.roc_curve)[:, 1:], **style)
                plot_spread(precision, RECALLS, np.stack(rows.precision_curve), **style)
        roc.set(title=name, xscale="log", xlabel="False-positive rate", ylim=(0, 1.03))
        roc.set_xticks([1e-4, 1e-2, 1], ["0.0001", "0.01", "1"])
        roc.minorticks_off()
        precision.set(xlabel="Recall", xticks=[0, 0.5, 1])
    grid[0, 0].set_ylabel("Recall")
    grid[1, 0].set_ylabel("Precision")
    shared_legend(figure, grid[0, 0])
    return figure


def plot_spread(axes: Any, x: Floats, curves: Floats, *, color: str, label: str) -> None:
    mean, spread = curves.mean(axis=0), curves.std(axis=0, ddof=min(1, len(curves) - 1))
    axes.plot(x, mean, color=color, label=label)
    axes.fill_between(x, mean - spread, np.minimum(mean + spread, 1), color=color, alpha=0.15, lw=0)


def bars_figure(scores: pd.DataFrame) -> Figure:
    margins = {"left": 0.125, "right": 0.985, "bottom": 0.09, "top": 0.83}
    figure, grid = new_figure(1, len(CLASSIFIERS), height=3, margins=margins, sharey=True)
    for (classifier, name), axes in zip(CLASSIFIERS.items(), grid, strict=True):
        for place, (features, label) in enumerate(FEATURES.items()):
            rows = scores[(scores.features == features) & (scores.classifier == classifier)]
            positions = np.arange(len(METRICS)) + 0.27 * (place - 1)
            means = rows[list(METRICS)].astype(float).mean()
            axes.barh(positions, means, 0.27, color=FEATURE_COLOURS[features], label=label)
        axes.set(title=name, xlim=(0, 1), xticks=[0, 0.5, 1])
    grid[0].set_yticks(range(len(METRICS)), METRICS.values())
    grid[0].invert_yaxis()
    shared_legend(figure, grid[0])
    return figure
