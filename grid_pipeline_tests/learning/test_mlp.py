import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

from grid_pipeline.learning import mlp


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("rows", "penalty", "rate", "epochs"),
    [(2, 1e-4, 1e-3, 8), (201, 1e-4, 1e-3, 8), (450, 3.0, 3e-3, 8), (30, 1e-4, 1e-6, 200)],
)
def test_it_takes_scikit_learns_steps_and_stops_with_it(monkeypatch, rows, penalty, rate, epochs):
    """Over more epochs, rounding lets any two fits drift apart. The last case stalls at once."""
    monkeypatch.setattr(mlp, "MAX_EPOCHS", epochs)
    features = np.random.default_rng(rows).normal(size=(rows, 5)).astype(np.float32)
    labels = features[:, 0] > np.median(features[:, 0])
    model = mlp.fit_mlp(features, labels, 7, penalty=penalty, rate=rate)
    options = {"alpha": penalty, "learning_rate_init": rate, "max_iter": epochs}
    rival = MLPClassifier((64, 32), random_state=7, **options).fit(features, labels)
    assert rival.n_iter_ < 20
    np.testing.assert_allclose(model["weights0"], rival.coefs_[0], atol=rate / 5)
    np.testing.assert_allclose(
        mlp.mlp_scores(model, features), rival.predict_proba(features)[:, 1], atol=1e-4
    )
