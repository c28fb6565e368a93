"""Every classifier on every kind of feature and every split, beside the controls."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from grid_pipeline.arrays import Bools, Floats, Ints, State
from grid_pipeline.learning.classifiers import CLASSIFIERS, fit_classifiers, predict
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
    score = partial(score_features, labels=labels, excess=excess, seed=settings.seed)
    groups = {
        "raw": score(deviations, shuffled + timed, is_raw=True),
        "untrained": score(embed(untrained, deviations), shuffled + timed),
        "tctss": score(embeddings, shuffled),
        "rule": score_rule(labels, excess, shuffled + timed),
    }
    if by_time_encoder:
        groups["tctss"] += score(embed(by_time_encoder, deviations), timed)
    else:
        reason = "too few early windows to train an encoder"
        groups["tctss"] += [row for fold in timed for row in unscored(fold, labels, reason)]
    return [{"features": name} | row for name, rows in groups.items() for row in rows]


def score_features(
    features: Floats, folds: Iterable[Fold], *, labels: Bools, excess: Floats, **options: Any
) -> list[Row]:
    """A row for each fold and classifier. `options` are those of `fit_classifiers`."""

    def score(fold: Fold) -> list[Row]:
        training = features[fold.train], labels[fold.train], excess[fold.train]
        model = fit_classifiers(*training, **options)
        return scored(fold, labels, predict(model, features[fold.test]))

    return over_folds(score, folds, labels)


def over_folds(
    score: Callable[[Fold], list[Row]], folds: Iterable[Fold], labels: Bools
) -> list[Row]:
    """Score the folds side by side. One that lacks a class gets its reason and no scores."""

    def rows_of(fold: Fold) -> list[Row]:
        reason = lacking(labels[fold.train], "training") or lacking(labels[fold.test], "test")
        return unscored(fold, labels, reason) if reason else score(fold)

    folds = list(folds)
    # Warning filters are shared by all threads, so a thread's own can be undone by another's.
    quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with quiet:
        done = progress(
            in_threads(rows_of, folds, MAX_THREADS), "Classifiers", len(folds), unit="fold"
        )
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
