"""The grid's own modes, from the small swings that loads keep exciting."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Bools, Floats
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.signals.oscillations.subspace import PAST, Pole, identify, lagged_sums

BLOCK_S = 1200
"""A window is two blocks."""
_SHORTEST_S = 540
_RATE_HZ = PMU_RATE_HZ // 2
_BLOCK = BLOCK_S * _RATE_HZ
_FULL = 0.85
"""A site takes part if it has this share of what the fullest site has."""
_SEGMENT = 5 * _RATE_HZ
_KEPT = 0.95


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


def _ambient(traces: Sequence[Floats], skipped: Sequence[Forcing]) -> tuple[Floats, Bools]:
    """Each site's blocks at 5 Hz without drift, gaps or disturbances, and their good segments."""
    steps = np.full((len(traces), len(traces[0]) // 2), np.nan, np.float32)
    for row, trace in zip(steps, traces, strict=True):
        row[1:] = np.diff(trace[0::2] + trace[1::2]) / 2
        for forcing in skipped:
            first = max(0, int(forcing.start_s * _RATE_HZ))
            row[first : int((forcing.stop_s + 30) * _RATE_HZ)] = np.nan
    segments = steps.reshape(len(traces), -1, _BLOCK // _SEGMENT, _SEGMENT)
    power = np.einsum("...i,...i", segments, segments)
    known = np.count_nonzero(~np.isnan(power), axis=2, keepdims=True)
    usual = np.take_along_axis(np.sort(power), np.maximum(known * 3 // 4 - 1, 0), axis=2)
    is_good = (power <= 10 * usual) & (usual > 0)
    # A hole at one site alone looks like a mode of its own, so all share it where they can.
    counts = is_good.sum(axis=2, keepdims=True)
    is_shared = (is_good | (counts < _FULL * counts.max(axis=0))).all(axis=0)
    is_good &= is_shared | (is_shared.sum(axis=1, keepdims=True) < 0.6 * counts.max(axis=0))
    segments[~is_good] = 0
    return _leaky_sums(steps).reshape(len(traces), -1, _BLOCK), is_good


def _leaky_sums(steps: Floats) -> Floats:
    """Each row's steps summed again with a leak: a high-pass filter that a gap does not upset.

    This is `lfilter([1], [1, -_KEPT])`, but scipy.signal takes longer to import than a day's modes
    take to find.
    """
    from scipy.linalg.lapack import stbtrs

    bands = np.full((steps.shape[1], 2), [1, -_KEPT], np.float32).T
    return stbtrs(bands, steps.T, uplo="L", diag="U", overwrite_b=True)[0].T


def find_modes(traces: Sequence[Floats], forcings: Sequence[Forcing] = ()) -> Iterator[Mode]:
    """The modes of each two neighbouring blocks. The traces are whole blocks at 10 Hz.

    The time of a short forcing is left out. During a long one, only the modes beside it are.
    """
    long = [one for one in forcings if one.stop_s - one.start_s > 1.25 * BLOCK_S]
    swings, is_good = _ambient(traces, [one for one in forcings if one not in long])
    counts = is_good.sum(axis=2) * _SEGMENT
    has_data = np.pad(counts.any(axis=0), (0, 2))

    @lru_cache(2)
    def sums(block: int) -> Floats:
        return lagged_sums(swings[:, block], 2 * PAST)

    for block in range(swings.shape[1] - 1):
        # Where a half is empty, a neighbouring window holds the same samples, and perhaps more.
        if not has_data[block] or (not has_data[block + 1] and has_data[block - 1]):
            continue
        both = slice(block, block + 2)
        count = counts[:, both].sum(axis=1)
        if count.max() < _SHORTEST_S * _RATE_HZ:
            continue
        sites = np.flatnonzero(count >= _FULL * count.max())
        segments = np.flatnonzero(is_good[sites, both].any(axis=0))
        start_s, stop_s = (
            block * BLOCK_S + np.array([segments[0], segments[-1] + 1]) * _SEGMENT / _RATE_HZ
        )
        forced = [f.frequency_hz for f in long if f.start_s < stop_s and f.stop_s > start_s]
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
    from scipy.fft import ifft, rfft

    hz, damping = pole.frequency_hz, pole.damping_ratio
    if damping > 0.05:
        return False
    seconds = window.shape[1] / _RATE_HZ
    centre, reach = round(hz * seconds), max(12, round(1.5 * damping * hz * seconds))
    swing = pole.shape.real.astype(np.float32) @ window
    band = rfft(swing)[centre - reach : centre + reach]
    power = np.abs(band) ** 2
    # A tone that comes and goes is no sharper than a mode, but has its power in part of the time.
    course = np.abs(ifft(band)) ** 2
    course = course[np.abs(swing[:: len(swing) // len(band)][: len(band)]) > 1e-9]
    return bool(power.max() > 30 * np.median(power) or course.mean() > 4 * np.median(course))
