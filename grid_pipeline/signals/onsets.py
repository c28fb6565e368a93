"""The sample at which a disturbance begins, given roughly where it is.

As in picking seismic arrivals, the onset is the split that best explains a stretch as calm
followed by a larger variance. Changes over several lags are tried, and the clearest decides.
"""

import numpy as np

from grid_pipeline.arrays import Floats, Ints

_CALM_S, _BEFORE_S, _AFTER_S = 15, 12, 12
_LAGS_S = (0.1, 0.3, 1.0)
_LEAST_VARIANCE_HZ2 = 1e-9


def find_onsets(steps: Floats, rough: Ints, *, rate_hz: int) -> Ints:
    """Onsets within 12 s of the `rough` indices, from a series' first difference."""
    calm = _CALM_S * rate_hz
    indices = rough[:, None] + np.arange(-calm - _BEFORE_S * rate_hz, _AFTER_S * rate_hz)
    stretch = steps.take(indices, mode="clip").astype(np.float64)
    is_known = ~np.isnan(stretch) & (indices >= 0) & (indices < len(steps))
    stretch[~is_known] = 0

    lags = sorted({max(1, round(lag_s * rate_hz)) for lag_s in _LAGS_S})
    splits, clarity = zip(*(_split(stretch, is_known, lag, calm) for lag in lags), strict=True)
    events = np.arange(len(rough))
    return indices[events, np.array(splits)[np.argmax(clarity, axis=0), events]]


def _split(stretch: Floats, is_known: Floats, lag: int, calm: int) -> tuple[Ints, Floats]:
    """The best split of each row's changes over `lag` samples, and the variance ratio across it."""
    events = np.arange(len(stretch))
    level = np.cumsum(stretch, axis=1)
    change = level - np.pad(level, ((0, 0), (lag, 0)))[:, :-lag]
    power = np.square(change) * is_known
    # The stretch ends where the disturbance first nears its height, or its decay would count.
    end = calm + np.argmax(
        power[:, calm:] >= 0.5 * power[:, calm:].max(axis=1, keepdims=True), axis=1
    )

    energy_before = np.cumsum(power, axis=1) - power
    count_before = np.cumsum(is_known, axis=1) - is_known
    energy_after = (energy_before + power)[events, end, None] - energy_before
    count_after = (count_before + is_known)[events, end, None] - count_before
    before = np.maximum(energy_before / np.maximum(count_before, 1), _LEAST_VARIANCE_HZ2)
    after = np.maximum(energy_after / np.maximum(count_after, 1), _LEAST_VARIANCE_HZ2)
    cost = count_before * np.log(before) + count_after * np.log(after)
    cost[(count_after <= 0) | ~is_known | (count_before < calm // 5)] = np.inf
    split = calm + cost[:, calm:].argmin(axis=1)
    return split, after[events, split] / before[events, split]
