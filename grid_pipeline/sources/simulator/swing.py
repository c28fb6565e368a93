"""The linear dynamics that every simulated signal is made from."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from scipy import signal

from grid_pipeline.arrays import Floats


@dataclass(frozen=True)
class Grid:
    """One synchronous area as a single machine. Power and frequency are per unit."""

    inertia_s: float = 4.5
    load_damping: float = 1.5
    """Demand that falls away for each unit of frequency lost."""
    response_gain: float = 14.0
    """Primary response for each unit of frequency lost: the inverse of the area's droop."""
    response_lag_s: float = 8.0
    fast_share: float = 0.5
    """The part of that response which comes at once: batteries and high-pressure turbines."""
    restoration_s: float = 900.0
    """How slowly secondary control and dispatch bring frequency back to nominal."""

    def deviation(self, surplus: Floats, *, rate_hz: float) -> Floats:
        """Solve 2H df/dt = surplus − D f − governors − secondary control, from rest."""
        s = Polynomial([0, 1])
        lag = 1 + self.response_lag_s * s
        governors = self.response_gain * (1 + self.fast_share * self.response_lag_s * s)
        secondary = (self.response_gain + self.load_damping) / self.restoration_s
        balance = s * ((2 * self.inertia_s * s + self.load_damping) * lag + governors)
        return _solve(s * lag, balance + secondary * lag, surplus, rate_hz)


def mode_response(drive: Floats, *, mode_hz: float, damping_ratio: float, rate_hz: float) -> Floats:
    """The speed of one group of machines swinging against another, for a driving power."""
    omega = 2 * np.pi * mode_hz
    s = Polynomial([0, 1])
    return _solve(s, s**2 + 2 * damping_ratio * omega * s + omega**2, drive, rate_hz)


def load_noise(
    rng: np.random.Generator, samples: int, *, memory_s: float, rate_hz: float
) -> Floats:
    """An Ornstein–Uhlenbeck process of unit variance: many small loads switching at random."""
    kept = np.exp(-1 / (memory_s * rate_hz))
    return signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(samples))


def _solve(numerator: Polynomial, denominator: Polynomial, drive: Floats, rate_hz: float) -> Floats:
    """A transfer function's exact response to a drive that is held between samples."""
    system = (numerator.coef[::-1], denominator.coef[::-1])
    forward, feedback, _ = signal.cont2discrete(system, 1 / rate_hz)
    return signal.lfilter(forward[0], feedback, drive)
