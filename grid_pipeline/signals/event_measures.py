"""An event's size, its steepest rate of change, and the mode that it rings at."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.disturbance_measures import along, steepest_slopes

_BASELINE_S = 2
_FOLLOW_S = 30

_MODES_HZ = (0.1, 4.0)
_MAX_DAMPING_RATIO = 0.3
# What dies faster than this is the tail of a spike.
_MAX_DECAY_PER_S = 1.5
_FIT_S = (8, 40)
# A phase jump at the onset is no part of the ringing.
_SKIP_S = 0.5
_PENCIL_S, _PENCIL_POLES = 6, 8
_MIN_CYCLES = 2
_MIN_CLARITY = 3
_MIN_SHARE_OF_SIZE = 0.15


class Measures(NamedTuple):
    size_hz: float
    """The furthest move from the level just before the onset: negative for a fall."""
    max_rocof_hz_per_s: float
    oscillation_hz: float
    """NaN where the event does not clearly oscillate."""
    damping_ratio: float
    """Negative where the oscillation grows."""


def measure_event(frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int) -> Measures:
    size_hz = event_size(frequency_hz, onset, stop, rate_hz=rate_hz)
    least, most = (seconds * rate_hz for seconds in _FIT_S)
    first = onset + round(_SKIP_S * rate_hz)
    ringing = frequency_hz[first : first + np.clip(stop - onset, least, most)]
    mode_hz, damping_ratio, amplitude_hz = dominant_mode(ringing, rate_hz=rate_hz)
    if amplitude_hz < _MIN_SHARE_OF_SIZE * abs(size_hz):
        mode_hz = damping_ratio = np.nan
    rocof = steepest_rocof(frequency_hz, onset, stop, rate_hz=rate_hz)
    return Measures(size_hz, rocof, mode_hz, damping_ratio)


def level_before(frequency_hz: Floats, onset: int, *, rate_hz: int) -> float:
    """The median of the last samples before the onset, or NaN if they are all null."""
    before = frequency_hz[max(0, onset - _BASELINE_S * rate_hz) : onset]
    known = before[~np.isnan(before)]
    return float(np.median(known)) if len(known) else np.nan


def furthest_point(
    frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int, direction: int = 0
) -> int:
    """The index of the furthest move from the level before, in a direction or in either.

    A fall that outlasts its flags is followed to its nadir.
    """
    level_hz = level_before(frequency_hz, onset, rate_hz=rate_hz)
    move_hz = frequency_hz[onset : stop + _FOLLOW_S * rate_hz] - level_hz
    distance_hz = np.nan_to_num(along(move_hz, direction))
    reach = stop - onset
    while True:
        furthest = int(distance_hz[:reach].argmax())
        if furthest + 2 * rate_hz < reach or reach >= len(move_hz):
            return onset + furthest
        reach += 2 * rate_hz


def event_size(frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int) -> float:
    """The furthest move from the level before."""
    extreme_hz = frequency_hz[furthest_point(frequency_hz, onset, stop, rate_hz=rate_hz)]
    return float(extreme_hz - level_before(frequency_hz, onset, rate_hz=rate_hz))


def steepest_rocof(frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int) -> float:
    """The size of the steepest slope, spikes aside, over half a second or at 1 Hz a whole one."""
    slopes = steepest_slopes(frequency_hz, onset, stop, rate_hz=rate_hz)
    return abs(slopes[0 if rate_hz > 1 else 1])


def dominant_mode(frequency_hz: Floats, *, rate_hz: int) -> tuple[float, float, float]:
    """Frequency, damping ratio and amplitude of the strongest oscillation, or three NaNs.

    A matrix pencil fits damped exponentials up to the first gap. Its slow poles take up any trend.
    """
    none = (np.nan, np.nan, np.nan)
    known = frequency_hz[: np.argmax(np.append(np.isnan(frequency_hz), True))]
    if len(known) < 4 * _PENCIL_POLES:
        return none
    centred = known - known.mean()
    poles = _pencil_poles(centred, min(_PENCIL_S * rate_hz, len(known) // 2))
    time = np.arange(len(known))[:, None]
    # Each exponential peaks at 1, so that a growing one does not swamp the fit.
    basis = np.exp(np.log(poles) * (time - np.where(np.abs(poles) > 1, time[-1], 0)))
    parts = basis * np.linalg.lstsq(basis, centred)[0]
    misfit = np.sum(np.square(centred - parts.sum(axis=1).real))

    exponents = np.log(poles) * rate_hz
    modes_hz = exponents.imag / (2 * np.pi)
    damping_ratios = -exponents.real / np.maximum(np.abs(exponents), 1e-12)
    is_mode = (
        (modes_hz >= max(_MODES_HZ[0], _MIN_CYCLES * rate_hz / len(known)))
        & (modes_hz <= _MODES_HZ[1])
        & (np.abs(damping_ratios) <= _MAX_DAMPING_RATIO)
        & (np.abs(exponents.real) <= _MAX_DECAY_PER_S)
    )
    waves = 2 * parts.real * is_mode
    energies = np.square(waves).sum(axis=0)
    best = energies.argmax()
    if energies[best] <= _MIN_CLARITY * misfit:
        return none
    return float(modes_hz[best]), float(damping_ratios[best]), float(np.abs(waves[:, best]).max())


def _pencil_poles(samples: Floats, width: int) -> np.ndarray:
    """The factors by which the strongest exponentials in the samples change at each step."""
    hankel = np.ascontiguousarray(sliding_window_view(samples, width), dtype=np.float64)
    strongest = np.linalg.eigh(hankel.T @ hankel)[1][:, -_PENCIL_POLES:]
    poles = np.linalg.eigvals(np.linalg.lstsq(strongest[:-1], strongest[1:])[0]).astype(complex)
    return np.where(poles == 0, 1e-12, poles)
