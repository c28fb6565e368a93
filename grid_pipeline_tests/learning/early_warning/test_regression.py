import numpy as np
import pytest
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge

from grid_pipeline.learning.early_warning.regression import gamma, logistic, ridge


@pytest.mark.parametrize(("count", "seed"), [(300, 0), (20_000, 1), (20_000, 2)])
def test_the_fits_are_scikit_learns(count, seed):
    random = np.random.default_rng(seed)
    inputs = (random.normal(size=(5, count)) + random.normal(size=count)).astype("f")
    signal, weights = random.normal(0, 0.5, 5) @ inputs, random.choice([1.0, 10], count)
    sizes, labels = random.gamma(2, np.exp(signal)), 3 * signal + random.logistic(size=count) > 5
    exact = {"solver": "newton-cholesky", "tol": 1e-10}
    rows = inputs.T.astype(float)
    for ours, theirs in (
        (ridge(inputs, sizes, weights, 10), Ridge(10).fit(rows, sizes, weights)),
        (gamma(inputs, sizes, 0.01 * count), GammaRegressor(alpha=0.01, **exact).fit(rows, sizes)),
        (
            logistic(inputs, labels, weights, 1),
            LogisticRegression(**exact).fit(rows, labels, weights),
        ),
    ):
        assert ours == pytest.approx(np.append(theirs.coef_, theirs.intercept_), rel=0.02, abs=0.01)


def test_a_lone_positive_that_the_first_steps_never_see_is_still_found():
    inputs = np.linspace(0, 1, 20_000, dtype="f")[None]
    labels = np.arange(20_000) == 19_999
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-9).fit(50.0 * inputs.T, labels)
    ours = logistic(50 * inputs, labels, np.ones(20_000), 1)
    assert ours == pytest.approx(np.append(theirs.coef_, theirs.intercept_), rel=0.2)
