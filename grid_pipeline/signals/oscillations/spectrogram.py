"""A coarse spectrum of all sites through time, small enough to keep for years."""

from collections.abc import Iterable

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.signals.oscillations.channels import Channel

_WINDOW_S = 50
_BINS = slice(5, 151)
FREQUENCIES_HZ = np.arange(_BINS.start, _BINS.stop) / _WINDOW_S


def spectrogram(traces: Iterable[Floats], *, block_s: int) -> Floats:
    """Decibels over 1 Hz²/Hz for each block of these 10 Hz traces. NaN where they have no data."""
    from scipy.fft import rfft

    taper = np.hanning(_WINDOW_S * PMU_RATE_HZ).astype(np.float32)
    total = windows = np.zeros(1)
    for trace in traces:
        channel = Channel.of(trace, PMU_RATE_HZ)
        steps = channel.steps.reshape(-1, block_s // _WINDOW_S, len(taper))
        power = np.square(np.abs(rfft(steps * taper)[:, :, _BINS])).sum(axis=1)
        total = total + power / np.abs(channel.gain(FREQUENCIES_HZ)) ** 2
        windows = windows + channel.coverage.reshape(-1, block_s).sum(axis=1) / _WINDOW_S
    windows = np.where(windows >= 1, windows, np.nan)[:, None]
    return np.round(10 * np.log10(2 * total / windows / PMU_RATE_HZ / (taper @ taper) + 1e-15), 1)
