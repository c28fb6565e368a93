"""Scores of a binary classifier, with curves on fixed grids so that folds can be averaged."""

from typing import Any

import numpy as np

from grid_pipeline.arrays import Bools, Floats

FALSE_POSITIVE_RATES = np.r_[0, np.geomspace(1e-4, 1, 81)]
"""Where ROC curves are sampled: good classifiers differ only near zero."""
RECALLS = np.linspace(0, 1, 101)


def binary_scores(labels: Bools, scores: Floats, threshold: float = 0.5) -> dict[str, Any]:
    """Every reported figure for labels of both classes. A score above the threshold is a flag."""
    from sklearn.metrics import auc, roc_curve

    # Each of scikit-learn's metrics checks and sorts the rows anew, so the rest follow from one.
    false_positive_rates, recalls, _ = roc_curve(labels, scores, drop_intermediate=False)
    is_flagged, positives, negatives = scores > threshold, int(labels.sum()), int((~labels).sum())
    hits, false_alarms = recalls[1:] * positives, false_positive_rates[1:] * negatives
    precisions = hits / (hits + false_alarms)
    true_positives, flags = int((is_flagged & labels).sum()), int(is_flagged.sum())
    true_negatives = negatives - (flags - true_positives)
    return {
        "roc_auc": auc(false_positive_rates, recalls),
        "average_precision": np.diff(recalls) @ precisions,
        "accuracy": (true_positives + true_negatives) / len(labels),
        "precision": true_positives / flags if flags else None,
        "recall": true_positives / positives,
        "f1": 2 * true_positives / (flags + positives),
        "true_positives": true_positives,
        "false_positives": flags - true_positives,
        "false_negatives": positives - true_positives,
        "true_negatives": true_negatives,
        "roc_curve": np.interp(FALSE_POSITIVE_RATES, false_positive_rates, recalls),
        "precision_curve": precisions[np.searchsorted(recalls[1:], RECALLS - 1e-12)],
    }


def calibration(
    labels: Bools, probabilities: Floats, weights: Floats | None = None
) -> dict[str, Any]:
    """Brier score, and predicted against observed rates in bins that resolve rare events.

    scikit-learn's `calibration_curve` has only even or quantile bins, and no weights.
    """
    if weights is None:
        weights = np.ones(len(labels))
    bins = np.digitize(probabilities, [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9])
    counts = np.bincount(bins, weights)
    used = counts > 0
    predicted = np.bincount(bins, weights * probabilities)[used] / counts[used]
    observed = np.bincount(bins, weights * labels)[used] / counts[used]
    return {
        "brier": float(np.average((probabilities - labels) ** 2, weights=weights)),
        "calibration_error": float(np.average(abs(predicted - observed), weights=counts[used])),
        "predicted_rates": predicted,
        "observed_rates": observed,
    }
