"""What an engineer would use instead. Each gives a score that ranks moments, not a probability."""

import numpy as np
from scipy.signal import lfilter
from sklearn.linear_model import Ridge

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.learning.early_warning.moments import EVERY_S, SIDES, Moments


def level_rule(moments: Moments, train: Ints, rows: Ints) -> Floats:
    """Nearness to the nearer limit, rounded so that equal distances on either side tie."""
    return (moments.levels[:, rows] - moments.limits).max(axis=0).round(6)


def ar_forecast(
    last_minute: Floats, limits: Floats, horizon_s: int, train: Ints, rows: Ints
) -> Floats:
    """How near an AR(59) forecast comes to a limit within the horizon, in its standard errors."""
    past, present = last_minute[train, :-1].astype(float), last_minute[train, -1]
    coefficients = Ridge(1e-6, fit_intercept=False).fit(past, present).coef_
    order = len(coefficients)
    paths = list(np.eye(order))
    for _ in range(horizon_s):
        paths.append(coefficients @ paths[-order:])
    impulse_response = lfilter([1], np.r_[1, -coefficients[::-1]], np.eye(1, horizon_s)[0])
    checked = slice(EVERY_S - 1, None, EVERY_S)
    errors = np.sqrt(np.cumsum(impulse_response**2))[checked].astype(np.float32)
    forecasts = last_minute[rows, 1:] @ np.array(paths[order:], np.float32)[checked].T
    nearness = [
        ((side * forecasts - limit) / errors).max(axis=1)
        for side, limit in zip(SIDES, limits.astype(np.float32), strict=True)
    ]
    return np.maximum(*nearness)
