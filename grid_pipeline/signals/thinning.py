"""A long series cut down for a plot."""

import numpy as np

from grid_pipeline.arrays import Floats


def thin(x: np.ndarray, values: Floats, buckets: int) -> tuple[np.ndarray, Floats]:
    """The lowest and highest value in each of so many equal runs, so that no extreme is lost.

    They lie at the run's two ends, in the order that it tends. A run with no value stays NaN.
    """
    if len(values) <= 2 * buckets:
        return x, values
    firsts = np.arange(buckets) * len(values) // buckets
    lasts = np.append(firsts[1:], len(values)) - 1
    pairs = np.column_stack([np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)])
    is_falling = values[lasts] < values[firsts]
    pairs[is_falling] = pairs[is_falling, ::-1]
    return x[np.column_stack([firsts, lasts]).ravel()], pairs.ravel()
