"""A chain of four machines whose modes and responses are known from linear algebra."""

import numpy as np
from scipy import signal

NAMES = ("A", "B", "C", "D")
INERTIA = np.array([60.0, 50.0, 25.0, 12.0])  # MW per rad/s²
DAMPING = 0.25 * INERTIA
_TIES = np.diag([1500.0, 300.0, 500.0])  # MW per rad
_LINES = np.eye(4)[:-1] - np.eye(4)[1:]
STIFFNESS = _LINES.T @ _TIES @ _LINES
DYNAMICS = np.block(
    [[np.zeros((4, 4)), np.eye(4)], [-STIFFNESS / INERTIA[:, None], -np.diag(DAMPING / INERTIA)]]
)


def modes():
    """Frequency, damping ratio and shape of each, the slowest first."""
    poles, vectors = np.linalg.eig(DYNAMICS)
    return [
        (pole.imag / (2 * np.pi), -pole.real / abs(pole), vector[4:])
        for pole, vector in sorted(zip(poles, vectors.T, strict=True), key=lambda p: p[0].imag)
        if pole.imag > 0.1
    ]


def response(hz, site):
    """Each machine's phasor of frequency for 1 MW at one machine's shaft."""
    s = 2j * np.pi * hz
    return (
        1j
        * hz
        * np.linalg.solve(np.diag(INERTIA * s**2 + DAMPING * s) + STIFFNESS, np.eye(4)[site])
    )


def record(seconds, *, drive=None, site=0, rate_hz=10, seed=0):
    """Each machine's channels by name. `drive` gives the MW at one shaft for an array of times."""
    rng = np.random.default_rng(seed)
    time = np.arange(seconds * rate_hz) / rate_hz
    power = rng.normal(0, 0.15 * np.sqrt(rate_hz), (4, len(time)))
    if drive:
        power[site] += drive(time)
    poles, vectors = np.linalg.eig(DYNAMICS)
    modal = np.linalg.solve(vectors, np.vstack([0 * power, power / INERTIA[:, None]]))
    for row, pole in zip(modal, poles, strict=True):
        row[:] = signal.lfilter([1 / rate_hz], [1, -np.exp(pole / rate_hz)], row)
    angle, speed = np.split((vectors @ modal).real, 2)
    frequency_hz = 50 + speed / (2 * np.pi) + rng.normal(0, 2e-4, speed.shape)
    active_mw = 300 + STIFFNESS @ angle + rng.normal(0, 0.05, speed.shape)
    return {
        name: {"frequency_hz": frequency_hz[n], "angle": angle[n], "active_mw": active_mw[n]}
        for n, name in enumerate(NAMES)
    }


def tone(hz, size, start=0, stop=np.inf):
    return lambda time: size * np.sin(2 * np.pi * hz * time) * ((time >= start) & (time < stop))
