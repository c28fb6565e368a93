"""Early warning beside its rivals, each day scored by models that were fitted on other days."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA

from grid_pipeline.arrays import Bools, Floats, Ints, batches
from grid_pipeline.errors import Absent
from grid_pipeline.learning.early_warning.forecast import (
    HORIZONS_S,
    MAX_TRAINING_MOMENTS,
    MIN_ALARM_PROBABILITY,
    MIN_MOMENTS,
    MOMENTS_AT_ONCE,
    thinned,
)
from grid_pipeline.learning.early_warning.model import exceedance, fit_exceedance
from grid_pipeline.learning.early_warning.moments import CALM_S, DAY_S, SIDES, Moments
from grid_pipeline.learning.early_warning.rivals import Scorer, ar_forecast, level_rule
from grid_pipeline.learning.early_warning.scores import alarm_scores, ranking_scores
from grid_pipeline.learning.metrics import calibration
from grid_pipeline.learning.splits import spread_evenly
from grid_pipeline.parallel import in_threads
from grid_pipeline.progress import progress
from grid_pipeline.settings.tctss import WarningSettings
from grid_pipeline.signals.spans import find_spans

MAX_FOLDS = 7
EMBEDDING_COMPONENTS = 8
EMBEDDED_FOR_EACH_ALARM = 4
"""So many of the model's riskiest moments are embedded that any which could alarm is among them."""

Embedder = Callable[[Floats], Floats]
Method = Callable[[Ints], Scorer]
"""Fits on the moments that it is given."""


class HeldOut(NamedTuple):
    """Each moment's score and alarm threshold, from the fold that left its day out."""

    scores: Floats
    thresholds: Floats


class Coverage(NamedTuple):
    """The moments that a method may train on, and how many each stands for in its figures."""

    is_trainable: Bools
    weights: Floats


def evaluate_warning(
    moments: Moments, settings: WarningSettings, embedder: Embedder | None = None
) -> list[dict[str, Any]]:
    """A row for each horizon and method. `embedder` maps minutes of deviations to embeddings."""
    folds = list(day_folds(moments.times_s))
    horizons = [Horizon(moments, settings, seconds, folds) for seconds in HORIZONS_S]
    whole = Coverage(np.ones(len(moments.rows), bool), np.ones(len(moments.rows)))
    models = {"model": (whole, _probabilities(horizons, whole, None))}
    if embedder:
        embedded = _embedded(horizons, models["model"][1])
        components = _embedding_components(moments, embedded, embedder)
        models["model_with_embeddings"] = embedded, _probabilities(horizons, embedded, components)

    def rows_of(place: int) -> list[dict[str, Any]]:
        horizon = horizons[place]
        rows = [
            horizon.row(name, coverage, found[place], is_probability=True)
            for name, (coverage, found) in models.items()
        ]
        for rival in (level_rule, ar_forecast):
            found = horizon.held_out(partial(rival, moments, horizon.seconds), whole)
            rows.append(horizon.row(rival.__name__, whole, found, is_probability=False))
        return rows

    return [row for rows in in_threads(rows_of, range(len(horizons))) for row in rows]


