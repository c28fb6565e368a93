"""The encoder's passes on the CPU, and embeddings. They need no torch, whose import takes seconds.

The results are those of the layers in `network.py`, whose names the weights have.
"""

from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats, State, batches, named_under
from grid_pipeline.learning.batch_norm import Norm, mean_and_variance
from grid_pipeline.learning.tctss.convolution import (
    convolve,
    convolve_backward,
    delayed_copies,
    padded,
    to_points,
)
from grid_pipeline.learning.tctss.pooling import pool, pool_backward
from grid_pipeline.parallel import workers

SCALE_HZ = 0.1
"""One scale for all windows: standardising each by itself would erase the label."""
BLOCKS = ((1, 32, 5), (32, 64, 3), (64, 128, 3))
"""Each convolution's inputs, outputs and taps."""
EMBEDDING_SIZE = 64
MIN_LENGTH = 2 ** len(BLOCKS)
SAMPLES_AT_ONCE = 7680
WEIGHTS = "encoder."
"""The prefix of the network's arrays in a state."""


class _Block(NamedTuple):
    """What the backward pass needs of a block. `filtered` may run on past its `length`."""

    inputs: Floats
    matrices: Floats
    filtered: Floats
    length: int
    norm: Norm


class Pass:
    """A batch taken through the network. In training, batch norm uses the batch's statistics."""

    def __init__(self, weights: State, windows: Floats, *, is_training: bool) -> None:
        count, length = windows.shape
        self.weights = weights
        self.blocks: list[_Block] = []
        activations = windows / SCALE_HZ
        for index, (_, channels, taps) in enumerate(BLOCKS):
            weight = weights[f"blocks.{index}.conv.weight"]
            if index == 0:
                inputs, matrices = delayed_copies(activations, taps), weight[:, 0].T
                filtered = (inputs.T @ matrices).reshape(length, count, channels)
            else:
                matrices = to_points(weight)
                filtered, inputs = convolve(activations, matrices)
            norm = self._norm(f"blocks.{index}.", filtered[:length], is_training)
            if is_training:
                self.blocks.append(_Block(inputs, matrices, filtered, length, norm))
            length //= 2
            activations = padded(length, count, channels)
            pool(filtered, norm.gain, norm.offset, activations[1 : 1 + length])
        self.features = activations[1 : 1 + length].sum(axis=0) / length
        self.embeddings = self.features @ weights["head.weight"].T + weights["head.bias"]

    def _norm(self, block: str, filtered: Floats, is_training: bool) -> Norm:
        """The convolution's bias is never added: it only moves the mean."""
        weights, channels = self.weights, filtered.shape[2]
        if is_training:
            mean, variance = mean_and_variance(filtered.reshape(-1, channels), channels)
        else:
            mean = weights[block + "norm.running_mean"] - weights[block + "conv.bias"]
            variance = weights[block + "norm.running_var"]
        return Norm.of(mean, variance, weights[block + "norm.weight"], weights[block + "norm.bias"])

    def update_statistics(self) -> None:
        for index, block in enumerate(self.blocks):
            name = f"blocks.{index}."
            biased = block.norm._replace(mean=block.norm.mean + self.weights[name + "conv.bias"])
            mean, variance = (self.weights[f"{name}norm.running_{of}"] for of in ("mean", "var"))
            biased.update(mean, variance, count=block.length * len(self.features))

    def backward(self, of_embeddings: Floats) -> State:
        """The gradient of each weight. It can be taken once."""
        gradients: State = {
            "head.weight": of_embeddings.T @ self.features,
            "head.bias": of_embeddings.sum(axis=0),
        }
        steps = self.blocks[-1].length // 2
        of_features = of_embeddings @ self.weights["head.weight"]
        of_pooled: Floats = np.repeat(of_features[None] / steps, steps, axis=0)
        for index in reversed(range(len(BLOCKS))):
            inputs, matrices, filtered, length, norm = self.blocks[index]
            of_norm = pool_backward(filtered[:length], norm, of_pooled)
            filtered[length:] = 0
            of_weight: Floats
            if index == 0:
                of_weight = (inputs @ filtered.reshape(inputs.shape[1], -1)).T[:, None]
            else:
                of_padded, of_weight = convolve_backward(filtered, inputs, matrices)
                of_pooled = of_padded[1 : 1 + length]
            gradients[f"blocks.{index}.conv.weight"] = of_weight
            gradients[f"blocks.{index}.norm.weight"] = of_norm.of_weight
            gradients[f"blocks.{index}.norm.bias"] = of_norm.of_bias
        return gradients


def check_length(windows: Floats) -> None:
    if windows.shape[1] < MIN_LENGTH:
        raise ValueError(f"The encoder needs windows of at least {MIN_LENGTH} samples.")


def untrained_encoder(seed: int) -> State:
    from grid_pipeline.learning.runtime import to_state
    from grid_pipeline.learning.tctss.network import new_encoder

    return to_state(new_encoder(seed).state_dict(), WEIGHTS)


def embed(state: State, windows: Floats) -> Floats:
    """The embedding of each row of deviations in hertz. A row with a NaN gives NaNs."""
    check_length(windows)
    weights = named_under(state, WEIGHTS)
    embeddings = np.empty((len(windows), EMBEDDING_SIZE), np.float32)

    def fill(rows: slice) -> None:
        embeddings[rows] = Pass(weights, windows[rows], is_training=False).embeddings

    with workers() as team:
        team.map(fill, batches(len(windows), max(1, SAMPLES_AT_ONCE // windows.shape[1])))
    embeddings[np.isnan(windows.sum(axis=1))] = np.nan
    return embeddings
