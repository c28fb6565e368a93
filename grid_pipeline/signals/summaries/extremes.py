"""A long series cut down for a plot, with no extreme lost."""

import numpy as np

from grid_pipeline.arrays import Floats, Ints


def binned(reduce: np.ufunc, times: Ints, values: Floats, edges: Ints) -> Floats:
    """`np.fmin`, `np.fmax` or `np.add` of the values from each edge up to the next, or else NaN.

    The times and the edges both rise. The results can be binned again, losslessly.
    """
    places = np.searchsorted(times, edges)
    is_held = places[:-1] < places[1:]
    result = np.full(len(edges) - 1, np.nan)
    result[is_held] = reduce.reduceat(values[: places[-1]], places[:-1][is_held])
    return result


def thin(x: np.ndarray, values: Floats, bins: int) -> tuple[np.ndarray, Floats]:
    """A line through the lowest and highest value in each of so many equal bins.

    They lie at the bin's two ends, in the order that it tends. A bin with no value stays NaN.
    """
    if len(values) <= 2 * bins:
        return x, values
    indices, edges = np.arange(len(values)), np.arange(bins + 1) * len(values) // bins
    pairs = np.column_stack([binned(end, indices, values, edges) for end in (np.fmin, np.fmax)])
    firsts, lasts = edges[:-1], edges[1:] - 1
    is_falling = values[lasts] < values[firsts]
    pairs[is_falling] = pairs[is_falling, ::-1]
    return x[np.column_stack([firsts, lasts]).ravel()], pairs.ravel()
