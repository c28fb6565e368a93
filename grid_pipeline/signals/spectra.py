"""Yule–Walker spectra and FFT peaks of many windows at once.

Samples lie along the last axis. A window that holds a NaN gives NaN.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from grid_pipeline.arrays import Floats, batches

WINDOW = 100
STEP = 50
ORDER = 10
PEAK_BINS = 129
FLOOR_DB = -200.0
"""The level of a constant window, whose power is zero."""

# A batch and its spectra fit in the processor's second-level cache. A power of two is a fifth
# slower, since its rows compete for the same cache lines.
_BATCH = 600


def differenced_windows(frequency_hz: Floats, *, step: int = STEP) -> Floats:
    """Windows of the first difference. Window i spans samples i × step to i × step + WINDOW."""
    steps = np.diff(np.asarray(frequency_hz, dtype=np.float64))
    if steps.shape[-1] < WINDOW:
        return np.empty((*steps.shape[:-1], 0, WINDOW))
    return sliding_window_view(steps, WINDOW, axis=-1)[..., ::step, :]


def spectrogram(
    frequency_hz: Floats, *, rate_hz: float, bins: int, order: int = ORDER, step: int = STEP
) -> Floats:
    """The Yule–Walker spectrum of each differenced window, in dB: (..., windows, bins)."""
    windows = differenced_windows(frequency_hz, step=step)
    return yule_walker_psd(windows, order=order, rate_hz=rate_hz, bins=bins)


def yule_walker_psd(windows: Floats, *, order: int, rate_hz: float, bins: int) -> Floats:
    """Power spectral density of each window, in dB, at `bins` frequencies from 0 to Nyquist."""
    spectra = Spectra(windows.reshape(-1, windows.shape[-1]), order=order, rate_hz=rate_hz)
    return spectra.psd_db(bins).reshape(*windows.shape[:-1], bins)


class Spectra:
    """The FFT and the Yule–Walker fit of each row, from which spectra and peaks are read."""

    def __init__(self, windows: Floats, *, order: int, rate_hz: float) -> None:
        covariance, peak_power = _second_moments(windows, order)
        coefficients, noise = _levinson_durbin(covariance)
        self.fft_peak = np.sqrt(peak_power)
        self._series = _cosine_series(coefficients)
        self._order, self._density = order, noise / rate_hz

    def psd_db(self, bins: int, dtype: DTypeLike = np.float64) -> Floats:
        """The power spectral density at `bins` frequencies from 0 to Nyquist: (windows, bins)."""
        response = self._series.T @ _cosines(self._order, np.linspace(0, np.pi, bins)).T
        return _to_decibels(np.divide(self._density[:, None], response, dtype=dtype))

    def peak_db(self) -> Floats:
        """The highest density of each window, among PEAK_BINS frequencies."""
        cosines = _cosines(self._order, np.linspace(0, np.pi, PEAK_BINS))
        least_response = np.empty_like(self._density)
        for batch in batches(len(least_response), _BATCH):
            least_response[batch] = (cosines @ self._series[:, batch]).min(axis=0)
        return _to_decibels(self._density / least_response)


def _levinson_durbin(covariance: Floats) -> tuple[Floats, Floats]:
    """AR coefficients φ(1..p) and the noise variance, a column to a window.

    statsmodels fits one window at a time, which is some 75 times slower.
    """
    coefficients = np.zeros_like(covariance[1:])
    noise = covariance[0].copy()
    for k in range(len(coefficients)):
        unexplained = covariance[k + 1] - _column_dot(coefficients[:k], covariance[k:0:-1])
        reflection = unexplained / np.where(noise > 0, noise, np.inf)
        coefficients[:k] -= reflection * coefficients[:k][::-1]
        coefficients[k] = reflection
        noise *= 1 - reflection**2
    return coefficients, noise


def _second_moments(windows: Floats, order: int) -> tuple[Floats, Floats]:
    """The autocovariance and the largest squared FFT magnitude of each row, from one FFT.

    The power spectrum without its first bin gives the circular autocovariance of the centred
    window. Taking away the few products that wrap round its end leaves the ordinary one.
    """
    count, length = windows.shape
    bins = np.arange(1, length // 2 + 1)
    weights = np.where(2 * bins == length, 1, 2) / length
    inverse = weights * _cosines(order, 2 * np.pi * bins / length).T
    covariance, peak_power = np.empty((order + 1, count)), np.empty(count)
    head, tail = np.empty((2, order, count))
    for batch in batches(count, _BATCH):
        columns = np.asarray(windows[batch], dtype=np.float64).T
        spectrum = np.fft.rfft(columns, axis=0)
        power = np.abs(spectrum)
        power *= power
        peak_power[batch] = power.max(axis=0)
        covariance[:, batch] = inverse @ power[1:]
        mean = spectrum[0].real / length
        np.subtract(columns[:order], mean, out=head[:, batch])
        np.subtract(columns[length - order :], mean, out=tail[:, batch])
    for lag in range(1, order + 1):
        covariance[lag] -= _column_dot(head[:lag], tail[-lag:])
    covariance /= length
    return covariance, peak_power


def _cosine_series(coefficients: Floats) -> Floats:
    """The c(k) of each column for which |1 − Σ φ(k) exp(−jωk)|² = Σ c(k) cos(ωk)."""
    order, count = coefficients.shape
    series = np.empty((order + 1, count))
    series[0] = 1 + _column_dot(coefficients, coefficients)
    for k in range(1, order + 1):
        series[k] = 2 * (_column_dot(coefficients[:-k], coefficients[k:]) - coefficients[k - 1])
    return series


def _cosines(order: int, angles: Floats) -> Floats:
    return np.cos(np.outer(angles, np.arange(order + 1)))


def _column_dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def _to_decibels(power: Floats) -> Floats:
    # NumPy's natural logarithm is vectorised on more processors than its log10.
    decibels = np.log(np.maximum(power, np.finfo(power.dtype).tiny))
    decibels *= 10 / math.log(10)
    return np.maximum(decibels, FLOOR_DB, out=decibels)
