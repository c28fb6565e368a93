"""What each kind of disturbance adds to the frequency that a PMU reports.

Every call draws its own grid, fault and instrument from wide ranges, so that a classifier trained
on these shapes learns the kind and not one example of it.
"""

import numpy as np
from scipy import signal

from grid_pipeline.arrays import Floats
from grid_pipeline.sources.simulator.swing import Grid, Network, mode_response

SIZES_HZ = {"impulse": (0.02, 0.5), "transient": (0.008, 0.2), "rise_fall": (0.025, 0.6)}
# Under larger swings than this, one site alone cannot tell a loss from a ringdown.
_MOST_LOSS_SWING = 1.2


def event_shape(
    label: str,
    rng: np.random.Generator,
    *,
    samples: int,
    rate_hz: float,
    size_hz: float | None = None,
) -> Floats:
    """A deviation in hertz that starts at index 0, of either sign. `normal` is all zeros.

    `size_hz` is its largest magnitude, by default drawn log-uniformly from SIZES_HZ. A rise or
    fall may take many minutes to die away, and is cut off at `samples`.
    """
    if label == "normal":
        return np.zeros(samples)
    draw = {"impulse": _impulse, "transient": _transient, "rise_fall": _rise_fall}[label]
    shape = _unit(draw(rng, np.arange(samples) / rate_hz, rate_hz))
    return shape * rng.choice([-1, 1]) * (size_hz or log_uniform(rng, *SIZES_HZ[label]))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _impulse(rng: np.random.Generator, time_s: Floats, rate_hz: float) -> Floats:
    """A fault or switching moves the local voltage angle, and the PMU reports its derivative."""
    angle = np.ones_like(time_s)
    if rng.random() < 0.7:  # Protection clears the fault, and some or all of the angle returns.
        angle -= rng.uniform(0.3, 1.2) * _settle(time_s - rng.uniform(0.06, 0.35), rng)
    if rng.random() < 0.3:  # A starting motor or a recovering voltage drags the angle further.
        angle += rng.uniform(-0.5, 1.5) * (1 - np.exp(-time_s / rng.uniform(0.1, 0.5)))
    if rng.random() < 0.08:  # The breaker recloses.
        angle += rng.uniform(-1, 1) * _settle(time_s - rng.uniform(0.5, 2), rng)
    estimator = np.hanning(2 + max(1, round(log_uniform(rng, 0.08, 0.35) * rate_hz)))[1:-1]
    return signal.lfilter(estimator, [1], np.diff(angle, prepend=0))


def _transient(rng: np.random.Generator, time_s: Floats, rate_hz: float) -> Floats:
    """Electromechanical modes: rung by a switching, forced by a faulty controller, or unstable."""
    cause = rng.random()
    if cause < 0.2:  # A fault or a braking resistor upsets one machine's power for a moment.
        upset = 1.0 * (time_s < rng.uniform(0.1, 0.6))
        swing = _unit(_seen_on_network(rng, upset, rate_hz, least_swing=0.7, most_swing=np.inf))
        return swing + _phase_jump(rng, time_s, rate_hz, 1.5)
    if cause < 0.65:
        return _unit(_ringdown(rng, time_s, rate_hz)) + _phase_jump(rng, time_s, rate_hz, 2.5)
    mode_hz = log_uniform(rng, 0.12, 2.5)
    lasts_s = max(log_uniform(rng, 6, 90), 3 / mode_hz)
    wave = np.sin(2 * np.pi * mode_hz * time_s)
    if cause < 0.87:
        ramp_s = lasts_s * rng.uniform(0.02, 0.5)
        ramp = np.clip(np.minimum(time_s, lasts_s - time_s) / ramp_s, 0, 1)
        return mode_response(
            wave * np.sin(np.pi / 2 * ramp) ** 2,
            mode_hz=mode_hz * rng.uniform(0.85, 1.15),
            damping_ratio=rng.uniform(0.05, 0.25),
            rate_hz=rate_hz,
        )
    # Negative damping grows the swing until limiters hold it, and then someone acts.
    growth = 1 / np.sqrt(1 + 100 * np.exp(-time_s * rng.uniform(5, 15) / lasts_s))
    decay = np.exp(-np.maximum(time_s - lasts_s, 0) * 2 * np.pi * mode_hz * rng.uniform(0.02, 0.15))
    return wave * growth * decay


