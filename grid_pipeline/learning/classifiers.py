"""The four classifiers, fitted on the rows that matter and stored as plain arrays.

Nearly all windows lie far inside the band and teach a classifier nothing new. Those nearest the
limit are all kept, and the rest are sampled and weighted to stand for the ones left out. Only
fitting imports scikit-learn, so that scoring a new day does not wait a second for it.
"""

import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from grid_pipeline.arrays import Bools, Floats, State, batches, named_under
from grid_pipeline.learning.forest import fit_forest, forest_votes
from grid_pipeline.learning.mlp import BATCH_ROWS, fit_mlp, mlp_scores

MLP_PRIOR = 1.5
"""Weight decay that fades as disturbances add up. Without it the odd one ranks as the calmest."""
MIN_HARD_ROWS = 300
MAX_RARE_ROWS = 6000
ROWS_AT_ONCE = 8192
KERNEL_VALUES_AT_ONCE = 200_000


class Sample(NamedTuple):
    """Standardised training rows. The weights also give the two classes equal totals."""

    features: Floats
    labels: Bools
    weights: Floats
    is_raw: bool


def fit_classifiers(
    features: Floats,
    labels: Bools,
    excess: Floats,
    *,
    seed: int = 0,
    is_raw: bool = False,
    names: Iterable[str] | None = None,
) -> State:
    """Fit the scaler and the named classifiers, by default all, on rows of both classes.

    `excess` orders the windows by how far they go towards or past a limit. It only guides which
    rows are kept: no classifier sees it. On raw windows, say `is_raw`: the MLP then goes without
    the weight decay that suits embeddings and would weaken it there.
    """
    mean, scale = mean_and_scale(features)
    ranks = ranks_in_class(labels, np.where(labels, excess, -excess))
    class_sizes = np.where(labels, labels.sum(), (~labels).sum())
    luck = np.random.default_rng(seed).random(len(labels))
    state = {"mean": mean, "scale": scale}
    for name in names or CLASSIFIERS:
        hard = max(
            MIN_HARD_ROWS, CLASSIFIERS[name].appetite * min(class_sizes.min(), MAX_RARE_ROWS)
        )
        chances = np.minimum((hard / ranks) ** 2 + hard / class_sizes, 1)
        kept = np.flatnonzero(luck < chances)
        weights = len(labels) / (2 * class_sizes[kept] * chances[kept])
        standardised = (features[kept].astype(np.float32) - mean) / scale
        sample = Sample(standardised, labels[kept], weights, is_raw)
        model = CLASSIFIERS[name].fit(sample, seed)
        state |= {f"{name}.{key}": array for key, array in model.items()}
    return state


def predict(state: State, features: Floats) -> dict[str, Floats]:
    """Each fitted classifier's scores, from 0 to 1. Above 0.5 it says disturbance."""
    standardised = (features.astype(np.float32, copy=False) - state["mean"]) / state["scale"]
    scores = {}
    for name, classifier in CLASSIFIERS.items():
        if model := named_under(state, f"{name}."):
            scores[name] = classifier.score(model, standardised)
    return scores


def mean_and_scale(features: Floats) -> tuple[Floats, Floats]:
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    squares = np.zeros(len(mean))
    for rows in batches(len(features), ROWS_AT_ONCE):
        centred = features[rows] - mean
        squares += np.einsum("ij,ij->j", centred, centred)
    scale = np.sqrt(squares / len(features)).astype(np.float32)
    return mean, np.where(scale > 0, scale, 1)


def ranks_in_class(labels: Bools, distances: Floats) -> Floats:
    """1 for the nearest row of each class, 2 for the next, and so on."""
    order = np.argsort(distances, kind="stable")
    ranks = np.empty(len(labels))
    ranks[order] = np.where(labels[order], np.cumsum(labels[order]), np.cumsum(~labels[order]))
    return ranks


def unconverged_fits_allowed() -> AbstractContextManager[object]:
    """A solver finds no step where the features say nothing.

    Threads share the warning filters, so enter this around them too.
    """
    from sklearn.exceptions import ConvergenceWarning

    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def fit_logistic(sample: Sample, seed: int) -> State:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(solver="newton-cholesky", tol=1e-6)
    with unconverged_fits_allowed():
        model.fit(sample.features.astype(float), sample.labels, sample.weights)
    return {"weights": model.coef_[0], "bias": model.intercept_}


def logistic_scores(model: State, features: Floats) -> Floats:
    return expit(features @ model["weights"].astype(np.float32) + model["bias"])


def fit_svm(sample: Sample, seed: int) -> State:
    from sklearn.svm import SVC

    model = SVC(gamma=1 / sample.features.shape[1])
    model.fit(sample.features, sample.labels, sample.weights)
    return {
        "vectors": model.support_vectors_.astype(np.float32),
        "weights": model.dual_coef_[0].astype(np.float32),
        "bias": model.intercept_,
    }


def svm_scores(model: State, features: Floats) -> Floats:
    """The RBF margin, squashed. Each block of squared distances is one matrix product."""
    vectors, gamma = model["vectors"], 1 / features.shape[1]
    right = gamma * np.c_[2 * vectors, -np.ones_like(vectors[:, 0]), -(vectors**2).sum(1)].T
    left = np.c_[features, (features**2).sum(1), np.ones_like(features[:, 0])]
    size = max(64, KERNEL_VALUES_AT_ONCE // len(vectors))
    margins = [np.exp(left[rows] @ right) @ model["weights"] for rows in batches(len(left), size)]
    return expit(np.concatenate(margins) + model["bias"])


def fit_unweighted_mlp(sample: Sample, seed: int) -> State:
    """The published MLP is not balanced, and easy rows add nothing to its loss."""
    if sample.is_raw:
        return fit_mlp(sample.features, sample.labels, seed)
    batch_rows = min(BATCH_ROWS, len(sample.labels))
    penalty = MLP_PRIOR * batch_rows / max(100, int(np.bincount(sample.labels).min()))
    return fit_mlp(sample.features, sample.labels, seed, penalty=penalty, rate=0.003)


class Classifier(NamedTuple):
    fit: Callable[[Sample, int], State]
    score: Callable[[State, Floats], Floats]
    appetite: float
    """Hard rows of each class that it is given, for each row of the rarer class."""


CLASSIFIERS = {
    "logistic": Classifier(fit_logistic, logistic_scores, appetite=8),
    "svm": Classifier(fit_svm, svm_scores, appetite=0.7),
    "mlp": Classifier(fit_unweighted_mlp, mlp_scores, appetite=0.3),
    "forest": Classifier(
        lambda sample, seed: fit_forest(*sample[:3], seed), forest_votes, appetite=0.2
    ),
}
