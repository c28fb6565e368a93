"""A series' extremes and sums between given times. The results can be binned again, losslessly."""

import numpy as np

from grid_pipeline.arrays import Floats, Ints


def binned(reduce: np.ufunc, times: Ints, values: Floats, edges: Ints) -> Floats:
    """`np.fmin`, `np.fmax` or `np.add` of the values from each edge up to the next, or else NaN.

    The times and the edges both rise.
    """
    places = np.searchsorted(times, edges)
    is_held = places[:-1] < places[1:]
    result = np.full(len(edges) - 1, np.nan)
    result[is_held] = reduce.reduceat(values[: places[-1]], places[:-1][is_held])
    return result
