import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from grid_pipeline.learning.early_warning.scores import ranking_scores
from grid_pipeline.learning.metrics import binary_scores, calibration

ROWS = st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 3)), max_size=60).map(
    lambda rows: [
        np.array(column) for column in zip((True, 1, 1), (False, 2, 1), *rows, strict=True)
    ]
)


@given(ROWS)
def test_scores_with_ties_equal_scikit_learns(rows):
    labels, scores = rows[0], rows[1] / 5
    ours, flags = binary_scores(labels, scores), scores > 0.5
    assert ours["roc_auc"] == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert ours["average_precision"] == pytest.approx(
        metrics.average_precision_score(labels, scores)
    )
    assert ours["f1"] == pytest.approx(metrics.f1_score(labels, flags))
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(labels, flags))
    counts = ("true_negatives", "false_positives", "false_negatives", "true_positives")
    assert [ours[name] for name in counts] == list(metrics.confusion_matrix(labels, flags).flat)


@given(ROWS)
def test_a_weight_counts_as_that_many_rows(rows):
    labels, scores, weights = rows
    repeated = labels.repeat(weights), scores.repeat(weights)
    expected = metrics.roc_auc_score(*repeated), metrics.average_precision_score(*repeated)
    ours = ranking_scores(labels, scores, np.zeros(len(labels), int), weights)
    assert (ours["roc_auc"], ours["average_precision"]) == pytest.approx(expected)


def test_intervals_span_the_days_that_can_be_drawn():
    """One day is ranked rightly and one wrongly, so a draw of either alone gives 1 or 0."""
    labels, scores = np.array([True, False, True, False]), np.array([4, 3, 1, 2])
    ours = ranking_scores(labels, scores, np.array([7, 7, 9, 9]), np.ones(4))
    assert [ours[f"roc_auc{end}"] for end in ("_low", "", "_high")] == [0, 0.5, 1]


def test_curves_follow_a_ranking_worked_by_hand():
    ours = binary_scores(np.array([True, False, True, False]), np.array([0.4, 0.3, 0.2, 0.1]))
    assert ours["precision_curve"][[0, 50, 51, 100]] == pytest.approx([1, 1, 2 / 3, 2 / 3])
    assert ours["roc_curve"][[0, 1, -1]].tolist() == [0.5, 0.5, 1]
    assert ours["precision"] is None


def test_calibration_error_is_the_gap_between_promised_and_seen():
    ours = calibration(np.arange(10) < 2, np.full(10, 0.5))
    assert (ours["calibration_error"], ours["brier"]) == pytest.approx((0.3, 0.25))
    weighted = calibration(np.array([True, False]), np.full(2, 0.5), np.array([2.0, 8]))
    assert weighted["calibration_error"] == pytest.approx(0.3)
