import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.baselines.plain_tctss import plain_classifiers
from grid_pipeline.learning.classifiers import fit_classifiers, predict
from grid_pipeline.learning.evaluation import score_features, score_rule
from grid_pipeline.learning.forest import forest_votes
from grid_pipeline.learning.splits import Fold


def problem(count, limit, seed=0):
    random = np.random.default_rng(seed)
    features = (random.normal(size=(count, 1)) + random.normal(0, 0.2, (count, 6))).astype("f")
    excess = features.max(axis=1) - limit
    return 50 + 3 * features, excess > 0, excess


def test_with_few_rows_the_stored_models_are_scikit_learns():
    features, labels, excess = problem(250, 1.2)
    ours = predict(fit_classifiers(features, labels, excess), features)
    rivals = {"svm": SVC(), "logistic": LogisticRegression(tol=1e-8)}
    for name, rival in rivals.items():
        rival = make_pipeline(StandardScaler(), rival.set_params(class_weight="balanced"))
        margins = rival.fit(features.astype(float), labels).decision_function(features)
        np.testing.assert_allclose(ours[name], 1 / (1 + np.exp(-margins)), atol=2e-3)
    assert ((ours["forest"] > 0.5) == labels).mean() > 0.98
    assert ((ours["mlp"] > 0.5) == labels).mean() > 0.95


def test_leaving_out_easy_rows_keeps_the_scores_of_fitting_all():
    (features, labels, excess), (test, truth, _) = problem(8000, 2.2), problem(30_000, 2.2, seed=1)
    ours = predict(fit_classifiers(features, labels, excess), test)
    for name, scores in plain_classifiers(features, labels, test).items():
        assert roc_auc_score(truth, ours[name]) > roc_auc_score(truth, scores) - 0.002
        precision = average_precision_score(truth, scores)
        assert average_precision_score(truth, ours[name]) > precision - 0.02


def test_a_forests_votes_follow_trees_walked_by_hand():
    """A stump on feature 1, and a tree whose right side splits again on feature 0."""
    model = {
        "sizes": np.array([3, 5]),
        "children": np.array(
            [[1, 2], [-1, -1], [-1, -1], [1, 2], [-1, -1], [3, 4], *[[-1, -1]] * 2]
        ),
        "features": np.array([1, -2, -2, 1, -2, 0, -2, -2]),
        "thresholds": np.array([0.0, -2, -2, 5, -2, 1, -2, -2]),
        "votes": np.array([9.0, 0, 1, 9, 0, 9, 0.5, 1]),
    }
    rows = np.array([[0, 0], [0, 5], [1, 6], [2, 6]])
    assert forest_votes(model, rows).tolist() == [0, 0.5, 0.75, 1]


def test_a_model_is_plain_numbers_and_the_same_for_a_seed():
    first, second = (fit_classifiers(*problem(700, 1.5), seed=3) for _ in range(2))
    np.testing.assert_equal(first, second)
    assert all(array.dtype.kind in "fi" for array in first.values())


def test_two_rows_and_a_constant_feature_are_enough():
    features = np.array([[0.0, 7], [1, 7]])
    scores = predict(fit_classifiers(features, np.array([False, True]), features[:, 0]), features)
    assert all(values[1] > values[0] for values in scores.values())


@pytest.mark.parametrize(
    ("train", "test", "reason"),
    [
        ([0, 1], [2, 3], "no disturbance in the training part"),
        ([0, 3], [1, 2], "no disturbance in the test part"),
        ([0, 3], [4], "no normal window in the test part"),
    ],
)
def test_a_fold_with_one_class_has_a_reason_and_no_score(train, test, reason):
    labels, excess = np.arange(5) > 2, np.arange(5) - 2.5
    folds = [Fold("by_time", 0, np.array(train), np.array(test))]
    rows = pd.DataFrame(
        score_features(excess[:, None], folds, labels=labels, excess=excess, seed=0)
    )
    assert rows.reason.tolist() == [reason] * 4
    assert "roc_auc" not in rows
    assert ("roc_auc" in score_rule(labels, excess, folds)[0]) == ("training" in reason)
