"""All sites heard as one, at the frequency of a track of lines."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.oscillations.channels import Channel, Phasors, smooth
from grid_pipeline.signals.oscillations.lines import MOST_SITES, loaded

_CONTEXT_S = 1800
_NOISE_CONTEXT_S = 900
_NEIGHBOURS = (*range(-6, -1), *range(2, 7))
_LONGEST_S = 240
_WIDE_S, _STRONG = 30, 100


@dataclass(frozen=True)
class Beam:
    """One phasor for each second from `first_s`, scaled to the site that swings most."""

    first_s: int
    frequency_hz: float
    carrier: Phasors
    """The track's own turning, which has been taken out of the phasors."""
    phasors: Phasors
    weights: Floats
    """Zero where no site that can see the oscillation has data."""
    noise: float
    """The variance of a mean over n seconds, times n."""
    noise_offset_hz: float
    """How far from the track the noise was measured."""
    site_count: int
    shortest_s: float
    """The least averaging, which keeps out other oscillations close by."""
    _envelopes: dict[int, Floats] = field(default_factory=dict)

    def seconds_for(self, amplitude: float | np.floating, clarity: float) -> int:
        """How long to average for this amplitude to be `clarity` times the noise."""
        least = max(self.shortest_s, 3 / self.frequency_hz)
        return int(np.clip(self.noise * (clarity / (amplitude + 1e-12)) ** 2, least, _LONGEST_S))

    def smoothed(self, seconds: int, span: slice) -> Phasors:
        return smooth(self.phasors[span], self.weights[span], seconds)

    def envelope(self, seconds: int) -> Floats:
        if seconds not in self._envelopes:
            self._envelopes[seconds] = np.abs(smooth(self.phasors, self.weights, seconds))
        return self._envelopes[seconds]


def form_beam(channels: Sequence[Channel], track: np.ndarray) -> Beam:
    """The sum of sites that keeps the track's oscillation and has the least ambient in it."""
    reach = track["window_s"].max() / 2
    begin, end = track["time_s"][0] - reach, track["time_s"][-1] + reach
    context_s = int(np.clip(5 * (end - begin), _NOISE_CONTEXT_S, _CONTEXT_S))
    span = slice(max(0, int(begin) - context_s), int(end) + context_s)
    seconds = np.arange(len(channels[0].coverage))[span]
    frequency_hz = float(np.average(track["frequency_hz"], weights=track["amplitude_hz"] ** 2))
    carrier = np.exp(2j * np.pi * np.cumsum(_course(track, seconds))).astype(np.complex64)
    able = [channel for channel in channels if frequency_hz < 1.02 * channel.highest_hz]
    phasors = np.stack([channel.demodulate(frequency_hz, span) for channel in able]) / carrier
    coverage = np.stack([channel.coverage[span] for channel in able])

    inside = slice(*np.searchsorted(seconds, [begin, end]))
    near = slice(max(0, inside.start - _NOISE_CONTEXT_S), inside.stop + _NOISE_CONTEXT_S)
    window_s, line, around, strength = _spectra(phasors, coverage, inside, near, end - begin)
    best = np.argsort(-strength)[:MOST_SITES]
    best = best[strength[best] > 0]
    phasors, coverage, line, around = phasors[best], coverage[best], line[best], around[best]
    noise = loaded(around @ around.conj().T / around.shape[1])
    # Cancelling what is already far below the oscillation gains nothing, and distorts it.
    noise += np.eye(len(best)) * 0.02 * track["amplitude_hz"].max() ** 2

    heard = _strongest_direction(line, noise).conj() @ phasors[:, inside]
    wave = np.nan_to_num(smooth(heard, coverage[:, inside].max(axis=0), window_s))
    shape = phasors[:, inside] @ wave.conj() / (coverage[:, inside] @ np.abs(wave) ** 2 + 1e-30)
    shape /= shape[np.abs(shape).argmax()]
    summed, variance = _least_noise_sum(phasors, coverage, shape, noise)
    # Sites that barely see it cannot say that it has stopped.
    limit = max(4 * variance[inside].min(), 6 * np.median(track["amplitude_hz"]) ** 2)
    weights = (variance <= limit).astype(float)
    level = _noise_level(summed[near] * weights[near], weights[near], window_s)
    shortest_s = 8
    if end - begin > 400:
        shortest_s = _shortest_mean(summed, weights, track, span.start)
    sizes = level, 4 / window_s, len(best), shortest_s
    return Beam(span.start, frequency_hz, carrier, summed, weights, *sizes)


