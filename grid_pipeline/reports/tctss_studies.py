"""The pages of the TC-TSS studies. Folds are averaged first, so that spreads are over seeds."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from grid_pipeline.reports.classifiers import CLASSIFIERS, FEATURE_COLOURS, FEATURES, METRICS
from grid_pipeline.reports.figures import BLUE, GREEN, GREY, RED, new_figure, shared_legend
from grid_pipeline.reports.pages import render
from grid_pipeline.reports.words import mean_and_sd

SPLITS = {"by_time": "by time", "stratified_cv": "stratified cross-validation"}
NAMES = FEATURES | CLASSIFIERS | {"rule": "Band rule", "umap": "UMAP", "tsne": "t-SNE"}
LEVELS = {"labels": "Share of labels", "noise": "Noise SD (Hz)", "missing": "Share of samples lost"}
TITLES = METRICS | {"brier": "Brier score", "calibration_error": "Calibration error"}
RANKING = ("average_precision", "roc_auc")

Section = dict[str, Any]


def variants_page(scores: pd.DataFrame, title: str, about: str, origin: dict) -> str:
    keys = ["variant", "features"] if scores.features.nunique() > 1 else ["variant"]
    sections = []
    for split, means in seed_means(scores, keys, RANKING):
        sections += tables(means, keys, RANKING, split)
        sections[-len(RANKING)]["figure"] = variants_figure(means, keys)
    return page(scores, title, about, sections, origin)


def levels_page(scores: pd.DataFrame, title: str, about: str, origin: dict) -> str:
    sections = []
    for variant, rows in scores.sort_values("level", kind="stable").groupby("variant"):
        for split, means in seed_means(rows, ["level", "features"], RANKING):
            sections += [
                {
                    "heading": f"{LEVELS[variant]}: {TITLES[metric]}, {split}",
                    "figure": levels_figure(means, metric, LEVELS[variant]),
                    "table": spread_table(overall(means, metric), ["level"], "features", metric),
                    "note": "The table averages the four classifiers.",
                }
                for metric in RANKING
            ]
    return page(scores, title, about, sections, origin)


def calibration_page(scores: pd.DataFrame, origin: dict) -> str:
    metrics, sections = ("brier", "calibration_error"), []
    for split, means in seed_means(scores, ["variant"], metrics):
        sections += tables(means, ["variant"], metrics, split, digits=5)
    if sections:
        sections[0]["figure"] = reliability_figure(scores.dropna(subset="brier"))
    about = (
        "Balanced classifiers overstate the chance of a disturbance. Platt scaling refits their "
        "scores on training windows that they did not see. Lower figures are better."
    )
    return page(scores, "Calibration", about, sections, origin)


def map_page(points: pd.DataFrame, origin: dict) -> str:
    figure, grid = new_figure(2, 2, height=8.5, subplot_kw={"projection": "3d"})
    for (method, rows), (by_label, by_level) in zip(
        points.groupby("variant"), grid.T, strict=False
    ):
        positions, is_disturbance = np.stack(rows.position), rows.is_disturbance.to_numpy()
        by_label.scatter(*positions[~is_disturbance].T, s=3, color=BLUE, alpha=0.3, label="Normal")
        by_label.scatter(*positions[is_disturbance].T, s=14, color=RED, alpha=1, label="Disturbed")
        dots = by_level.scatter(*positions.T, s=4, c=rows.level_hz, cmap="viridis")
        by_label.set_title(NAMES[method])
    figure.colorbar(dots, ax=grid[1], label="Mean deviation (Hz)", shrink=0.6)
    shared_legend(figure, grid[0, 0])
    about = (
        f"The test half's {is_disturbance.sum():,} disturbed windows, all of them, and "
        f"{(~is_disturbance).sum():,} of its normal ones, drawn at random."
    )
    section = {"heading": "By label, and by level", "figure": figure}
    return page(points, "Embedding maps", about, [section], origin)


def page(rows: pd.DataFrame, title: str, about: str, sections: list[Section], origin: dict) -> str:
    return render(
        "tctss_study.html",
        title=f"TC-TSS study: {title.lower()}",
        **origin,
        about=about,
        sections=sections,
        days=rows.days.max(),
        epochs=rows.epochs.max(),
        seeds=rows.seed.nunique(),
        reasons=rows.reason.dropna().unique().tolist() if "reason" in rows else [],
    )


def seed_means(
    scores: pd.DataFrame, keys: list[str], metrics: tuple[str, ...]
) -> list[tuple[str, pd.DataFrame]]:
    """For each split that has scores, each seed's mean over the folds."""
    scored = scores[scores.reason.isna()]
    return [
        (
            name,
            rows.groupby([*keys, "classifier", "seed"], sort=False)[[*metrics]]
            .mean()
            .reset_index(),
        )
        for split, name in SPLITS.items()
        if len(rows := scored[scored.split == split])
    ]