def _rise_fall(rng: np.random.Generator, time_s: Floats, rate_hz: float) -> Floats:
    """Generation or load is lost: at once, over a run-back, or in two stages."""
    ramp_s = rng.uniform(1, 8) if rng.random() < 0.25 else 1 / rate_hz
    surplus = np.minimum((time_s + 1 / rate_hz) / ramp_s, 1)
    if rng.random() < 0.2:
        surplus += log_uniform(rng, 0.2, 2) * (time_s > rng.uniform(1, 10))
    shape = _seen_on_network(rng, surplus, rate_hz, least_swing=0, most_swing=_MOST_LOSS_SWING)
    return _unit(shape) + _phase_jump(rng, time_s, rate_hz, 1.5)


def _seen_on_network(
    rng: np.random.Generator, surplus: Floats, rate_hz: float, least_swing: float, most_swing: float
) -> Floats:
    """One site's view of a surplus at one machine, with swings of so many times the common move."""
    while True:
        network = _random_network(rng)
        common = network.grid.deviation(surplus, rate_hz=rate_hz)
        source = int(rng.integers(len(network.shares)))
        swings = network.shapes @ network.swings(source, surplus, rate_hz=rate_hz)
        ratios = np.abs(swings).max(axis=1) / np.abs(common).max()
        sites = np.flatnonzero((ratios >= least_swing) & (ratios <= most_swing))
        if len(sites):
            return common + swings[rng.choice(sites)]


def _random_network(rng: np.random.Generator) -> Network:
    """Two to seven machines of unlike sizes, each tied to one before it."""
    grid = Grid(
        inertia_s=rng.uniform(2, 9),
        load_damping=rng.uniform(0.5, 2.5),
        response_gain=log_uniform(rng, 1.5, 40),
        response_lag_s=log_uniform(rng, 2, 20),
        fast_share=rng.uniform(0.1, 0.7),
        restoration_s=log_uniform(rng, 40, 900),
    )
    machines = rng.integers(2, 8)
    shares = np.sort(np.exp(rng.uniform(-4, 0, machines)))[::-1]
    shares /= shares.sum()
    ties = np.zeros((machines, machines))
    for machine in range(1, machines):
        ties[machine, rng.integers(machine)] = shares[machine] * log_uniform(rng, 0.25, 1.8) ** 2
    return Network(grid, shares, ties, rng.uniform(0.02, 0.12, machines - 1))


def _ringdown(rng: np.random.Generator, time_s: Floats, rate_hz: float) -> Floats:
    """One to three modes, each started by a step in power or by the kick of a fault."""
    total = np.zeros_like(time_s)
    for weight in [1, *rng.uniform(0.1, 0.7, rng.choice(3, p=[0.55, 0.35, 0.1]))]:
        mode_hz = log_uniform(rng, 0.12, 2.5)
        drive = np.ones_like(time_s) if rng.random() < 0.6 else 1.0 * (time_s == 0)
        # A local mode damped as heavily as a slow one would be over within a second.
        damping_ratio = log_uniform(rng, 0.015, min(0.2, 0.12 / mode_hz))
        swing = mode_response(drive, mode_hz=mode_hz, damping_ratio=damping_ratio, rate_hz=rate_hz)
        total += weight * rng.choice([-1, 1]) * _unit(swing)
    return total


def _phase_jump(rng: np.random.Generator, time_s: Floats, rate_hz: float, most: float) -> Floats:
    """The spike that a site sees when it lies close to the cause, which most sites do not."""
    if rng.random() > 0.3:
        return np.zeros_like(time_s)
    return (
        rng.choice([-1, 1]) * log_uniform(rng, 0.15, most) * _unit(_impulse(rng, time_s, rate_hz))
    )


def _settle(since_s: Floats, rng: np.random.Generator) -> Floats:
    return 1 - np.exp(-np.maximum(since_s, 0) / log_uniform(rng, 0.01, 0.2))


def _unit(shape: Floats) -> Floats:
    return shape / (np.abs(shape).max(initial=0) or 1)
