"""The chance that the coming extreme passes a limit, from three linear models.

Excursions are too rare to learn from alone, so the first two models learn the centre and the
spread of the coming extreme, which every moment has. The third turns them into a probability. It
is fitted at the real limit and at three tighter ones, which are passed far more often.
"""

import numpy as np
from scipy.special import expit

from grid_pipeline.arrays import Floats, State
from grid_pipeline.learning.early_warning.regression import gamma, linear, logistic, ridge

TIGHTER_LIMITS = (0.9, 0.95, 0.98)
"""As quantiles of the coming extreme, so that they suit any grid and band."""
EASY_SPREADS_AWAY, EASY_ROWS_FOR_ONE = 3, 10
"""Of the moments that were far from a limit and stayed inside it, one stands for several."""
DIRECT_SHARE = 0.2
"""Scales down the features' direct part in the probability, so that the penalty holds it small."""


def fit_exceedance(features: Floats, levels: Floats, extremes: Floats, limits: Floats) -> State:
    """Fit on features as (side, feature, moment), and levels and extremes as (side, moment)."""
    limits = np.broadcast_to(limits, levels.shape).ravel()
    levels, extremes = levels.ravel(), extremes.ravel()
    inputs = np.concatenate(features, axis=1)
    mean = inputs.mean(axis=1)
    inputs -= mean[:, None]
    scale = np.sqrt(np.vecdot(inputs, inputs) / len(levels))
    scale[scale < 1e-6] = 1
    inputs /= scale[:, None]

    rise = extremes - levels
    errors = abs(rise - linear(ridge(inputs, rise, np.ones(len(rise)), 10), inputs))
    spread = gamma(inputs, errors + 1e-3, 1e-3 * len(errors))
    log_spreads = linear(spread, inputs)
    precisions = np.exp(-log_spreads)
    centre = ridge(inputs, rise, precisions / precisions.mean(), 10)
    centres = linear(centre, inputs)

    # A made-up miss and hit, both at the limit, keep the fit defined where nothing is ever passed.
    rows, outcomes, weights = [np.arange(2)], [np.array([False, True])], [np.ones(2)]
    summaries = [summary(centres[:2], log_spreads[:2], limits[:2], limits[:2])]
    is_delegate = np.random.default_rng(0).random(len(levels)) < 1 / EASY_ROWS_FOR_ONE
    easy_above = levels + centres + EASY_SPREADS_AWAY / precisions
    for limit in (*np.quantile(extremes, TIGHTER_LIMITS), limits):
        is_easy = (extremes <= limit) & (limit > easy_above)
        kept = np.flatnonzero((levels <= limit) & (is_delegate | ~is_easy))
        kept_limits = np.broadcast_to(limit, levels.shape)[kept]
        rows.append(kept)
        summaries.append(summary(centres[kept], log_spreads[kept], levels[kept], kept_limits))
        outcomes.append(extremes[kept] > kept_limits)
        weights.append(np.where(is_easy[kept], EASY_ROWS_FOR_ONE, 1))
    direct = DIRECT_SHARE * inputs.take(np.concatenate(rows), axis=1)
    design = np.vstack([np.hstack(summaries), direct], dtype=np.float32)
    chance = logistic(design, np.concatenate(outcomes), np.concatenate(weights), 1)
    return {"mean": mean, "scale": scale, "centre": centre, "spread": spread, "chance": chance}


def exceedance(model: State, features: Floats, levels: Floats, limits: Floats) -> Floats:
    """The probability, for each moment, of passing the limit on either side."""
    chance, count = model["chance"], len(model["mean"])
    direct = np.append(DIRECT_SHARE * chance[-1 - count : -1], chance[-1])
    terms = np.array([model["centre"], model["spread"], direct])
    # The scaler is folded into the coefficients, so the features are read only once.
    slopes = terms[:, :-1] / model["scale"]
    offsets = terms[:, -1] - slopes @ model["mean"]
    centres, log_spreads, log_odds = (slopes @ features + offsets[:, None]).swapaxes(0, 1)
    log_odds += np.tensordot(chance[: -1 - count], summary(centres, log_spreads, levels, limits), 1)
    return 1 - expit(-log_odds).prod(axis=0)


def summary(centres: Floats, log_spreads: Floats, levels: Floats, limits: Floats) -> Floats:
    """The last model's chief inputs. The factors only set how lightly they are penalised."""
    room = limits - levels
    spreads_away = (room - centres) / np.exp(log_spreads)
    columns = 10 * np.arcsinh(spreads_away / 2), 3 * log_spreads, 10 * room, 10 * (room + levels)
    return np.array(columns)
