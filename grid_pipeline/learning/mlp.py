"""A small perceptron for two classes, fitted with Adam on the log loss.

For one seed it takes the same steps as scikit-learn's `MLPClassifier`. That takes five times as
long over a fold, and holds the GIL, so that folds cannot share the cores.
"""

import math
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import expit

from grid_pipeline.arrays import Bools, Floats, State
from grid_pipeline.compiled import compiled

HIDDEN_UNITS = (64, 32)
BATCH_ROWS, MAX_EPOCHS = 200, 200
LEAST_GAIN, PATIENCE = 1e-4, 10
"""Fitting stops once the loss has gained less than this for more than so many epochs."""
MEAN_DECAY, SQUARE_DECAY = 0.9, 0.999
LEAST_CHANCE = float(np.finfo(np.float32).eps)

Layers = tuple[Floats, ...]
"""For each layer, a row for each input and then one for the biases."""

vectorised = partial(compiled, fastmath=True)


def fit_mlp(
    features: Floats, labels: Bools, seed: int, *, penalty: float = 1e-4, rate: float = 1e-3
) -> State:
    """`penalty` weighs half the squared weights against each batch's summed loss."""
    random = np.random.RandomState(seed)
    widths = pairwise((features.shape[1], *HIDDEN_UNITS, 1))
    layers = tuple(_initial_layer(random, *shape) for shape in widths)
    means, squares = (tuple(map(np.zeros_like, layers)) for _ in range(2))
    order, batch_count = np.arange(len(labels)), math.ceil(len(labels) / BATCH_ROWS)
    least_loss, stalled = math.inf, 0
    for steps in np.arange(1, 1 + MAX_EPOCHS * batch_count).reshape(MAX_EPOCHS, -1):
        order = order[random.permutation(len(order))]
        rates = rate * np.sqrt(1 - SQUARE_DECAY**steps) / (1 - MEAN_DECAY**steps)
        rows = np.ascontiguousarray(features[order], np.float32)
        loss = _epoch(rows, labels[order], layers, means, squares, rates, penalty)
        stalled = stalled + 1 if loss > least_loss - LEAST_GAIN else 0
        least_loss = min(least_loss, loss)
        if stalled > PATIENCE:
            break
    weights = {f"weights{depth}": layer[:-1] for depth, layer in enumerate(layers)}
    return weights | {f"bias{depth}": layer[-1] for depth, layer in enumerate(layers)}


def mlp_scores(model: State, features: Floats) -> Floats:
    for depth in (0, 1):
        features = np.maximum(features @ model[f"weights{depth}"] + model[f"bias{depth}"], 0)
    return expit(features @ model["weights2"][:, 0] + model["bias2"].astype(float))


def _initial_layer(random: np.random.RandomState, inputs: int, units: int) -> Floats:
    bound = math.sqrt(6 / (inputs + units))  # Glorot's
    return random.uniform(-bound, bound, (inputs + 1, units)).astype(np.float32)


@vectorised
def _epoch(
    features: Floats,
    labels: Bools,
    layers: Layers,
    means: Layers,
    squares: Layers,
    rates: Floats,
    penalty: float,
) -> float:
    """Take a step on each batch. Returns the mean loss."""
    loss = 0.0
    for batch, rate in enumerate(rates):
        first, stop = batch * BATCH_ROWS, (batch + 1) * BATCH_ROWS
        inputs = [features[first:stop]]
        for depth, layer in enumerate(layers):
            inputs.append(_forward(inputs[-1], layer, depth < len(layers) - 1))
        errors = inputs.pop()
        loss += _to_errors(errors, labels[first:stop])
        for depth in range(len(layers) - 1, -1, -1):
            layer = layers[depth]
            gradient = _gradient(inputs[depth], errors)
            loss += _penalise(gradient, layer, np.float32(penalty))
            if depth:
                errors = _backward(errors, layer, inputs[depth])
            _adam(layer, gradient, means[depth], squares[depth], rate, len(errors))
    return loss / len(labels)


@vectorised
def _forward(inputs: Floats, layer: Floats, is_hidden: bool) -> Floats:
    outputs, biases = np.dot(inputs, layer[:-1]), layer[-1]
    for row in range(len(outputs)):
        for unit in range(len(biases)):
            value = outputs[row, unit] + biases[unit]
            outputs[row, unit] = max(value, np.float32(0)) if is_hidden else value
    return outputs


@compiled
def _to_errors(log_odds: Floats, labels: Bools) -> float:
    """Replace each by its chance less its label. Returns their summed loss."""
    loss = 0.0
    for row, label in enumerate(labels):
        chance = 1 / (1 + math.exp(-log_odds[row, 0]))
        loss -= math.log(max(chance if label else 1 - chance, LEAST_CHANCE))
        log_odds[row, 0] = np.float32(chance) - label
    return loss


@vectorised
def _gradient(inputs: Floats, errors: Floats) -> Floats:
    gradient = np.zeros((inputs.shape[1] + 1, errors.shape[1]), np.float32)
    np.dot(inputs.T, errors, gradient[:-1])
    for row in range(len(errors)):
        for unit in range(errors.shape[1]):
            gradient[-1, unit] += errors[row, unit]
    return gradient


@vectorised
def _penalise(gradient: Floats, layer: Floats, penalty: float) -> float:
    """Add the penalty's gradient, which spares the biases. Returns the penalty."""
    slopes, weights = gradient.ravel(), layer[:-1].ravel()
    for index in range(len(weights)):
        slopes[index] += penalty * weights[index]
    return penalty * np.dot(weights, weights) / 2


@vectorised
def _backward(errors: Floats, layer: Floats, inputs: Floats) -> Floats:
    earlier = np.dot(errors, layer[:-1].T)
    for row in range(len(inputs)):
        for unit in range(inputs.shape[1]):
            earlier[row, unit] *= np.float32(inputs[row, unit] > 0)
    return earlier


@vectorised
def _adam(
    layer: Floats, gradient: Floats, mean: Floats, square: Floats, rate: float, rows: int
) -> None:
    """One step down a gradient that is summed over so many rows."""
    for source in range(len(layer)):
        for unit in range(layer.shape[1]):
            at = source, unit
            slope = gradient[at] / np.float32(rows)
            mean[at] += np.float32(1 - MEAN_DECAY) * (slope - mean[at])
            square[at] += np.float32(1 - SQUARE_DECAY) * (slope * slope - square[at])
            layer[at] -= np.float32(rate) * mean[at] / (np.sqrt(square[at]) + np.float32(1e-8))
