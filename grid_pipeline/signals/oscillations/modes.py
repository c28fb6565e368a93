"""The grid's own modes, from the small swings that loads keep exciting."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.signals.oscillations.subspace import Pole, identify, lagged_sums, past_lags

BLOCK_S = 1200
"""A window is two blocks."""
_SHORTEST_S = 540
_RATE_HZ = PMU_RATE_HZ // 2
_BLOCK = BLOCK_S * _RATE_HZ
_CELL = 5 * _RATE_HZ


class Mode(NamedTuple):
    start_s: float
    stop_s: float
    sites: list[int]
    pole: Pole


class Forcing(NamedTuple):
    """A lasting oscillation, which looks like a mode with no damping."""

    start_s: float
    stop_s: float
    frequency_hz: float


def ambient(trace: Floats) -> tuple[Floats, np.ndarray]:
    """A 10 Hz trace at 5 Hz with no drift, gaps or disturbances, and which 5 s cells are good."""
    from scipy.signal import lfilter

    pairs = trace[0::2] + trace[1::2]
    steps = (
        np.diff(pairs, prepend=np.nan).astype(np.float32).reshape(-1, _BLOCK // _CELL, _CELL) / 2
    )
    power = np.einsum("...i,...i", steps, steps)
    ranked = np.sort(power)
    known = np.count_nonzero(~np.isnan(power), axis=1)
    usual = ranked[np.arange(len(power)), np.maximum(known * 3 // 4 - 1, 0)]
    is_good = power <= 10 * usual[:, None]
    is_good &= usual[:, None] > 0
    steps[~is_good] = 0
    # Summing the steps again with a leak is a high-pass filter that a gap does not upset.
    return lfilter(np.float32([1]), np.float32([1, -0.95]), steps.ravel()), is_good.ravel()


def find_modes(traces: Sequence[Floats], forcings: Sequence[Forcing] = ()) -> Iterator[Mode]:
    """The modes of each two neighbouring blocks. The traces are whole blocks at 10 Hz."""
    swings, is_good = map(np.stack, zip(*map(ambient, traces), strict=True))
    swings = swings.reshape(len(traces), -1, _BLOCK)
    is_good = is_good.reshape(len(traces), -1, _BLOCK // _CELL)
    counts = is_good.sum(axis=2) * _CELL
    has_data = np.pad(counts.any(axis=0), (0, 2))
    lags = past_lags(len(traces))

    @lru_cache(2)
    def sums(block: int) -> Floats:
        return lagged_sums(swings[:, block], 2 * lags)

    for block in range(swings.shape[1] - 1):
        # Where a half is empty, a neighbouring window holds the same samples, and perhaps more.
        if not has_data[block] or (not has_data[block + 1] and has_data[block - 1]):
            continue
        both = slice(block, block + 2)
        count = counts[:, both].sum(axis=1)
        if count.max() < _SHORTEST_S * _RATE_HZ:
            continue
        sites = np.flatnonzero(count >= 0.85 * count.max())
        cells = np.flatnonzero(is_good[sites, both].any(axis=0))
        start_s, stop_s = block * BLOCK_S + np.array([cells[0], cells[-1] + 1]) * _CELL / _RATE_HZ
        forced = [f.frequency_hz for f in forcings if f.start_s < stop_s and f.stop_s > start_s]
        samples = count[sites].mean()
        covariances = (sums(block) + sums(block + 1))[:, sites[:, None], sites] / samples
        window = swings[sites, both].reshape(len(sites), -1)
        for pole in identify(covariances, samples=samples, rate_hz=_RATE_HZ):
            if not _is_forced(pole, forced) and not _is_line(pole, window):
                yield Mode(float(start_s), float(stop_s), sites.tolist(), pole)


def _is_forced(pole: Pole, forced: list[float]) -> bool:
    """Whether a lasting oscillation, one of its harmonics or an alias lies within the mode."""
    if not forced:
        return False
    hz, damping = pole.frequency_hz, pole.damping_ratio
    lines = np.outer(forced, [1, 2, 3])
    folded = np.abs(lines - _RATE_HZ * np.rint(lines / _RATE_HZ))
    return bool((np.abs(folded - hz) < max(0.02, 2 * damping * hz)).any())


def _is_line(pole: Pole, window: Floats) -> bool:
    """Whether a tone too faint to be listed as an oscillation sharpens or makes the peak."""
    from scipy.fft import rfft

    hz, damping = pole.frequency_hz, pole.damping_ratio
    if damping > 0.05:
        return False
    seconds = window.shape[1] / _RATE_HZ
    centre, reach = round(hz * seconds), max(12, round(1.5 * damping * hz * seconds))
    power = (
        np.abs(rfft(pole.shape.real.astype(np.float32) @ window)[centre - reach : centre + reach])
        ** 2
    )
    return bool(power.max() > 30 * np.median(power))
