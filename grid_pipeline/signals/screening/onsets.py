"""The sample at which a disturbance begins, given roughly where it is.

As in picking seismic arrivals, the onset is the split that best explains a stretch as calm
followed by a larger variance. Changes over several lags vote, so that it suits spikes and ramps.
"""

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints

_CALM_S, _SEARCH_S = 20, 12
_LAGS_S = (0.2, 0.5, 1.5, 3.0)
# The stretch ends where the disturbance first nears its height, or its decay would count too.
_HEIGHT_SHARE = 0.8
# This share of its power, and the ambient's, is added throughout, so a ripple ahead is no onset.
_CALM_SHARE = 0.02
_LEAST_POWER_HZ2 = 1e-9


def find_onsets(steps: Floats, rough: Ints, *, rate_hz: int) -> Ints:
    """Onsets within 12 s of the `rough` indices, from a series' first difference."""
    calm, search = _CALM_S * rate_hz, _SEARCH_S * rate_hz
    indices = rough[:, None] + np.arange(-calm - search, search)
    stretch = steps.take(indices, mode="clip").astype(np.float64)
    is_known = ~np.isnan(stretch)
    level = np.cumsum(np.where(is_known, stretch, 0), axis=1)
    lags = sorted({max(1, round(lag_s * rate_hz)) for lag_s in _LAGS_S})
    power = np.stack([level - np.pad(level, ((0, 0), (lag, 0)))[:, :-lag] for lag in lags]) ** 2
    power *= is_known

    events = np.arange(len(rough))
    earliest_end = calm + search - 2 * rate_hz
    height = power[..., earliest_end:].max(axis=-1, keepdims=True) + _LEAST_POWER_HZ2
    ambient = power[..., :calm].mean(axis=-1, keepdims=True) + _LEAST_POWER_HZ2
    clearest = np.argmax(height / ambient, axis=0)[:, 0]
    is_high = (power >= _HEIGHT_SHARE * height)[clearest, events, earliest_end:]
    ends = earliest_end + is_high.argmax(axis=1)

    cost = _split_cost(power + ambient + _CALM_SHARE * height, is_known, ends).sum(axis=0)
    onsets = indices[events, calm + cost[:, calm:].argmin(axis=1)]
    return np.clip(onsets, 0, len(steps) - 1)


def _split_cost(power: Floats, is_known: Bools, ends: Ints) -> Floats:
    """For each split, the Gaussian misfit with one variance before it and another up to the end."""
    is_used = is_known & (np.arange(is_known.shape[1]) <= ends[:, None])
    power = power * is_used
    energy = np.cumsum(power, axis=-1) - power
    count = np.cumsum(is_used, axis=-1, dtype=np.float64) - is_used
    rest_energy = power.sum(axis=-1, keepdims=True) - energy
    rest_count = is_used.sum(axis=-1, keepdims=True) - count
    cost = _misfit(energy, count) + _misfit(rest_energy, rest_count)
    return np.where(is_used, cost, np.inf)


def _misfit(energy: Floats, count: Floats) -> Floats:
    return count * np.log(np.maximum(energy / np.maximum(count, 1), np.finfo(float).tiny))