def _spectra(
    phasors: Phasors, coverage: Floats, inside: slice, near: slice, length_s: float
) -> tuple[int, Phasors, Phasors, Floats]:
    """A window's length, each site's spectra at the line and around it, and their power's ratio.

    Noise is measured as near the line as its length allows, where a mode's hump is highest. A
    strong line's own wandering would count as noise there, so a wide window is tried first.
    """
    for window_s in (_WIDE_S, 2 * int(np.clip(length_s / 6, 30, 120))):
        line = _segments(phasors[:, inside], window_s, (0,))
        around = _without_transients(_segments(phasors[:, near], window_s, _NEIGHBOURS))
        line /= np.sqrt(coverage[:, inside].mean(axis=1, keepdims=True) + 1e-3)
        around /= np.sqrt(coverage[:, near].mean(axis=1, keepdims=True) + 1e-3)
        signal, noise = (np.mean(np.abs(part) ** 2, axis=1) for part in (line, around))
        strength = signal / (noise + 1e-30)
        if strength.max() > _STRONG:
            break
    return window_s, line, around, strength


def _shortest_mean(phasors: Phasors, weights: Floats, track: np.ndarray, first_s: int) -> int:
    """The shortest mean that holds little more than the track's own lines."""
    at = np.clip(track["time_s"].astype(int) - first_s, 0, len(weights) - 1)
    for seconds in (15, 30, 60):
        heard = np.nan_to_num(np.abs(smooth(phasors, weights, seconds)[at]))
        if np.median(heard / track["amplitude_hz"]) < 1.25:
            break
    return 3 * seconds // 2


def _course(track: np.ndarray, seconds: np.ndarray) -> Floats:
    """The frequency in each second, from the lines of each three minutes."""
    _, group = np.unique(track["time_s"] // 180, return_inverse=True)
    weights = (track["amplitude_hz"] * track["window_s"]) ** 2
    times, frequencies = (
        np.bincount(group, weights * track[name]) / np.bincount(group, weights)
        for name in ("time_s", "frequency_hz")
    )
    return np.interp(seconds, times, frequencies)


def _segments(phasors: Phasors, window_s: int, bins: tuple[int, ...]) -> Phasors:
    """These bins of each site's overlapping Hann windows, scaled as `Beam.noise` is."""
    sites, half = len(phasors), window_s // 2
    halves = np.zeros((sites, phasors.shape[1] // half + 2, half), np.complex64)
    halves.reshape(sites, -1)[:, half : half + phasors.shape[1]] = phasors
    basis = _basis(window_s, bins)
    return (halves[:, :-1] @ basis[:half] + halves[:, 1:] @ basis[half:]).reshape(sites, -1)


@cache
def _basis(window_s: int, bins: tuple[int, ...]) -> Phasors:
    taper = np.hanning(window_s + 1)[:-1, None]
    turns = np.outer(np.arange(window_s), bins) / window_s
    return (np.exp(-2j * np.pi * turns) * taper / np.linalg.norm(taper)).astype(np.complex64)


def _without_transients(around: Phasors) -> Phasors:
    """Windows with a disturbance in them, scaled down to count as ordinary ones."""
    power = (np.abs(around) ** 2).sum(axis=0).reshape(-1, len(_NEIGHBOURS)).sum(axis=1)
    limit = 3 * np.median(power[power > 0])
    return around * np.repeat(np.sqrt(limit / np.maximum(power, limit)), len(_NEIGHBOURS))


def _strongest_direction(line: Phasors, noise: Phasors) -> Phasors:
    from scipy.linalg import eigh

    return eigh(line @ line.conj().T, noise)[1][:, -1]


def _least_noise_sum(
    phasors: Phasors, coverage: Floats, shape: Phasors, noise: Phasors
) -> tuple[Phasors, Floats]:
    """Each second's estimate and its variance, from the sites that have that second."""
    bits = 1 << np.arange(len(shape))
    codes, pattern = np.unique(bits @ (coverage > 0.5), return_inverse=True)
    has = codes[:, None] & bits > 0
    matrices = np.where(has[:, :, None] & has[:, None, :], noise, np.eye(len(shape)))
    weights = np.linalg.solve(matrices, (has * shape)[:, :, None])[:, :, 0].conj()
    precision = (weights @ shape).real + 1e-30
    weights /= precision[:, None]
    filled = phasors / np.maximum(coverage, 0.5)
    return np.einsum("ts,st->t", weights[pattern], filled), 1 / precision[pattern]


def _noise_level(phasors: Phasors, weights: Floats, window_s: int) -> float:
    """From the median of the neighbouring frequencies, which the oscillation's edges pass by."""
    around = _segments(phasors[None], window_s, _NEIGHBOURS)
    power = np.abs(around.reshape(-1, len(_NEIGHBOURS))) ** 2
    known = np.abs(_segments(weights[None].astype(complex), window_s, (0,))[0])
    return float(np.median(power[known >= 0.7 * known.max()]) / np.log(2))
