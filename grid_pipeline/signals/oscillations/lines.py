"""Spectral lines: peaks that stand above the neighbouring frequencies.

A line is compared with its neighbours in frequency and not in time, so one that lasts for ever or
grows slowly never becomes its own background.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.parallel import in_threads
from grid_pipeline.signals.oscillations.channels import Channel, Phasors
from grid_pipeline.signals.spans import find_spans

LOWEST_HZ = 0.095
SMALLEST_HZ = 0.0015
"""Calm mains hold bursts of about 1 mHz, which is also the step in which many PMUs report."""
MOST_SITES = 12
"""How many sites are combined at once."""
SAME_HZ = 0.02
LINE = np.dtype(
    [(name, float) for name in ("time_s", "window_s", "frequency_hz", "amplitude_hz", "prominence")]
)

_SHORT_S, _LONG_S = 60, 180
# A Hann window spreads a line over two bins either side.
_NEIGHBOURS = np.r_[-10:-2, 3:11]
# In a short window, a mode's hump alone can be many times its flanks.
_MIN_PROMINENCE = {_SHORT_S: 100, _LONG_S: 30}
# Up to here ambient swings are shared between sites, so that one site's cancels another's.
_SHARED_HZ = 2.0
_DOUBTS_PER_WINDOW = 2
_JOIN_S = 120


def find_lines(channels: Sequence[Channel]) -> np.ndarray:
    """Every line in every window, at one site or in a combination of sites, as LINE records."""
    found = list(in_threads(lambda channel: _search(channel, _SHORT_S).clear, channels))
    long = list(in_threads(lambda channel: _search(channel, _LONG_S), channels))
    found += [each.clear for each in long]
    if len(channels) > 1:
        doubts = map(np.concatenate, zip(*(each.doubts for each in long), strict=True))
        found.append(_combined([each.spectra for each in long], *doubts))
    return np.concatenate(found)


class _Search(NamedTuple):
    """One site's clear lines, and what `_combined` needs of its other peaks."""

    clear: np.ndarray
    spectra: Phasors
    doubts: tuple[np.ndarray, Ints, Ints, Floats]


def _search(channel: Channel, window_s: int) -> _Search:
    spectra = _spectra(channel, window_s)
    sizes = np.abs(spectra)
    frames, bins, excess = _peaks(sizes, channel, window_s)
    lines = _describe(sizes, frames, bins, channel, window_s)
    likely = np.flatnonzero(excess > _MIN_PROMINENCE[window_s] / 5)
    around = sizes[_around(frames[likely], bins[likely], sizes.shape, reach=2)]
    lines["prominence"][likely] = _prominence(sizes[frames, bins][likely], around)
    is_clear = lines["prominence"] > _MIN_PROMINENCE[window_s]
    if window_s == _SHORT_S:
        is_clear[is_clear] = _is_new(sizes, frames[is_clear], bins[is_clear])
    is_doubt = ~is_clear & (lines["frequency_hz"] < _SHARED_HZ)
    doubts = lines[is_doubt], frames[is_doubt], bins[is_doubt], excess[is_doubt]
    return _Search(lines[is_clear], spectra[:, : int(_SHARED_HZ * window_s) + 11].copy(), doubts)


def tracks(lines: np.ndarray) -> Iterator[np.ndarray]:
    """The lines in groups that hang together in frequency and time, each in order of time."""
    if not len(lines):
        return
    for key, gap in (("frequency_hz", SAME_HZ), ("time_s", _JOIN_S)):
        lines = lines[np.argsort(lines[key], kind="stable")]
        breaks = np.flatnonzero(np.diff(lines[key]) > gap) + 1
        if len(breaks):
            for group in np.split(lines, breaks):
                yield from tracks(group)
            return
    yield lines


