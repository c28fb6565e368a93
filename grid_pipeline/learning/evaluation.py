"""Every classifier on every kind of feature and every split, beside the controls."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints, State
from grid_pipeline.learning.classifiers import (
    CLASSIFIERS,
    fit_classifiers,
    predict,
    unconverged_fits_allowed,
)
from grid_pipeline.learning.metrics import binary_scores
from grid_pipeline.learning.splits import Fold, by_time, holdout, stratified_cv
from grid_pipeline.learning.tctss.encoder import embed
from grid_pipeline.parallel import in_threads
from grid_pipeline.progress import progress
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import SplitSettings

MAX_THREADS = 4
ON_LIMIT_HZ = 1e-6
"""A sample on a limit is inside the band, whatever float32 has made of it."""

Row = dict[str, Any]


@dataclass(frozen=True)
class Windows:
    """Complete windows of a 1 Hz series, as deviations from nominal, with their labels."""

    deviations_hz: Floats
    labels: Bools
    starts_s: Ints

    def excess_hz(self, band: BandSettings) -> Floats:
        """How far each window goes past the band; negative inside it."""
        above = self.deviations_hz.max(axis=1) - (band.high_hz - band.nominal_hz)
        below = (band.low_hz - band.nominal_hz) - self.deviations_hz.min(axis=1)
        return np.maximum(above, below)

    def time_folds(self, settings: SplitSettings) -> list[Fold]:
        return by_time(self.starts_s, self.deviations_hz.shape[1], settings)


def evaluate_classifiers(
    windows: Windows,
    band: BandSettings,
    settings: SplitSettings,
    *,
    embeddings: Floats,
    untrained: State,
    by_time_encoder: State | None,
) -> list[Row]:
    """A row for each kind of feature, classifier and fold.

    `by_time_encoder` was trained on the first by-time fold's training part, if that was possible.
    """
    deviations, labels, excess = windows.deviations_hz, windows.labels, windows.excess_hz(band)
    shuffled = holdout(labels, settings) + stratified_cv(labels, settings)
    timed = windows.time_folds(settings)
    untrained_embeddings = embed(untrained, deviations)
    tasks = [
        *(("raw", deviations, fold) for fold in shuffled + timed),
        *(("untrained", untrained_embeddings, fold) for fold in shuffled + timed),
        *(("tctss", embeddings, fold) for fold in shuffled),
    ]
    if by_time_encoder:
        early_embeddings = embed(by_time_encoder, deviations)
        tasks += [("tctss", early_embeddings, fold) for fold in timed]

    def rows_of(task: tuple[str, Floats, Fold]) -> list[Row]:
        name, features, fold = task
        options = {"seed": settings.seed, "is_raw": name == "raw"}
        score = partial(_fit_and_score, features, labels, excess, options)
        return tagged(_if_both_classes(score, labels, fold), features=name)

    rows = _side_by_side(rows_of, tasks)
    if not by_time_encoder:
        for fold in timed:
            reason = "too few early windows to train an encoder"
            rows += tagged(unscored(fold, labels, reason), features="tctss")
    return rows + tagged(score_rule(labels, excess, shuffled + timed), features="rule")


def tagged(rows: list[Row], **tags: object) -> list[Row]:
    return [row | tags for row in rows]


def score_features(
    features: Floats, folds: Iterable[Fold], *, labels: Bools, excess: Floats, **options: Any
) -> list[Row]:
    """A row for each fold and classifier. `options` are those of `fit_classifiers`."""
    return over_folds(partial(_fit_and_score, features, labels, excess, options), folds, labels)


def over_folds(
    score: Callable[[Fold], list[Row]], folds: Iterable[Fold], labels: Bools
) -> list[Row]:
    """Score the folds side by side. One that lacks a class gets its reason and no scores."""
    return _side_by_side(partial(_if_both_classes, score, labels), list(folds))


def _fit_and_score(
    features: Floats, labels: Bools, excess: Floats, options: dict[str, Any], fold: Fold
) -> list[Row]:
    model = fit_classifiers(features[fold.train], labels[fold.train], excess[fold.train], **options)
    return scored(fold, labels, predict(model, features[fold.test]))


def _if_both_classes(score: Callable[[Fold], list[Row]], labels: Bools, fold: Fold) -> list[Row]:
    reason = lacking(labels[fold.train], "training") or lacking(labels[fold.test], "test")
    return unscored(fold, labels, reason) if reason else score(fold)


def _side_by_side(rows_of: Callable[[Any], list[Row]], tasks: list[Any]) -> list[Row]:
    done = progress(in_threads(rows_of, tasks, MAX_THREADS), "Classifiers", len(tasks), unit="fold")
    with unconverged_fits_allowed():
        return [row for rows in done for row in rows]


def score_rule(labels: Bools, excess: Floats, folds: Iterable[Fold]) -> list[Row]:
    """The control that needs no learning: the label is defined by the window's own extreme."""
    rows = []
    for fold in folds:
        reason = lacking(labels[fold.test], "test")
        scores = {} if reason else binary_scores(labels[fold.test], excess[fold.test], ON_LIMIT_HZ)
        rows.append(describe(fold, labels, "threshold") | {"reason": reason} | scores)
    return rows


def scored(fold: Fold, labels: Bools, scores: dict[str, Floats]) -> list[Row]:
    return [
        describe(fold, labels, name) | binary_scores(labels[fold.test], values)
        for name, values in scores.items()
    ]


def unscored(fold: Fold, labels: Bools, reason: str) -> list[Row]:
    return [describe(fold, labels, name) | {"reason": reason} for name in CLASSIFIERS]


def describe(fold: Fold, labels: Bools, classifier: str) -> Row:
    return {
        "classifier": classifier,
        "split": fold.split,
        "fold": fold.number,
        "training_windows": len(fold.train),
        "test_windows": len(fold.test),
        "test_disturbances": int(labels[fold.test].sum()),
    }


def lacking(labels: Bools, part: str) -> str | None:
    if not labels.any():
        return f"no disturbance in the {part} part"
    return f"no normal window in the {part} part" if labels.all() else None
