"""The figures of one method of early warning: its ranking, its probabilities and its alarms."""

from typing import Any

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints, batches
from grid_pipeline.learning.early_warning.moments import CALM_S, DAY_S, EVERY_S

RESAMPLES = 200


def ranking_scores(labels: Bools, scores: Floats, days: Ints, weights: Floats) -> dict[str, float]:
    """ROC-AUC and average precision, with 95% intervals from resampling whole days.

    scikit-learn would sort the moments again for every draw, which takes minutes on a month. Here
    each day's moments are counted once, between and at the scores of the positive ones.
    """
    thresholds = np.unique(-scores[labels])
    above = np.searchsorted(thresholds, -scores)
    bins = 2 * above + (thresholds.take(above, mode="clip") == -scores)
    distinct, day_of = np.unique(days, return_inverse=True)
    counts = np.zeros((len(distinct), 2, 2 * len(thresholds) + 1))
    np.add.at(counts, (day_of, labels.astype(int), bins), weights)
    evenly = np.full(len(distinct), 1 / len(distinct))
    draws = np.random.default_rng(0).multinomial(len(distinct), evenly, RESAMPLES)
    resampled = [
        _areas(*drawn)
        for some in batches(RESAMPLES, 10)
        for drawn in np.tensordot(draws[some], counts, 1)
    ]
    low, high = np.nanquantile(resampled, [0.025, 0.975], axis=0)
    names, areas = ("roc_auc", "average_precision"), _areas(*counts.sum(axis=0))
    return {
        name + end: value
        for name, *values in zip(names, areas, low, high, strict=True)
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }


def _areas(negatives: Floats, positives: Floats) -> tuple[float, float]:
    """From the counts in each bin of scores, the highest first. NaN where a class is absent."""
    hits, false_alarms = np.cumsum(positives), np.cumsum(negatives)
    if not (hits[-1] and false_alarms[-1]):
        return np.nan, np.nan
    roc_auc = negatives @ (hits - positives / 2) / (hits[-1] * false_alarms[-1])
    precisions = hits / np.maximum(hits + false_alarms, 1e-12)
    return roc_auc, positives @ precisions / hits[-1]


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
