"""Scores of a binary classifier, with curves on fixed grids so that folds can be averaged."""

from typing import Any

import numpy as np

from grid_pipeline.arrays import Bools, Floats

FALSE_POSITIVE_RATES = np.r_[0, np.geomspace(1e-4, 1, 81)]
"""Where ROC curves are sampled: good classifiers differ only near zero."""
RECALLS = np.linspace(0, 1, 101)


class Ranking:
    """Rows sorted by score once, so that they can be scored under many weightings."""

    def __init__(self, labels: Bools, scores: Floats) -> None:
        self.order = np.argsort(-scores)
        self.labels = labels[self.order]
        ranked = scores[self.order]
        self.last_of_tie = np.flatnonzero(np.r_[ranked[1:] != ranked[:-1], True])

    def counts(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """True and false positives at each distinct threshold, from the highest down."""
        ranked = np.ones(len(self.order)) if weights is None else weights[self.order]
        hits = np.cumsum(ranked * self.labels)[self.last_of_tie]
        return hits, np.cumsum(ranked)[self.last_of_tie] - hits

    def areas(self, weights: Floats | None = None) -> tuple[float, float]:
        """ROC-AUC and average precision; NaN where a class is absent."""
        hits, false_alarms = self.counts(weights)
        if not (hits[-1] and false_alarms[-1]):
            return np.nan, np.nan
        roc_auc = np.trapezoid(np.r_[0, hits], np.r_[0, false_alarms]) / false_alarms[-1]
        precisions = hits / np.maximum(hits + false_alarms, 1e-12)
        return roc_auc / hits[-1], np.diff(hits, prepend=0) @ precisions / hits[-1]


def binary_scores(labels: Bools, scores: Floats, threshold: float = 0.5) -> dict[str, Any]:
    """Every reported figure for labels of both classes. A score above the threshold is a flag."""
    ranking = Ranking(labels, scores)
    roc_auc, average_precision = ranking.areas()
    hits, false_alarms = ranking.counts()
    positives, negatives = int(hits[-1]), int(false_alarms[-1])
    is_flagged = scores > threshold
    true_positives, flags = int((is_flagged & labels).sum()), int(is_flagged.sum())
    true_negatives = negatives - (flags - true_positives)
    first_reaching = np.searchsorted(hits / positives, RECALLS - 1e-12)
    return {
        "roc_auc": roc_auc,
        "average_precision": average_precision,
        "accuracy": (true_positives + true_negatives) / len(labels),
        "precision": true_positives / flags if flags else None,
        "recall": true_positives / positives,
        "f1": 2 * true_positives / (flags + positives),
        "true_positives": true_positives,
        "false_positives": flags - true_positives,
        "false_negatives": positives - true_positives,
        "true_negatives": true_negatives,
        "roc_curve": np.interp(
            FALSE_POSITIVE_RATES, np.r_[0, false_alarms / negatives], np.r_[0, hits / positives]
        ),
        "precision_curve": (hits / (hits + false_alarms))[first_reaching],
    }


def calibration(labels: Bools, probabilities: Floats) -> dict[str, Any]:
    """Brier score, and predicted against observed rates in bins that resolve rare events."""
    bins = np.digitize(probabilities, [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9])
    counts = np.bincount(bins)
    used = counts > 0
    predicted = np.bincount(bins, probabilities)[used] / counts[used]
    observed = np.bincount(bins, labels)[used] / counts[used]
    return {
        "brier": float(np.mean((probabilities - labels) ** 2)),
        "calibration_error": float(np.average(abs(predicted - observed), weights=counts[used])),
        "predicted_rates": predicted,
        "observed_rates": observed,
    }
