"""The linear dynamics that every simulated signal is made from."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from scipy import integrate, linalg, signal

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


class Network:
    """Machines that swing against each other about their grid's common frequency.

    Machine i obeys 2H·share[i]·df[i]/dt = surplus[i] − export[i], and exports in proportion to
    how far its angle leads its neighbours'. With damping and governors shared out as inertia is,
    that parts exactly into the whole grid as one machine, and a mode for each further machine.
    """

    def __init__(self, grid: Grid, shares: Floats, ties: Floats, damping_ratios: Floats) -> None:
        """`ties[i, j]` is a line's stiffness: alone, it swings i at √(ties / shares[i]) hertz."""
        self.grid, self.shares, self.damping_ratios = grid, shares, damping_ratios
        ties = ties + ties.T
        squares, shapes = linalg.eigh(np.diag(ties.sum(axis=1)) - ties, np.diag(shares))
        self.modes_hz, self.shapes = np.sqrt(squares[1:]), shapes[:, 1:]

    def swings(self, machine: int, surplus: Floats, *, rate_hz: float) -> Floats:
        """Each mode's speed for a surplus at one machine. `shapes @` gives each machine's."""
        return self._ring(np.outer(self.shapes[machine], surplus), rate_hz)

    def ambient_swings(self, rng: np.random.Generator, samples: int, *, rate_hz: float) -> Floats:
        """Loads that switch at random at every machine drive the modes independently."""
        return self._ring(rng.standard_normal((len(self.modes_hz), samples)), rate_hz)

    def exports(self, swings: Floats, *, rate_hz: float) -> Floats:
        """The power that each machine sends into its lines."""
        angles = integrate.cumulative_trapezoid(swings, dx=1 / rate_hz, initial=0)
        stiffness = 2 * self.grid.inertia_s * (2 * np.pi * self.modes_hz) ** 2
        return (self.shares[:, None] * self.shapes * stiffness) @ angles

    def _ring(self, drives: Floats, rate_hz: float) -> Floats:
        speeds = [
            mode_response(drive, mode_hz=mode_hz, damping_ratio=ratio, rate_hz=rate_hz)
            for drive, mode_hz, ratio in zip(
                drives, self.modes_hz, self.damping_ratios, strict=True
            )
        ]
        return np.array(speeds) / (2 * self.grid.inertia_s)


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
