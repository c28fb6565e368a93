"""Early warning beside its rivals, each day scored by models that were fitted on other days."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.errors import Absent
from grid_pipeline.learning.early_warning.forecast import (
    HORIZONS_S,
    MIN_ALARM_PROBABILITY,
    MIN_MOMENTS,
    thinned,
)
from grid_pipeline.learning.early_warning.model import exceedance, fit_exceedance
from grid_pipeline.learning.early_warning.moments import CALM_S, EVERY_S, SIDES, Moments
from grid_pipeline.learning.early_warning.rivals import ar_forecast, level_rule
from grid_pipeline.learning.metrics import Ranking, calibration
from grid_pipeline.progress import progress
from grid_pipeline.settings.tctss import WarningSettings
from grid_pipeline.signals.spans import find_spans

DAY_S = 86_400
MAX_FOLDS = 7
RESAMPLES = 200
EMBEDDING_COMPONENTS = 8
PROBABILISTIC = ("model", "model_with_embeddings")

Embedder = Callable[[Floats], Floats]
Method = Callable[[Ints, Ints], Floats]
"""Fits on the first moments that it is given, and scores the second."""


def evaluate_warning(
    moments: Moments, settings: WarningSettings, embedder: Embedder | None = None
) -> list[dict[str, Any]]:
    """A row for each horizon and method. `embedder` maps minutes of deviations to embeddings."""
    folds = list(day_folds(moments.times_s))
    last_minute = moments.last_minute()
    added = {"model": np.empty((*moments.levels.shape, 0), np.float32)}
    if embedder:
        minutes_hz = last_minute * moments.unit_hz
        added["model_with_embeddings"] = embedding_components(minutes_hz, embedder)
    rows, sooner = [], dict.fromkeys(added, np.zeros(len(moments.rows)))
    for horizon_s in HORIZONS_S:
        extremes = moments.coming_extremes(horizon_s)
        features = moments.features(horizon_s, settings.market_period_s)
        methods: dict[str, Method] = {
            name: partial(model_scores, moments, extremes, (features, more))
            for name, more in added.items()
        }
        methods["level_rule"] = partial(level_rule, moments)
        methods["ar_forecast"] = partial(ar_forecast, last_minute, moments.limits, horizon_s)
        for name, method in methods.items():
            scores, thresholds = np.zeros((2, len(moments.rows)))
            for is_training, is_test in progress(folds, name, len(folds), unit="fold"):
                train = thinned(is_training & np.isfinite(extremes[0]))
                values = method(train, np.r_[train, np.flatnonzero(is_test)])
                fitted, scores[is_test] = np.split(values, [len(train)])
                thresholds[is_test] = np.quantile(fitted, 1 - settings.alarm_share)
            if name in added:
                scores = sooner[name] = np.maximum(scores, sooner[name])
                thresholds = np.maximum(thresholds, MIN_ALARM_PROBABILITY)
            rows.append(summarise(name, moments, horizon_s, extremes, scores, thresholds))
    return rows


def model_scores(
    moments: Moments, extremes: Floats, blocks: tuple[Floats, ...], train: Ints, rows: Ints
) -> Floats:
    def features(chosen: Ints) -> Floats:
        """Joined only for the moments in use, since a month of them is large."""
        return np.dstack([block[:, chosen] for block in blocks])

    levels, limits = moments.levels, moments.limits
    model = fit_exceedance(features(train), levels[:, train], extremes[:, train], limits)
    return exceedance(model, features(rows), levels[:, rows], limits)


def day_folds(times_s: Ints) -> Iterator[tuple[Bools, Bools]]:
    """Leave out one day at a time; from a longer series, one of seven runs of days."""
    days = np.unique(times_s // DAY_S)
    if len(days) < 2:
        raise Absent("Scoring early warning needs two days of 1 Hz data. Add more.")
    for run in np.array_split(days, min(len(days), MAX_FOLDS)):
        start_s, end_s = run[0] * DAY_S, (run[-1] + 1) * DAY_S
        is_training = (times_s < start_s - max(HORIZONS_S)) | (times_s >= end_s + CALM_S)
        if is_training.sum() < MIN_MOMENTS:
            raise Absent("Scoring early warning needs two days of 1 Hz data. Add more.")
        yield is_training, (start_s <= times_s) & (times_s < end_s)


def embedding_components(minutes_hz: Floats, embedder: Embedder) -> Floats:
    """The leading components of each side's embeddings. Like the encoder, they use no labels."""
    embeddings = np.concatenate([embedder(side * minutes_hz) for side in SIDES])
    components = PCA(EMBEDDING_COMPONENTS, svd_solver="covariance_eigh").fit_transform(embeddings)
    return components.reshape(len(SIDES), len(minutes_hz), -1)


def summarise(
    method: str,
    moments: Moments,
    horizon_s: int,
    extremes: Floats,
    scores: Floats,
    thresholds: Floats,
) -> dict[str, Any]:
    is_known = np.isfinite(extremes[0])
    labels = (extremes > moments.limits).any(axis=0)[is_known]
    times_s, is_alarm = moments.times_s[is_known], (scores > thresholds)[is_known]
    onsets_s = moments.start_s + find_spans(moments.is_outside, join_within=CALM_S)[0]
    row = {"method": method, "horizon_s": horizon_s, "moments": len(labels)}
    row |= alarm_scores(times_s, is_alarm, labels, onsets_s, horizon_s)
    if method in PROBABILISTIC:
        row |= calibration(labels, scores[is_known])
    if labels.all() or not labels.any():
        return row | {"reason": f"frequency {'always' if labels.any() else 'never'} left the band"}
    return row | ranking_scores(labels, scores[is_known], times_s // DAY_S)


def ranking_scores(labels: Bools, scores: Floats, days: Ints) -> dict[str, float]:
    """ROC-AUC and average precision, with 95% intervals from resampling whole days."""
    ranking = Ranking(labels, scores)
    distinct, day_of = np.unique(days, return_inverse=True)
    evenly = np.full(len(distinct), 1 / len(distinct))
    draws = np.random.default_rng(0).multinomial(len(distinct), evenly, RESAMPLES)
    resampled = [ranking.areas(times_drawn[day_of]) for times_drawn in draws]
    low, high = np.nanquantile(resampled, [0.025, 0.975], axis=0)
    figures = zip(("roc_auc", "average_precision"), ranking.areas(), low, high, strict=True)
    return {
        name + end: value
        for name, *values in figures
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }


def alarm_scores(
    times_s: Ints, is_alarm: Bools, labels: Bools, onsets_s: Ints, horizon_s: int
) -> dict[str, Any]:
    """An episode is warned of by any alarm within the horizon before it.

    Alarms up to a minute apart are one, and it is false if no excursion follows any part of it.
    """
    was_watched = np.searchsorted(times_s, onsets_s) > np.searchsorted(
        times_s, onsets_s - horizon_s
    )
    onsets_s, alarms_s = onsets_s[was_watched], times_s[is_alarm]
    leads_s = onsets_s - np.r_[alarms_s, np.inf][np.searchsorted(alarms_s, onsets_s - horizon_s)]
    leads_s = leads_s[leads_s > 0]
    alarm_of = np.cumsum(np.diff(alarms_s, prepend=-np.inf) > CALM_S)
    false_alarms = len(set(alarm_of) - set(alarm_of[labels[is_alarm]]))
    return {
        "episodes": len(onsets_s),
        "episodes_warned": len(leads_s),
        "median_lead_s": float(np.median(leads_s)) if len(leads_s) else None,
        "false_alarms_per_day": false_alarms / (len(times_s) * EVERY_S / DAY_S),
    }
