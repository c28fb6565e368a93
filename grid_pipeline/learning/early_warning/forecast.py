"""Fitting early warning on one series, and applying it to another."""

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints, State, batches, named_under
from grid_pipeline.errors import Absent
from grid_pipeline.learning.early_warning.model import exceedance, fit_exceedance
from grid_pipeline.learning.early_warning.moments import EVERY_S, Moments
from grid_pipeline.learning.splits import spread_evenly
from grid_pipeline.settings.tctss import WarningSettings

HORIZONS_S = (60, 300)
MIN_HOURS = 6
MIN_MOMENTS = MIN_HOURS * 3600 // EVERY_S
MIN_ALARM_PROBABILITY = 0.005
"""On a grid that never nears the band, even the riskiest moments deserve no alarm."""
MAX_TRAINING_MOMENTS = 30_000
"""Neighbouring moments say nearly the same, so a longer series is thinned to about this many."""
MOMENTS_AT_ONCE = 8192


def fit_warning(moments: Moments, settings: WarningSettings) -> State:
    """A model and an alarm threshold for each horizon."""
    state = {"period_s": np.array(settings.market_period_s)}
    for horizon_s in HORIZONS_S:
        extremes = moments.coming_extremes(horizon_s)
        is_known = np.isfinite(extremes[0])
        if is_known.sum() < MIN_MOMENTS:
            raise Absent(f"Early warning needs {MIN_HOURS} hours in band. Add more 1 Hz data.")
        rows = thinned(is_known)
        features = moments.features(horizon_s, settings.market_period_s, rows)
        model = fit_exceedance(features, moments.levels[:, rows], extremes[:, rows], moments.limits)
        fitted = exceedance(model, features, moments.levels[:, rows], moments.limits)
        threshold = np.quantile(fitted, 1 - settings.alarm_share)
        model["threshold"] = np.array(max(threshold, MIN_ALARM_PROBABILITY))
        state |= {f"{horizon_s}.{name}": array for name, array in model.items()}
    return state


def warn(state: State, moments: Moments) -> dict[int, tuple[Floats, Bools]]:
    """For each horizon: each moment's probability of leaving the band, and whether to alarm."""
    warnings = {}
    sooner: Floats = np.zeros(len(moments.rows))
    for horizon_s in HORIZONS_S:
        model, chances = named_under(state, f"{horizon_s}."), np.empty_like(sooner)
        for rows in batches(len(chances), MOMENTS_AT_ONCE):
            features = moments.features(horizon_s, int(state["period_s"]), rows)
            chances[rows] = exceedance(model, features, moments.levels[:, rows], moments.limits)
        # Leaving within a short horizon is also leaving within a longer one.
        sooner = np.maximum(sooner, chances)
        warnings[horizon_s] = sooner, sooner > model["threshold"]
    return warnings


def thinned(is_usable: Bools) -> Ints:
    rows = np.flatnonzero(is_usable)
    return rows[spread_evenly(len(rows), MAX_TRAINING_MOMENTS)]
