"""Whether an autoregressive order suits a site, judged on a sample of its windows."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.signals.spectra import autocovariance, levinson_durbin


class OrderCheck(NamedTuple):
    aic_order: Ints
    """The order that Akaike's criterion picks for each window."""
    whiteness_p: Floats
    """Ljung–Box p-value of the residuals at the order in use. Below 0.05 they are not white."""


def check_order(windows: Floats, *, order: int) -> OrderCheck:
    """Try orders up to twice `order` on each row. Rows must vary and hold no NaN."""
    length = windows.shape[1]
    lags = 2 * order
    covariance = autocovariance(windows, lags)
    noise = np.maximum(levinson_durbin(covariance)[1], np.finfo(float).tiny)
    aic = length * np.log(noise) + 2 * np.arange(lags + 1)[:, None]

    residuals = windows[:, order:].astype(np.float64)
    for lag, coefficient in enumerate(levinson_durbin(covariance[: order + 1])[0], start=1):
        residuals -= coefficient[:, None] * windows[:, order - lag : length - lag]
    return OrderCheck(aic.argmin(axis=0), _ljung_box(residuals, lags=lags, fitted=order))


def _ljung_box(residuals: Floats, *, lags: int, fitted: int) -> Floats:
    length = residuals.shape[1]
    covariance = autocovariance(residuals, lags)
    correlation = covariance[1:] / np.maximum(covariance[0], np.finfo(float).tiny)
    statistic = length * (length + 2) * (1 / (length - np.arange(1, lags + 1))) @ correlation**2
    return chdtrc(lags - fitted, statistic)
