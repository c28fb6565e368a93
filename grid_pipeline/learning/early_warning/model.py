"""The chance that the coming extreme passes a limit, from three linear models.

Excursions are too rare to learn from alone, so the first two models learn the centre and the
spread of the coming extreme, which every moment has. The third turns them into a probability. It
is fitted at the real limit and at three tighter ones, which are passed far more often.
"""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge

from grid_pipeline.arrays import Floats, State, batches
from grid_pipeline.learning.classifiers import mean_and_scale

TIGHTER_LIMITS = (0.9, 0.95, 0.98)
"""As quantiles of the coming extreme, so that they suit any grid and band."""
EASY_SPREADS_AWAY, EASY_ROWS_FOR_ONE = 3, 10
"""Of the moments that were far from a limit and stayed inside it, one stands for several."""
MOMENTS_AT_ONCE = 4096
DIRECT_SHARE = 0.2
"""Scales down the features' direct part in the probability, so that the penalty holds it small."""


def fit_exceedance(features: Floats, levels: Floats, extremes: Floats, limits: Floats) -> State:
    """Fit on features as (side, moment, feature), and levels and extremes as (side, moment)."""
    limits = np.broadcast_to(limits, levels.shape).ravel()
    features = features.reshape(levels.size, -1)
    levels, extremes = levels.ravel(), extremes.ravel()
    mean, scale = mean_and_scale(features)
    inputs = ((features - mean) / scale).astype(float)

    rise = extremes - levels
    errors = abs(rise - Ridge(10).fit(inputs, rise).predict(inputs))
    spread = GammaRegressor(alpha=1e-3, solver="newton-cholesky").fit(inputs, errors + 1e-3)
    precisions = 1 / spread.predict(inputs)
    centre = Ridge(10).fit(inputs, rise, precisions / precisions.mean())
    model = {"mean": mean, "scale": scale, "centre": terms(centre), "spread": terms(spread)}

    # A made-up miss and hit, both at the limit, keep the fit defined where nothing is ever passed.
    designs = [design(model, inputs[:2], limits[:2], limits[:2])]
    outcomes, weights = [np.array([False, True])], [np.ones(2)]
    is_delegate = np.random.default_rng(0).random(len(levels)) < 1 / EASY_ROWS_FOR_ONE
    expected, spreads = levels + centre.predict(inputs), 1 / precisions
    for limit in (*np.quantile(extremes, TIGHTER_LIMITS), limits):
        is_easy = (extremes <= limit) & (limit - expected > EASY_SPREADS_AWAY * spreads)
        kept = (levels <= limit) & (is_delegate | ~is_easy)
        kept_limits = np.broadcast_to(limit, kept.shape)[kept]
        designs.append(design(model, inputs[kept], levels[kept], kept_limits))
        outcomes.append(extremes[kept] > kept_limits)
        weights.append(np.where(is_easy[kept], EASY_ROWS_FOR_ONE, 1))
    chance = LogisticRegression(solver="newton-cholesky", tol=1e-6)
    chance.fit(np.concatenate(designs), np.concatenate(outcomes), np.concatenate(weights))
    return model | {"chance": terms(chance)}


def exceedance(model: State, features: Floats, levels: Floats, limits: Floats) -> Floats:
    """The probability, for each moment, of passing the limit on either side."""
    staying = np.ones(levels.shape[1])
    for side, limit in enumerate(limits):
        for rows in batches(len(staying), MOMENTS_AT_ONCE):
            inputs = (features[side, rows] - model["mean"]) / model["scale"]
            odds = linear(model["chance"], design(model, inputs, levels[side, rows], limit))
            staying[rows] *= expit(-odds)
    return 1 - staying


def design(model: State, inputs: Floats, levels: Floats, limit: Floats) -> Floats:
    """The last model's inputs. The factors only set how lightly the first four are penalised."""
    log_spread = linear(model["spread"], inputs)
    room = limit - levels
    spreads_away = (room - linear(model["centre"], inputs)) / np.exp(log_spread)
    summary = [10 * np.arcsinh(spreads_away / 2), 3 * log_spread, 10 * room, 10 * (room + levels)]
    return np.column_stack([*summary, DIRECT_SHARE * inputs])


def terms(fitted: Ridge | GammaRegressor | LogisticRegression) -> Floats:
    return np.append(fitted.coef_, fitted.intercept_)


def linear(weights: Floats, inputs: Floats) -> Floats:
    return inputs @ weights[:-1] + weights[-1]
