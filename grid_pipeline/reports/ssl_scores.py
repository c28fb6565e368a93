"""Tables and figures that compare semi-supervised methods, from rows of `ssl_scores`."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure

from grid_pipeline.constants import LABELS
from grid_pipeline.reports.figures import COLOURS, new_figure
from grid_pipeline.reports.pages import render
from grid_pipeline.reports.words import mean_and_sd
from grid_pipeline.sources.image_archives import CLASS_NAMES

METHOD_NAMES = {
    "satssl": "SAT-SSL",
    "fixmatch": "FixMatch",
    "remixmatch": "ReMixMatch",
    "mixmatch": "MixMatch",
    "flexmatch": "FlexMatch",
    "doublematch": "DoubleMatch",
    "trees": "Feature trees",
    "supervised": "Supervised",
}
METHOD_COLOURS = dict(zip(METHOD_NAMES, COLOURS, strict=True))
DATASET_NAMES = {"pmu": "PMU events", "cifar10": "CIFAR-10", "svhn": "SVHN"}
# The columns of the paper's Tables 4, 2 and 3, then its errors in percent.
PAPER: dict[str, dict[str, tuple[Any, ...]]] = {
    "pmu": {
        "columns": tuple(f"{percent}% of labels" for percent in (2, 5, 12.5, 25, 50)),
        "satssl": (13.56, 6.15, 4.30, 3.29, 1.21),
        "fixmatch": (20.08, 12.64, 9.55, 6.08, 4.89),
        "remixmatch": (21.25, 15.10, 10.59, 9.45, 6.21),
        "mixmatch": (42.92, 40.14, 32.75, 21.14, 19.26),
    },
    "cifar10": {
        "columns": ("40 labels", "250 labels", "4000 labels"),
        "satssl": (8.96, 4.69, 4.32),
        "fixmatch": (13.62, 6.47, 4.83),
        "remixmatch": (20.06, 6.03, 5.23),
        "mixmatch": (43.60, 13.39, 7.36),
    },
    "svhn": {
        "columns": ("40 labels", "250 labels", "1000 labels"),
        "satssl": (4.23, 3.08, 2.33),
        "fixmatch": (8.64, 3.20, 2.56),
        "remixmatch": (4.56, 3.56, 3.03),
        "mixmatch": (40.55, 6.05, 4.05),
    },
}  # fmt: skip


def _departure(trial: Any) -> str:
    """How a PMU trial departs from the default set-up."""
    if trial.dataset != "pmu":
        return ""
    if trial.inputs == "paper":
        return "published images and augmentations"
    if trial.augmentation == "paper":
        return "published augmentations"
    if trial.pool == "normal":
        return "pool 90% normal"
    return ""


def _described(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials in the order of the tables, with the names of their row and column."""
    trials = trials.assign(
        departure=[_departure(trial) for trial in trials.itertuples()],
        rank=trials.method.map(list(METHOD_NAMES).index),
        percent=100 * trials.error_rate,
        column=[
            f"{100 * trial.label_fraction:g}% of labels"
            if trial.dataset == "pmu"
            else f"{trial.label_count} labels"
            for trial in trials.itertuples()
        ],
    )
    trials["row"] = (trials.method.map(METHOD_NAMES) + ", " + trials.departure).str.removesuffix(
        ", "
    )
    return trials.sort_values(["departure", "label_fraction", "rank", "seed"])


def _columns(trials: pd.DataFrame) -> list[str]:
    return list(trials.sort_values("label_fraction").column.unique())


def error_table(trials: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {
            "Test error, %": name,
            **{c: mean_and_sd(row.percent[row.column == c], 2) for c in _columns(trials)},
            "Seeds": row.seed.nunique(),
        }
        for name, row in trials.sort_values(["departure", "rank"]).groupby("row", sort=False)
    ]


def paper_table(dataset: str) -> list[dict[str, Any]]:
    (_, columns), *errors = PAPER[dataset].items()
    return [
        {"The paper's error, %": METHOD_NAMES[method]}
        | {str(column): f"{error:.2f}" for column, error in zip(columns, row, strict=True)}
        for method, row in errors
    ]


