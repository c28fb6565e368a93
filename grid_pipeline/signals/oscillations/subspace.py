"""Poles from the covariances of ambient data, by canonical variate analysis.

The states are the combinations of the recent past that best predict the future. A pole is kept
only if it is also there in the model whose every state stands above chance.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.oscillations.channels import Phasors

LOW_DAMPING, VERY_LOW_DAMPING = 0.05, 0.03
"""Operators watch a mode below the first, and act below the second."""
_MODES_HZ = (0.1, 2.0)
_MAX_DAMPING_RATIO, _MAX_DAMPING_SD = 0.2, 0.02
PAST = 28
"""How many samples the past holds. A shorter one blurs modes that lie close together."""
_MOST_CHANNELS = 6
_FFT_LENGTH = 256


class Pole(NamedTuple):
    frequency_hz: float
    frequency_sd_hz: float
    damping_ratio: float
    damping_sd: float
    shape: Phasors
    """Each site's root-mean-square swing. The largest has phase 0."""


def damping_bounds(pole: Pole) -> tuple[float, float]:
    return pole.damping_ratio - 2.5 * pole.damping_sd, pole.damping_ratio + 2.5 * pole.damping_sd


def damping_state(upper_bound: float) -> str:
    """Damping is called low only where even the upper end of its interval is."""
    if upper_bound < VERY_LOW_DAMPING:
        return "very_low"
    if upper_bound < LOW_DAMPING:
        return "low"
    return "ok"


def lagged_sums(block: Floats, lags: int) -> Floats:
    """Element [k, i, j] is the sum over time of site i at t + k times site j at t."""
    from scipy.fft import irfft, rfft

    sites, length = block.shape
    step = _FFT_LENGTH - lags
    padded = np.zeros((sites, (length // step + 1) * step + lags))
    padded[:, :length] = block
    reaching = sliding_window_view(padded, _FFT_LENGTH, axis=1)[:, ::step]
    later = rfft(reaching).transpose(2, 0, 1).copy()
    earlier = rfft(reaching[:, :, :step], _FFT_LENGTH).conj().transpose(2, 1, 0).copy()
    return irfft(later @ earlier, axis=0)[: lags + 1]


def identify(covariances: Floats, *, samples: float, rate_hz: int) -> list[Pole]:
    """The modes in covariances at lags from 0 to twice the past's length, by frequency."""
    lags = len(covariances) // 2
    basis = _shared_directions(covariances)
    squares, to_state, transition = _states(basis.T @ covariances @ basis, lags)
    # The largest squared correlation that noise alone gives, with some to spare.
    chance = (2 * np.sqrt(len(squares)) + 3) ** 2 / samples
    least = int(np.count_nonzero(squares > chance))
    if least < 2:
        return []
    # The states left out would blur neighbouring modes together and overstate their damping.
    order = min(least * 3 // 2 + 2, len(squares))
    to_state = to_state[:, :order]
    transition = to_state.T @ transition @ to_state
    factors, right = np.linalg.eig(transition)
    left = np.linalg.pinv(right) if np.isrealobj(factors) else np.linalg.inv(right)
    poles = np.log(factors + 1e-12j) * rate_hz
    checks = np.log(np.linalg.eigvals(transition[:least, :least]) + 1e-12j) * rate_hz

    power = np.square(np.abs(left)).sum(axis=1)
    # How much of each mode's future its past foretells. The less, the more noise is in its pole.
    foretold = np.square(np.abs(left)) @ squares[:order] / power
    fresh = power * np.maximum(1 - np.abs(factors) ** 2, 0) / np.maximum(foretold, 1e-6)
    sampling = np.sqrt(fresh / samples / 2) * rate_hz / (np.abs(factors) + 1e-12)
    distances = np.abs(poles[:, None] - checks)
    nearest = distances.argmin(axis=1)
    drift = poles - checks[nearest]
    damping = -poles.real / np.abs(poles)
    damping_sd = np.hypot(sampling, drift.real / 2) / np.abs(poles)
    hz, hz_sd = poles.imag / (2 * np.pi), np.hypot(sampling, drift.imag / 2) / (2 * np.pi)
    is_mode = (
        (hz >= _MODES_HZ[0])
        & (hz <= _MODES_HZ[1])
        & (damping <= _MAX_DAMPING_RATIO)
        & (damping_sd < np.minimum(_MAX_DAMPING_SD, damping / 3))
        & (foretold > chance)
        & (distances.argmin(axis=0)[nearest] == np.arange(order))
        & (np.abs(drift) < -0.75 * poles.real)
    )
    # What each site does next, given the state.
    outputs = (covariances[1 : lags + 1] @ basis).swapaxes(0, 1).reshape(len(basis), -1) @ to_state
    shapes = (outputs @ right * np.sqrt(2 * power)).T
    shapes = (
        shapes * np.exp(-1j * np.angle(shapes[np.arange(order), np.abs(shapes).argmax(1)]))[:, None]
    )
    kept = sorted(np.flatnonzero(is_mode), key=hz.__getitem__)
    return [Pole(hz[k], hz_sd[k], damping[k], damping_sd[k], shapes[k]) for k in kept]


def _states(covariances: Floats, lags: int) -> tuple[Floats, Floats, Floats]:
    """The squared canonical correlations, largest first; the weights that make each state from
    the past; and the covariance of the next past with this one."""
    from scipy.linalg.lapack import dtrtri

    size = lags * covariances.shape[1]
    both_ways = np.concatenate([covariances[:0:-1].mT, covariances])

    def blocks(shifts: np.ndarray) -> Floats:
        return both_ways[len(covariances) - 1 + shifts].swapaxes(1, 2).reshape(size, size)

    def whitener(shifts: np.ndarray) -> Floats:
        ridge = 1e-9 * np.trace(covariances[0]) * np.eye(size)
        return dtrtri(np.linalg.cholesky(blocks(shifts) + ridge), lower=True)[0]

    rows, columns = np.ogrid[:lags, :lags]
    past = whitener(columns - rows)
    hankel = whitener(rows - columns) @ blocks(rows + columns + 1) @ past.T
    squares, directions = np.linalg.eigh(hankel.T @ hankel)
    return squares[::-1], past.T @ directions[:, ::-1], blocks(columns - rows + 1)


def _shared_directions(covariances: Floats) -> Floats:
    """The sites themselves or, of many, the combinations that swing most."""
    sites = covariances.shape[1]
    if sites <= _MOST_CHANNELS:
        return np.eye(sites)
    # A site's own noise is gone after a lag or two, and drift goes with the second difference.
    curved = np.diff(covariances[1:], 2, axis=0)
    return np.linalg.eigh((curved @ curved.mT).sum(axis=0))[1][:, -_MOST_CHANNELS:]