def overall(means: pd.DataFrame, metric: str) -> pd.DataFrame:
    return means.groupby(["level", "features", "seed"], sort=False)[metric].mean().reset_index()


def tables(
    means: pd.DataFrame, keys: list[str], metrics: tuple[str, ...], split: str, digits: int = 4
) -> list[Section]:
    return [
        {
            "heading": f"{TITLES[metric]}, {split}",
            "table": spread_table(means, keys, "classifier", metric, digits),
            "labels": len(keys),
        }
        for metric in metrics
    ]


def spread_table(
    means: pd.DataFrame, keys: list[str], across: str, metric: str, digits: int = 4
) -> list[dict[str, str]]:
    return [
        {key.capitalize(): NAMES.get(value, value) for key, value in zip(keys, values, strict=True)}
        | {
            NAMES[column]: mean_and_sd(rows[rows[across] == column][metric], digits)
            for column in means[across].unique()
        }
        for values, rows in means.groupby(keys, sort=False)
    ]


def variants_figure(means: pd.DataFrame, keys: list[str]) -> Figure:
    groups = means.groupby(keys, sort=False)
    height = 1.1 + 0.3 * len(groups)
    figure, grid = new_figure(1, len(CLASSIFIERS), height=height, sharex=True, sharey=True)
    for (classifier, name), axes in zip(CLASSIFIERS.items(), grid, strict=True):
        for place, (_, rows) in enumerate(groups):
            values = rows[rows.classifier == classifier].average_precision
            axes.plot(values, np.full(len(values), place), "o", color=BLUE, alpha=0.4, markersize=4)
            axes.plot(values.mean(), place, "|", color=BLUE, markersize=13, markeredgewidth=2)
        axes.set(title=name, xlabel="Average precision")
    labels = [", ".join(NAMES.get(value, value) for value in values) for values, _ in groups]
    grid[0].set_yticks(range(len(groups)), labels)
    grid[0].set_ylim(len(groups) - 0.5, -0.5)
    return figure


def levels_figure(means: pd.DataFrame, metric: str, label: str) -> Figure:
    figure, grid = new_figure(1, len(CLASSIFIERS), sharey=True)
    for (classifier, name), axes in zip(CLASSIFIERS.items(), grid, strict=True):
        for features, rows in means[means.classifier.isin([classifier, "threshold"])].groupby(
            "features"
        ):
            curve = rows.groupby("level")[metric].agg(["mean", "std"]).fillna(0)
            style = {"color": FEATURE_COLOURS.get(features, GREEN), "label": NAMES[features]}
            places = [f"{level:g}" for level in curve.index]
            axes.errorbar(places, curve["mean"], curve["std"], marker="o", markersize=3, **style)
        axes.set(title=name, xlabel=label)
        axes.tick_params("x", labelsize=7.5)
    grid[0].set_ylabel(TITLES[metric])
    shared_legend(figure, grid[0])
    return figure


def reliability_figure(scores: pd.DataFrame) -> Figure:
    """Each dot is one bin of probabilities in one fold."""
    figure, grid = new_figure(1, len(CLASSIFIERS), sharey=True)
    for (classifier, name), axes in zip(CLASSIFIERS.items(), grid, strict=True):
        for variant, rows in scores[scores.classifier == classifier].groupby("variant", sort=False):
            rates = (np.concatenate(list(rows[c])) for c in ("predicted_rates", "observed_rates"))
            axes.plot(*rates, ".", alpha=0.4, label=variant)
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
        axes.set(title=name, xlabel="Predicted probability")
    grid[0].set_ylabel("Observed rate, by bin and fold")
    shared_legend(figure, grid[0])
    return figure
