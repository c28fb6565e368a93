"""Convolutions along time and their gradients, on activations laid out as (time, window, channel).

Three taps go by Winograd's method F(5, 3): seven products give five outputs, in place of fifteen.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from grid_pipeline.arrays import Floats

TILE, TAPS = 5, 3
SPAN = TILE + TAPS - 1
POINTS = (0, 1, -1, 2, -0.5, 0.5)
"""Where the polynomials are evaluated, besides infinity. These keep rounding errors small."""


def _powers(count: int) -> Floats:
    return np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])


FROM_WEIGHTS = _powers(TAPS).astype(np.float32)
FROM_INPUTS = np.linalg.inv(_powers(SPAN)).T.astype(np.float32, order="C")
TO_OUTPUTS = _powers(TILE).T.astype(np.float32, order="C")


def padded(length: int, count: int, channels: int) -> Floats:
    """Room for `length` steps from index 1, between zeros that fill whole tiles."""
    room = np.empty((-(-length // TILE) * TILE + TAPS - 1, count, channels), np.float32)
    room[0] = room[1 + length :] = 0
    return room


def to_points(weight: Floats) -> Floats:
    """Conv1d's (outputs, inputs, taps) as a matrix for each point: (points, inputs, outputs)."""
    return (FROM_WEIGHTS @ weight.reshape(-1, TAPS).T).reshape(SPAN, *weight.shape[:2]).mT


def convolve(inputs: Floats, matrices: Floats) -> tuple[Floats, Floats]:
    """The outputs for `padded` inputs, to the last tile's end, and the inputs at the points."""
    steps, count, channels = inputs.shape
    tiles, (step, _, item) = steps // TILE, inputs.strides
    spans = as_strided(inputs, (tiles, SPAN, count * channels), (TILE * step, step, item))
    at_points = np.empty((SPAN, tiles * count, channels), np.float32)
    np.matmul(FROM_INPUTS, spans, out=_by_tile(at_points, tiles))
    outputs = TO_OUTPUTS @ _by_tile(at_points @ matrices, tiles)
    return outputs.reshape(tiles * TILE, count, -1), at_points


def convolve_backward(
    gradient: Floats, at_points: Floats, matrices: Floats
) -> tuple[Floats, Floats]:
    """From the gradient of the outputs, those of the padded inputs and of Conv1d's weight."""
    steps, count, channels = gradient.shape
    tiles = steps // TILE
    of_products = np.empty((SPAN, tiles * count, channels), np.float32)
    np.matmul(TO_OUTPUTS.T, gradient.reshape(tiles, TILE, -1), out=_by_tile(of_products, tiles))
    of_matrices = (of_products.mT @ at_points).reshape(SPAN, -1)
    of_weight = (of_matrices.T @ FROM_WEIGHTS).reshape(channels, -1, TAPS)
    of_points = _by_tile(of_products @ matrices.mT, tiles)
    of_inputs = np.empty((tiles + 1, TILE, of_points.shape[2]), np.float32)
    np.matmul(FROM_INPUTS.T[:TILE], of_points, out=of_inputs[:-1])
    of_inputs[-1] = 0
    of_inputs[1:, : TAPS - 1] += FROM_INPUTS.T[TILE:] @ of_points  # where two spans overlap
    return of_inputs.reshape(steps + TILE, count, -1), of_weight


def _by_tile(at_points: Floats, tiles: int) -> Floats:
    return at_points.reshape(SPAN, tiles, -1).swapaxes(0, 1)


def delayed_copies(windows: Floats, taps: int) -> Floats:
    """What each tap sees of (window, time), as (taps, time × window): one channel's convolution
    is a matrix product with this."""
    count, length = windows.shape
    room = np.zeros((length + taps - 1, count), np.float32)
    room[taps // 2 : taps // 2 + length] = windows.T
    return as_strided(room, (taps, length * count), room.strides).copy()
