"""PMU sites at the machines of one grid, with disturbances of every class and the truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.sources.simulator import national
from grid_pipeline.sources.simulator.shapes import event_shape, log_uniform
from grid_pipeline.sources.simulator.swing import Grid, Network

_EVENT_S = np.arange(3600 * PMU_RATE_HZ) / PMU_RATE_HZ
_DAMPING_RATIOS = (0.07, 0.02, 0.05)
_AMBIENT_SWING_HZ = 0.0003
# Large enough to stand out from this grid's ambient, so that the truth is there to be found.
_SIZES_HZ = {"impulse": (0.03, 0.3), "transient": (0.02, 0.15), "rise_fall": (0.06, 0.3)}
# In each round of eight slots, losses and inter-area swings reach every site. The rest are local.
_ROUND = ("rise_fall", "rise_fall", "transient", None, None, None, None, None)
_LOCAL = ("normal", "normal", "impulse", "impulse", "transient")


class Truth(NamedTuple):
    site: str
    onset: int
    label: str


class Simulation:
    """A chain of machines at 10 Hz: one at each site, and a larger one that nobody watches."""

    def __init__(
        self, sites: Sequence[str], seconds: int, *, seed: int, nominal_hz: float = 50.0
    ) -> None:
        self.sites, self.nominal_hz = sites, nominal_hz
        self.rng = rng = np.random.default_rng(seed)
        shares = np.append(np.linspace(1, 2, len(sites)), 3)
        shares /= shares.sum()
        ties = 0.04 * np.outer(shares, shares) + 0.3 * np.diag(shares[1:], 1)
        self.network = Network(Grid(), shares, ties, np.resize(_DAMPING_RATIOS, len(sites)))

        samples = seconds * PMU_RATE_HZ
        imbalance_mw = national.load_imbalance_mw(rng, samples, rate_hz=PMU_RATE_HZ)
        self.common_hz = nominal_hz + national.deviation_hz(imbalance_mw, rate_hz=PMU_RATE_HZ) / 2
        self.swings_hz = self.network.ambient_swings(rng, samples, rate_hz=PMU_RATE_HZ)
        self.swings_hz *= _AMBIENT_SWING_HZ / self.swings_hz.std()
        self.local_hz = [rng.normal(0, log_uniform(rng, 2e-4, 8e-4), samples) for _ in sites]

    def frequency_hz(self) -> dict[str, Floats]:
        return {
            site: self.common_hz + self.network.shapes[machine] @ self.swings_hz + local_hz
            for machine, (site, local_hz) in enumerate(zip(self.sites, self.local_hz, strict=True))
        }

    def power_mw(self) -> dict[str, Floats]:
        """What each site sends into the grid, about a steady 500 MW."""
        exports = self.network.exports(self.swings_hz / self.nominal_hz, rate_hz=PMU_RATE_HZ)
        return dict(zip(self.sites, 500 + national.DEMAND_MW * exports, strict=False))

    def add_loss(self, onset: int, *, machine: int, share: float) -> None:
        """Lose this share of all generation at one machine, or of demand where it is negative."""
        surplus = -share * np.exp(-_EVENT_S / national.REPLACEMENT_S)
        self._add(onset, *self._response(machine, surplus))

    def add_forced_oscillation(
        self, start_s: int, stop_s: int, *, machine: int, size_hz: float
    ) -> None:
        """A faulty governor drives one machine close to the slowest mode."""
        wave = np.sin(2 * np.pi * 1.04 * self.network.modes_hz[0] * _EVENT_S)
        surplus = wave * (stop_s - start_s > _EVENT_S)
        self._add(start_s * PMU_RATE_HZ, *self._response(machine, surplus, size_hz))

    def add_events(self, starts_s: Sequence[int], *, slot_s: int) -> list[Truth]:
        """One label for each site in each slot that starts then, in equal shares."""
        rng, truth = self.rng, []
        rounds = [rng.permutation(len(_ROUND)) for _ in range(-(-len(starts_s) // len(_ROUND)))]
        for start_s, turn in zip(starts_s, np.ravel(rounds), strict=False):
            onsets = PMU_RATE_HZ * (start_s + slot_s * rng.uniform(0.25, 0.5, len(self.sites)))
            if label := _ROUND[turn]:
                self._add_shared(label, int(onsets[0]))
                truth += [Truth(site, int(onsets[0]), label) for site in self.sites]
            else:
                truth += [self._add_local(site, int(onset)) for site, onset in enumerate(onsets)]
        return sorted(truth)

    def _add_shared(self, label: str, onset: int) -> None:
        """A loss, or a brief upset of one machine's power that sets them all swinging."""
        lasts_s = national.REPLACEMENT_S if label == "rise_fall" else 0.1
        surplus = int(self.rng.choice([-1, 1])) * np.exp(-_EVENT_S / lasts_s)
        machine = int(self.rng.integers(len(self.sites)))
        size_hz = log_uniform(self.rng, *_SIZES_HZ[label])
        self._add(onset, *self._response(machine, surplus, size_hz))

    def _add_local(self, machine: int, onset: int) -> Truth:
        label = str(self.rng.choice(_LOCAL))
        size_hz = log_uniform(self.rng, *_SIZES_HZ[label]) if label in _SIZES_HZ else None
        reached = self.local_hz[machine][onset : onset + len(_EVENT_S)]
        reached += event_shape(
            label, self.rng, samples=len(_EVENT_S), rate_hz=PMU_RATE_HZ, size_hz=size_hz
        )[: len(reached)]
        return Truth(self.sites[machine], onset, label)

    def _response(
        self, machine: int, surplus: Floats, size_hz: float | None = None
    ) -> tuple[Floats, Floats]:
        """The common frequency's and the modes', scaled so that the largest move is `size_hz`."""
        common = self.network.grid.deviation(surplus, rate_hz=PMU_RATE_HZ)
        swings = self.network.swings(machine, surplus, rate_hz=PMU_RATE_HZ)
        scale = self.nominal_hz
        if size_hz:
            scale = size_hz / np.abs(common + self.network.shapes[:-1] @ swings).max()
        return scale * common, scale * swings

    def _add(self, onset: int, common_hz: Floats, swings_hz: Floats) -> None:
        count = min(len(common_hz), len(self.common_hz) - onset)
        self.common_hz[onset : onset + count] += common_hz[:count]
        self.swings_hz[:, onset : onset + count] += swings_hz[:, :count]


def simulate_sites(
    sites: Sequence[str], seconds: int, *, seed: int, nominal_hz: float = 50.0, slot_s: int = 300
) -> tuple[dict[str, Floats], list[Truth]]:
    """Each site's frequency at 10 Hz, with an event or a calm moment in every slot."""
    simulation = Simulation(sites, seconds, seed=seed, nominal_hz=nominal_hz)
    truth = simulation.add_events(range(0, seconds - slot_s + 1, slot_s), slot_s=slot_s)
    return simulation.frequency_hz(), truth
