"""What an engineer would use instead. Each gives a score that ranks moments, not a probability."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.learning.early_warning.moments import EVERY_S, SIDES, Moments

Scorer = Callable[[Ints], Floats]
"""The scores of the moments with these indices."""


def level_rule(moments: Moments, horizon_s: int, train: Ints) -> Scorer:
    """Nearness to the nearer limit, rounded so that equal distances on either side tie."""
    return lambda rows: (moments.levels[:, rows] - moments.limits).max(axis=0).round(6)


def ar_forecast(moments: Moments, horizon_s: int, train: Ints) -> Scorer:
    """How near an AR(59) forecast comes to a limit within the horizon, in its standard errors.

    It is fitted by least squares on scattered minutes, which statsmodels' AutoReg cannot take.
    """
    minutes = moments.last_minute(train).astype(float)
    products, order = minutes.T @ minutes, minutes.shape[1] - 1
    coefficients = np.linalg.solve(products[:-1, :-1] + 1e-6 * np.eye(order), products[:-1, -1])
    paths = np.eye(order + horizon_s, order)
    for step in range(horizon_s):
        paths[order + step] = coefficients @ paths[step : order + step]
    impulse_response = lfilter([1], np.r_[1, -coefficients[::-1]], np.eye(1, horizon_s)[0])
    checked = slice(EVERY_S - 1, None, EVERY_S)
    errors = np.sqrt(np.cumsum(impulse_response**2))[checked, None].astype(np.float32)
    forecaster = paths[order:][checked].astype(np.float32)

    def nearness(rows: Ints) -> Floats:
        forecasts = forecaster @ moments.last_minute(rows)[:, 1:].T
        sides = zip(SIDES, moments.limits.astype(np.float32), strict=True)
        return np.max([((side * forecasts - limit) / errors).max(0) for side, limit in sides], 0)

    return nearness
