"""PMU sites on one grid, with disturbances of every class and the truth about them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.sources.simulator.national import deviation_hz, load_imbalance_mw
from grid_pipeline.sources.simulator.shapes import event_shape, log_uniform
from grid_pipeline.sources.simulator.swing import mode_response

_INTER_AREA_HZ = 0.5
_EVENT_SAMPLES = 3600 * PMU_RATE_HZ
# Large enough to stand out from this grid's ambient, so that the truth is there to be found.
_SIZES_HZ = {"impulse": (0.03, 0.3), "transient": (0.02, 0.15), "rise_fall": (0.06, 0.3)}
# In each round of eight slots, trips and inter-area swings reach every site. The rest are local.
_ROUND = ("rise_fall", "rise_fall", "transient", None, None, None, None, None)
_LOCAL = ("normal", "normal", "impulse", "impulse", "transient")


class Truth(NamedTuple):
    site: str
    onset: int
    label: str


def simulate_sites(
    sites: Sequence[str],
    seconds: int,
    *,
    seed: int,
    nominal_hz: float = 50.0,
    slot_s: int = 300,
) -> tuple[dict[str, Floats], list[Truth]]:
    """Each site's frequency at 10 Hz. Every slot holds one label for each site, in equal shares."""
    rng = np.random.default_rng(seed)
    samples, slot = seconds * PMU_RATE_HZ, slot_s * PMU_RATE_HZ
    series = {site: nominal_hz + ambient for site, ambient in _ambient(rng, sites, samples).items()}
    slots = samples // slot
    rounds = [rng.permutation(len(_ROUND)) for _ in range(-(-slots // len(_ROUND)))]
    truth = []
    for number, turn in zip(range(slots), np.ravel(rounds), strict=False):
        shared = _ROUND[turn]
        for reached in [list(sites)] if shared else [[site] for site in sites]:
            label = shared or str(rng.choice(_LOCAL))
            onset = number * slot + int(slot * rng.uniform(0.25, 0.5))
            truth += _disturb(rng, {site: series[site] for site in reached}, label, onset)
    return series, sorted(truth)


def _ambient(rng: np.random.Generator, sites: Sequence[str], samples: int) -> dict[str, Floats]:
    """The system's frequency, each site's share of an inter-area swing, and its own noise."""
    common = (
        deviation_hz(load_imbalance_mw(rng, samples, rate_hz=PMU_RATE_HZ), rate_hz=PMU_RATE_HZ) / 2
    )
    swing = mode_response(
        rng.standard_normal(samples),
        mode_hz=_INTER_AREA_HZ,
        damping_ratio=0.12,
        rate_hz=PMU_RATE_HZ,
    )
    swing *= 0.0006 / swing.std()
    return {
        site: common + share * swing + rng.normal(0, log_uniform(rng, 2e-4, 8e-4), samples)
        for site, share in zip(sites, np.linspace(1, -1, len(sites)), strict=True)
    }


def _disturb(
    rng: np.random.Generator, series: dict[str, Floats], label: str, onset: int
) -> list[Truth]:
    """Add one disturbance to these sites in place. It reaches each up to half a second late."""
    size_hz = log_uniform(rng, *_SIZES_HZ[label]) if label in _SIZES_HZ else None
    shape = event_shape(label, rng, samples=_EVENT_SAMPLES, rate_hz=PMU_RATE_HZ, size_hz=size_hz)
    shape *= np.linspace(1, 0, _EVENT_SAMPLES)
    truth = []
    for site, frequency_hz in series.items():
        arrival = onset + int(rng.integers(0, 6))
        # The two ends of a grid swing against each other, but rise and fall together.
        share = rng.choice([-1, 1]) * rng.uniform(0.6, 1) if label == "transient" else 1
        reached = frequency_hz[arrival : arrival + _EVENT_SAMPLES]
        reached += share * shape[: len(reached)]
        truth.append(Truth(site, arrival, label))
    return truth
