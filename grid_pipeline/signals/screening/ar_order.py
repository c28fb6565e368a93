"""Whether an autoregressive order suits a site, judged on a sample of its windows."""

from typing import NamedTuple

import numpy as np
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.stattools import acovf, levinson_durbin

from grid_pipeline.arrays import Floats


class OrderCheck(NamedTuple):
    aic_order: int
    """The order that Akaike's criterion picks."""
    whiteness_p: float
    """Ljung–Box p-value of the residuals at the order in use. Below 0.05 they are not white."""


def check_order(window: Floats, *, order: int) -> OrderCheck:
    """Try orders up to twice `order`. The window must vary and hold no NaN."""
    lags = 2 * order
    covariance = acovf(window, nlag=lags, fft=False)
    _, _, _, variances, coefficients = levinson_durbin(covariance, lags, isacov=True)
    variances = np.maximum(np.r_[covariance[0], variances[1:]], np.finfo(float).tiny)
    aic = len(window) * np.log(variances) + 2 * np.arange(lags + 1)

    residuals = np.convolve(window, [1, *-coefficients[1 : order + 1, order]], mode="valid")
    if np.ptp(residuals) == 0:
        return OrderCheck(int(aic.argmin()), 1.0)
    test = acorr_ljungbox(residuals, lags=[lags], model_df=order)
    return OrderCheck(int(aic.argmin()), test["lb_pvalue"].item())
