"""Great Britain's system frequency, once a second."""

from collections.abc import Mapping

import numpy as np
from scipy import signal

from grid_pipeline.arrays import Floats
from grid_pipeline.sources.simulator.swing import Grid, load_noise

NOMINAL_HZ = 50.0
DEMAND_MW = 30_000
REPLACEMENT_S = 240
"""How slowly reserve replaces a lost unit."""

_SETTLEMENT_S = 1800
_WARM_UP_S = 2 * _SETTLEMENT_S
_LOAD_MEMORY_S, _LOAD_SPREAD_MW = 300, 220
# Errors in the forecasts of wind and demand are large, but build up smoothly.
_FORECAST_MEMORY_S, _FORECAST_SMOOTHING_S, _FORECAST_SPREAD_MW = 1500, 120, 1580
_SCHEDULE_STEP_MW = 150
# Beyond the knee, Dynamic Moderation and Containment stiffen the grid.
_KNEE_HZ, _STIFFENING = 0.1, 1.7


def simulate_gb(seconds: int, *, seed: int, trips_mw: Mapping[int, float] | None = None) -> Floats:
    """Frequency to 1 mHz, starting on a half hour.

    `trips_mw` maps a second to the generation lost in it (negative for lost demand). By default
    trips come at random, about one a day.
    """
    rng = np.random.default_rng(seed)
    samples = _WARM_UP_S + seconds
    imbalance_mw = load_imbalance_mw(rng, samples, rate_hz=1) + _schedule_mw(rng, samples)
    ordinary_hz = _stiffen(deviation_hz(imbalance_mw, rate_hz=1))[_WARM_UP_S:]

    losses_mw = np.zeros(seconds)
    for second, loss_mw in (_random_trips(rng, seconds) if trips_mw is None else trips_mw).items():
        losses_mw[second] = loss_mw
    unreplaced_mw = signal.lfilter([1], [1, -np.exp(-1 / REPLACEMENT_S)], losses_mw)
    return np.round(NOMINAL_HZ + ordinary_hz - deviation_hz(unreplaced_mw, rate_hz=1), 3)


def load_imbalance_mw(rng: np.random.Generator, samples: int, *, rate_hz: float) -> Floats:
    load = load_noise(rng, samples, memory_s=_LOAD_MEMORY_S, rate_hz=rate_hz)
    forecast = load_noise(rng, samples, memory_s=_FORECAST_MEMORY_S, rate_hz=rate_hz)
    kept = np.exp(-1 / (_FORECAST_SMOOTHING_S * rate_hz))
    forecast = signal.lfilter([1 - kept], [1, -kept], forecast)
    return _LOAD_SPREAD_MW * load + _FORECAST_SPREAD_MW * forecast


def deviation_hz(surplus_mw: Floats, *, rate_hz: float) -> Floats:
    return NOMINAL_HZ * Grid().deviation(surplus_mw / DEMAND_MW, rate_hz=rate_hz)


def _schedule_mw(rng: np.random.Generator, samples: int) -> Floats:
    """Plant changes output at each half hour while demand moves smoothly: a sawtooth."""
    periods = -(-samples // _SETTLEMENT_S)
    since_s = np.arange(_SETTLEMENT_S)
    ramp_s = np.exp(rng.uniform(np.log(2), np.log(200), (periods, 1)))
    steps_mw = rng.laplace(0, _SCHEDULE_STEP_MW, (periods, 1))
    sawtooth = (1 - np.exp(-since_s / ramp_s)) * (1 - since_s / _SETTLEMENT_S)
    return (steps_mw * sawtooth).ravel()[:samples]


def _stiffen(free_hz: Floats) -> Floats:
    """The steady-state effect of response that only acts beyond the knee."""
    inside = np.clip(free_hz, -_KNEE_HZ, _KNEE_HZ)
    return inside + (free_hz - inside) / _STIFFENING


def _random_trips(rng: np.random.Generator, seconds: int) -> dict[int, float]:
    count = rng.poisson(seconds / 86_400)
    losses_mw = rng.uniform(600, 1800, count) * rng.choice([1, -1], count, p=[0.8, 0.2])
    return dict(zip(rng.integers(seconds, size=count).tolist(), losses_mw.tolist(), strict=True))