def _spectra(channel: Channel, window_s: int) -> Phasors:
    """Hann windows that overlap by half. The first is centred on the first sample."""
    from scipy.fft import rfft

    length = window_s * channel.rate_hz
    frames = sliding_window_view(np.pad(channel.steps, (length // 2, length)), length)
    taper = (np.hanning(length + 1)[:-1] * 4 / length).astype(np.float32)
    frames = frames[:: length // 2]
    is_held = np.asarray(frames.any(axis=1))
    spectra = np.zeros((len(frames), length // 2 + 1), np.complex64)
    for start, stop in zip(*find_spans(is_held), strict=True):
        spectra[start:stop] = rfft(frames[start:stop] * taper, overwrite_x=True)
    return spectra


def _peaks(sizes: Floats, channel: Channel, window_s: int) -> tuple[Ints, Ints, Floats]:
    """The peaks that are large enough, with a quick figure for their power over their flanks'."""
    numbers = np.arange(sizes.shape[1])
    least = SMALLEST_HZ * np.abs(channel.gain(numbers / window_s)).astype(np.float32)
    least[: max(int(LOWEST_HZ * window_s), _NEIGHBOURS[-1] + 1)] = np.inf
    least[min(int(channel.highest_hz * window_s) + 1, len(least) - 1) :] = np.inf
    flat = sizes.ravel()
    at = np.flatnonzero(sizes > least)
    at = at[(flat[at] > flat[at - 1]) & (flat[at] >= flat[at + 1])]
    left, right = (
        sum(flat.take(at + side * offset, mode="clip") for offset in (4, 6, 8)) for side in (-1, 1)
    )
    excess = np.square(3 * flat[at].astype(float)) / (left * right + 1e-30)
    is_raised = excess > 4
    return *np.divmod(at[is_raised], sizes.shape[1]), excess[is_raised]


def _describe(
    sizes: Floats, frames: Ints, bins: Ints, channel: Channel, window_s: int
) -> np.ndarray:
    below, peak, above = (sizes[frames, bins + offset] for offset in (-1, 0, 1))
    lines = np.zeros(len(frames), LINE)
    lines["time_s"], lines["window_s"] = frames * window_s / 2, window_s
    lines["frequency_hz"] = (bins + 2 * (above - below) / (below + 2 * peak + above)) / window_s
    lines["amplitude_hz"] = peak / np.abs(channel.gain(bins / window_s))
    return lines


def _around(frames: Ints, bins: Ints, shape: tuple[int, ...], reach: int) -> tuple[Ints, Ints]:
    """Indices of each peak's neighbouring bins, in its own frame and `reach` either side."""
    rows = np.clip(frames[:, None] + np.arange(-reach, reach + 1), 0, shape[0] - 1)
    columns = bins[:, None] + _NEIGHBOURS
    columns = np.minimum(columns, 2 * (shape[1] - 1) - columns)
    return rows[:, :, None], columns[:, None, :]


def _prominence(peaks: Floats, around: Floats) -> Floats:
    """Power over the neighbours'. The peak's own frame counts alone if it is the noisier."""
    count, frames, bins = around.shape
    own = np.sort(around[:, frames // 2])[:, bins // 2]
    pooled = np.sort(around.reshape(count, frames * bins))[:, frames * bins // 2]
    return np.square(peaks / (np.maximum(own, pooled) + 1e-15))


def _is_new(sizes: Floats, frames: Ints, bins: Ints) -> Bools:
    """Whether each peak is far above its bin's usual size. A short window is for bursts alone,
    because it cannot tell a lasting line from a mode's hump."""
    rows = np.clip(frames[:, None] + np.arange(-24, 25, 2), 0, len(sizes) - 1)
    usual = np.sort(sizes[rows, bins[:, None]])[:, rows.shape[1] // 2]
    return sizes[frames, bins] > 4 * usual


def _combined(
    spectra: list[Phasors], lines: np.ndarray, frames: Ints, bins: Ints, excess: Floats
) -> np.ndarray:
    """Doubtful peaks that are clear once the sites are combined to cancel the ambient swings.

    A forced oscillation on a mode's frequency hides in that mode at every site, but it is not
    spread over the sites quite as the mode is.
    """
    order = np.lexsort((-excess, frames))
    order = order[np.sort(np.unique((frames * 10**4 + bins)[order], return_index=True)[1])]
    ranks = np.arange(len(order)) - np.searchsorted(frames[order], frames[order])
    order = order[ranks < _DOUBTS_PER_WINDOW]
    lines, frames, bins = lines[order], frames[order], bins[order]

    peaks = np.stack([site[frames, bins] for site in spectra], axis=1)
    chosen = np.argsort(-np.abs(peaks), axis=1)[:, :MOST_SITES]
    peaks = np.take_along_axis(peaks, chosen, axis=1).astype(complex)
    rows, columns = _around(frames, bins, spectra[0].shape, reach=4)
    places = (rows * spectra[0].shape[1] + columns).reshape(len(rows), 9 * len(_NEIGHBOURS))
    around = np.empty((*chosen.shape, places.shape[1]), np.complex64)
    for number, site in enumerate(spectra):
        peak, slot = np.nonzero(chosen == number)
        around[peak, slot] = site.take(places[peak])
    noise = loaded(around @ around.conj().mT)
    weights = np.linalg.solve(noise, peaks[:, :, None]).conj().mT
    heard = np.abs(weights.astype(np.complex64) @ around).reshape(len(rows), 9, len(_NEIGHBOURS))
    prominence = _prominence(np.abs(weights @ peaks[:, :, None])[:, 0, 0], heard)
    # Each site that is free to fit the peak raises what noise alone reaches.
    lines["prominence"] = prominence / (1 + (np.count_nonzero(peaks, axis=1) - 1) / 8)
    return lines[lines["prominence"] > _MIN_PROMINENCE[_LONG_S]]


def loaded(covariance: Phasors) -> Phasors:
    """Covariances that can be inverted, though a site is silent or a copy of another."""
    power = np.einsum("...ii->...i", covariance).real.astype(float)
    extra = 1e-3 * power + 1e-9 * power.max(axis=-1, keepdims=True) + 1e-30
    return covariance + extra[..., None] * np.eye(power.shape[-1])
