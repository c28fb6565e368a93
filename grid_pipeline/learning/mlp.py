"""A perceptron with hidden layers of 64 and 32, trained by Adam on the log loss.

It has the form and penalty of scikit-learn's MLPClassifier, whose checks at every step take twice
as long as the arithmetic, and keep other threads waiting.
"""

from itertools import pairwise

import numpy as np
from scipy.special import expit

from grid_pipeline.arrays import Bools, Floats, State

HIDDEN = (64, 32)
BATCH = 200
FEWEST_STEPS = 200
LEARNING_RATE = 0.01
"""At the first step. It falls evenly to nothing."""


def fit_mlp(features: Floats, labels: Bools, *, epochs: int, decay: float, seed: int) -> State:
    """The loss is the mean over rows, and `decay` times half the weights' sum of squares."""
    random, sizes = np.random.default_rng(seed), (features.shape[1], *HIDDEN, 1)
    # One vector holds all the layers, so that Adam takes a few calls. A layer's last row is bias.
    shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
    vector, gradient, mean, square = np.zeros((4, sum(map(np.prod, shapes))), np.float32)
    layers, gradients = _as_layers(vector, shapes), _as_layers(gradient, shapes)
    for layer in layers:
        layer[:] = np.sqrt(6 / sum(layer.shape)) * random.uniform(-1, 1, layer.shape)
    size = min(BATCH, len(labels))
    epochs = max(epochs, FEWEST_STEPS * size // len(labels))
    order = np.concatenate([random.permutation(len(labels)) for _ in range(epochs)])
    steps = len(order) // size
    for step, rows in enumerate(order[: steps * size].reshape(steps, size), 1):
        *inputs, log_odds = _forward(layers, features[rows])
        errors = (expit(log_odds) - labels[rows, None]) / size
        for depth in reversed(range(len(layers))):
            weights = layers[depth][:-1]
            gradients[depth][:-1] = inputs[depth].T @ errors + decay * weights
            gradients[depth][-1] = errors.sum(axis=0)
            if depth:
                errors = errors.dot(weights.T) * (inputs[depth] > 0)
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient * gradient - square)
        rate = LEARNING_RATE * (1 - step / steps) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        vector -= rate * mean / (np.sqrt(square) + 1e-8)
    weights_of = {f"weights{depth}": layer[:-1] for depth, layer in enumerate(layers)}
    return weights_of | {f"bias{depth}": layer[-1] for depth, layer in enumerate(layers)}


def mlp_scores(model: State, features: Floats) -> Floats:
    layers = [np.vstack([model[f"weights{d}"], model[f"bias{d}"]]) for d in range(len(HIDDEN) + 1)]
    return expit(_forward(layers, features)[-1][:, 0].astype(float))


def _forward(layers: list[Floats], features: Floats) -> list[Floats]:
    """Each layer's input, and then the log odds."""
    values = [features]
    for layer in layers[:-1]:
        values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
    return [*values, values[-1] @ layers[-1][:-1] + layers[-1][-1]]


def _as_layers(vector: Floats, shapes: list[tuple[int, int]]) -> list[Floats]:
    pieces = np.split(vector, np.cumsum(np.prod(shapes, axis=1))[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]