@dataclass
class Horizon:
    """What followed each moment within so many seconds, and how well a method foresaw it."""

    moments: Moments
    settings: WarningSettings
    seconds: int
    folds: list[tuple[Bools, Bools]]

    def __post_init__(self) -> None:
        self.extremes = self.moments.coming_extremes(self.seconds)
        self.is_known = np.isfinite(self.extremes[0])
        self.labels = (self.extremes > self.moments.limits).any(axis=0)
        starts, _ = find_spans(self.moments.is_outside, join_within=CALM_S)
        self.onsets_s = self.moments.start_s + starts

    def fit_model(self, components: Floats | None, train: Ints) -> Scorer:
        """The model, perhaps with further features as (side, feature, moment)."""
        levels, limits = self.moments.levels, self.moments.limits

        def features(rows: Ints) -> Floats:
            own = self.moments.features(self.seconds, self.settings.market_period_s, rows)
            return own if components is None else np.hstack([own, components.take(rows, axis=2)])

        model = fit_exceedance(features(train), levels[:, train], self.extremes[:, train], limits)
        return lambda rows: exceedance(model, features(rows), levels[:, rows], limits)

    def held_out(self, method: Method, coverage: Coverage) -> HeldOut:
        found = HeldOut(*np.zeros((2, len(self.labels))))

        def score(fold: tuple[Bools, Bools]) -> None:
            is_training, is_test = fold
            train = thinned(is_training & self.is_known & coverage.is_trainable)
            test = np.flatnonzero(is_test & (coverage.weights > 0))
            scorer, rows = method(train), np.r_[train, test]
            values = np.concatenate([scorer(rows[i]) for i in batches(len(rows), MOMENTS_AT_ONCE)])
            fitted, found.scores[test] = np.split(values, [len(train)])
            found.thresholds[is_test] = np.quantile(fitted, 1 - self.settings.alarm_share)

        list(progress(in_threads(score, self.folds), "Early warning", len(self.folds), unit="fold"))
        return found

    def row(
        self, method: str, coverage: Coverage, found: HeldOut, *, is_probability: bool
    ) -> dict[str, Any]:
        known, times_s = self.is_known, self.moments.times_s
        row = {"method": method, "horizon_s": self.seconds, "moments": int(known.sum())}
        is_alarm = found.scores > found.thresholds
        row |= alarm_scores(
            times_s[known], is_alarm[known], self.labels[known], self.onsets_s, self.seconds
        )
        used = known & (coverage.weights > 0)
        labels, scores, weights = self.labels[used], found.scores[used], coverage.weights[used]
        if is_probability:
            row |= calibration(labels, scores, weights)
        if not labels.any():
            return row | {"reason": "frequency never left the band"}
        if labels.all():
            return row | {"reason": "frequency always left the band"}
        return row | ranking_scores(labels, scores, times_s[used] // DAY_S, weights)


def _probabilities(
    horizons: list[Horizon], coverage: Coverage, components: Floats | None
) -> list[HeldOut]:
    """As `warn` gives them: never below those of a shorter horizon."""
    found = [each.held_out(partial(each.fit_model, components), coverage) for each in horizons]
    rising = np.maximum.accumulate([each.scores for each in found])
    return [
        HeldOut(scores, np.maximum(each.thresholds, MIN_ALARM_PROBABILITY))
        for scores, each in zip(rising, found, strict=True)
    ]


def _embedded(horizons: list[Horizon], plain: list[HeldOut]) -> Coverage:
    """The moments to embed, since all those of a month would take longer than the training.

    Those before an excursion, and the riskiest, stand for themselves. An even sample is trained
    on, and stands for the calm rest.
    """
    folds, share = len(horizons[0].folds), horizons[0].settings.alarm_share
    risky_share = min(1, EMBEDDED_FOR_EACH_ALARM * share)
    are_risky = [each.scores >= np.quantile(each.scores, 1 - risky_share) for each in plain]
    is_calm = ~np.any([*are_risky, *(horizon.labels for horizon in horizons)], axis=0)
    is_sampled = spread_evenly(len(is_calm), MAX_TRAINING_MOMENTS * folds // (folds - 1))
    calm_weight = is_calm.sum() / max(1, int(is_sampled[is_calm].sum()))
    return Coverage(is_sampled, np.where(is_calm, calm_weight * is_sampled, 1))


def _embedding_components(moments: Moments, coverage: Coverage, embedder: Embedder) -> Floats:
    """The leading components of each side's embeddings. Like the encoder, they use no labels."""
    rows = np.flatnonzero(coverage.weights)
    minutes_hz = moments.last_minute(rows) * moments.unit_hz
    sides = [embedder(side * minutes_hz) for side in SIDES]
    analysis = PCA(EMBEDDING_COMPONENTS, svd_solver="covariance_eigh")
    analysis.fit(np.concatenate([side[coverage.is_trainable[rows]] for side in sides]))
    components = np.zeros((len(SIDES), EMBEDDING_COMPONENTS, len(moments.rows)), np.float32)
    components[:, :, rows] = [analysis.transform(side).T for side in sides]
    return components


def day_folds(times_s: Ints) -> Iterator[tuple[Bools, Bools]]:
    """Leave out one day at a time; from a longer series, one of seven spans of days."""
    days = np.unique(times_s // DAY_S)
    if len(days) < 2:
        raise Absent("Scoring early warning needs two days of 1 Hz data. Add more.")
    for span in np.array_split(days, min(len(days), MAX_FOLDS)):
        start_s, end_s = span[0] * DAY_S, (span[-1] + 1) * DAY_S
        is_training = (times_s < start_s - max(HORIZONS_S)) | (times_s >= end_s + CALM_S)
        if is_training.sum() < MIN_MOMENTS:
            raise Absent("Scoring early warning needs two days of 1 Hz data. Add more.")
        yield is_training, (start_s <= times_s) & (times_s < end_s)
