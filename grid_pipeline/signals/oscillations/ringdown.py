"""The mode that a disturbance rings at, fitted to all sites at once."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.oscillations.channels import Phasors

_MODES_HZ = (0.1, 4.0)
_MAX_DAMPING_RATIO = 0.3
# What dies faster than this is the tail of a spike.
_MAX_DECAY_PER_S = 1.5
_PENCIL_S, _POLES, _MOST_POLES = 6, 8, 20
_MIN_CYCLES = 2
_MIN_CLARITY = 3
# Poles that coincide must not make the fit singular.
_RIDGE = 1e-13


class Ringdown(NamedTuple):
    frequency_hz: float
    damping_ratio: float
    """Negative where it grows."""
    shape: Phasors
    """Each site's phasor where the swing is largest: at the start, or at the end if it grows."""
    errors: Floats
    """The standard error of each of those."""
    clarity: float
    """The mode's energy over that of the misfit, at the site where it is clearest."""


def fit_ringdown(traces: Floats, *, rate_hz: int) -> Ringdown | None:
    """The strongest oscillation in sites' traces that have no gaps, if there is a clear one.

    A matrix pencil fits damped exponentials that all sites share. Its slow poles take up any trend.
    """
    sites, length = traces.shape
    if length < 4 * _POLES:
        return None
    centred = traces - traces.mean(axis=1, keepdims=True, dtype=float)
    width = min(_PENCIL_S * rate_hz, length // 2)
    poles = _pencil_poles(centred, width, min(_POLES + 2 * (sites - 1), _MOST_POLES, width // 2))
    exponents = np.log(poles) * rate_hz
    modes_hz = exponents.imag / (2 * np.pi)
    damping_ratios = -exponents.real / np.maximum(np.abs(exponents), 1e-12)
    is_mode = (
        (modes_hz >= max(_MODES_HZ[0], _MIN_CYCLES * rate_hz / length))
        & (modes_hz <= _MODES_HZ[1])
        & (np.abs(damping_ratios) <= _MAX_DAMPING_RATIO)
        & (np.abs(exponents.real) <= _MAX_DECAY_PER_S)
    )
    if not is_mode.any():
        return None

    # Each exponential peaks at 1, so that a growing one does not swamp the fit.
    is_growing = np.abs(poles) > 1
    basis = np.vander(np.where(is_growing, 1 / poles, poles), length, increasing=True)
    basis[is_growing] = basis[is_growing, ::-1]
    products = basis.conj() @ basis.T
    norms = products.diagonal().real
    weights = np.linalg.solve(products + np.diag(_RIDGE * norms), basis.conj() @ centred.T)
    misfits = np.square(centred - (weights.T @ basis).real).sum(axis=1)
    energies = 2 * np.square(np.abs(weights)) * norms[:, None]
    best = (energies.sum(axis=1) * is_mode).argmax()
    clarity = np.max(energies[best] / (misfits + 1e-30))
    if clarity <= _MIN_CLARITY:
        return None
    mode = float(modes_hz[best]), float(damping_ratios[best])
    errors = 2 * np.sqrt(misfits / length / norms[best])
    return Ringdown(*mode, 2 * weights[best], errors, float(clarity))


def _pencil_poles(traces: Floats, width: int, count: int) -> Phasors:
    """The factors by which the strongest exponentials in the traces change at each step."""
    hankel = sliding_window_view(traces, width, axis=1).reshape(-1, width).copy()
    strongest = np.linalg.eigh(hankel.T @ hankel)[1][:, -count:]
    # The least-squares shift from all rows but the last to all but the first. The columns are
    # orthonormal, so its inverse has a closed form.
    shift, last = strongest[:-1].T @ strongest[1:], strongest[-1]
    shift += last[:, None] * (last @ shift) / max(1 - last @ last, 1e-12)
    poles = np.linalg.eigvals(shift).astype(complex)
    return np.where(poles == 0, 1e-12, poles)