def error_bars(trials: pd.DataFrame) -> Figure:
    figure, axes = new_figure(height=2.8)
    columns, methods = _columns(trials), trials.sort_values("rank").groupby("method", sort=False)
    width = 0.8 / len(methods)
    for place, (method, rows) in enumerate(methods):
        errors = rows.groupby("column").percent.agg(["mean", "std"]).reindex(columns)
        axes.bar(
            np.arange(len(columns)) - 0.4 + (place + 0.5) * width,
            errors["mean"],
            0.9 * width,
            yerr=errors["std"].fillna(0),
            color=METHOD_COLOURS[method],
            label=METHOD_NAMES[method],
            error_kw={"linewidth": 0.8},
        )
    axes.set(xticks=range(len(columns)), xticklabels=columns, ylabel="Test error, %")
    axes.set_ylim(bottom=0)
    figure.legend(loc="outside right upper")
    return figure


def loss_curves(trials: pd.DataFrame) -> Figure:
    columns = _columns(trials)
    figure, grid = new_figure(2, len(columns), height=4.2, sharex=True, sharey="row", squeeze=False)
    lines = {}
    for (column, method), rows in trials[trials.method != "trees"].groupby(
        ["column", "method"], sort=False
    ):
        for axes, curve in zip(
            grid[:, columns.index(column)], ("loss", "validation_loss"), strict=True
        ):
            (lines[METHOD_NAMES[method]],) = axes.plot(
                rows.step.iloc[0], np.mean(list(rows[curve]), axis=0), color=METHOD_COLOURS[method]
            )
    for top, bottom, column in zip(*grid, columns, strict=True):
        top.set_title(column)
        bottom.set_xlabel("Step")
    grid[0, 0].set_ylabel("Training loss")
    grid[1, 0].set_ylabel("Validation loss")
    figure.legend(lines.values(), lines, loc="outside right upper")
    return figure


def confusions(trials: pd.DataFrame, names: tuple[str, ...]) -> Figure:
    """A matrix for each method, across, and each label budget, down."""
    columns, methods = _columns(trials), list(trials.sort_values("rank").method.unique())
    side = min(10 / len(methods), 2.2)
    figure, grid = new_figure(
        len(columns), len(methods), height=0.8 + 0.9 * side * len(columns), squeeze=False,
        sharex=True, sharey=True,
    )  # fmt: skip
    for (column, method), rows in trials.groupby(["column", "method"]):
        axes = grid[columns.index(column), methods.index(method)]
        counts = np.sum(list(rows.confusion), axis=0).reshape(len(names), -1)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.grid(False)
        if len(names) == len(LABELS):  # ten classes leave no room for numbers
            for (truth, guess), count in np.ndenumerate(counts):
                ink = "white" if shares[truth, guess] > 0.5 else "black"
                axes.text(guess, truth, count, ha="center", va="center", color=ink, size=7)
    for axes, method in zip(grid[0], methods, strict=True):
        axes.set_title(METHOD_NAMES[method])
    for axes in grid[-1]:
        axes.set_xticks(range(len(names)), names, rotation=90, size=7)
    for axes, column in zip(grid[:, 0], columns, strict=True):
        axes.set_yticks(range(len(names)), names, size=7)
        axes.set_ylabel(column)
    return figure


def comparisons(scores: pa.Table) -> list[dict[str, Any]]:
    """For each data set, what the template's `comparison` macro shows."""
    sections = []
    for dataset, trials in _described(scores.to_pandas()).groupby("dataset"):
        usual = trials[trials.departure == ""]
        # A method that ran at one label share alone would leave holes in the figures.
        usual = usual[usual.groupby("method").column.transform("nunique") == usual.column.nunique()]
        sections.append(
            {
                "name": DATASET_NAMES[dataset],
                "errors": error_table(trials),
                "paper": paper_table(dataset),
                "budgets": sorted(set(trials.budget[trials.method != "trees"])),
                "test_size": int(trials.confusion.iloc[0].sum()),
                "bars": error_bars(usual),
                "losses": loss_curves(usual),
                "confusions": confusions(usual, CLASS_NAMES.get(dataset, LABELS)),
            }
        )
    return sections


def study_page(title: str, scores: pa.Table, is_simulated: bool) -> str:
    return render(
        "ssl_study.html", title=title, is_simulated=is_simulated, comparisons=comparisons(scores)
    )
