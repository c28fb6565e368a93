"""A site's samples in the form that the search for oscillations takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import SECOND_US

Phasors = NDArray[np.complexfloating[Any, Any]]


class Channel(NamedTuple):
    """Whole seconds of one quantity, at its own rate.

    It holds the change from each sample to the next. That flattens the spectrum, and lets a gap
    be zeros with no jump at its edges.
    """

    steps: Floats
    rate_hz: int
    coverage: Floats
    """The share of each second that is known."""

    @property
    def highest_hz(self) -> float:
        """What the sampling allows."""
        return 0.49 * self.rate_hz

    @classmethod
    def of(cls, values: Floats, rate_hz: int) -> Self:
        steps = np.full(len(values), np.nan, np.float32)
        np.subtract(values[1:], values[:-1], out=steps[1:], casting="same_kind")
        unknown = np.flatnonzero(np.isnan(steps))
        steps[unknown] = 0
        lost = np.bincount(unknown // rate_hz, minlength=len(values) // rate_hz)
        coverage = (1 - lost / rate_hz).astype(np.float32)
        return cls(steps, rate_hz, coverage)

    def gain(self, frequency_hz: Any) -> Any:
        """What taking steps does to a sinusoid's phasor."""
        return 1 - np.exp(-2j * np.pi * frequency_hz / self.rate_hz)

    def demodulate(self, frequency_hz: float, span: slice) -> Phasors:
        """Each second's phasor at this frequency, times its coverage, with phase from its start."""
        seconds = self.steps.reshape(-1, self.rate_hz)[span]
        carrier = np.exp(-2j * np.pi * frequency_hz * np.arange(self.rate_hz) / self.rate_hz)
        carrier *= 2 / self.rate_hz / self.gain(frequency_hz)
        pairs = carrier.astype(np.complex64).view(np.float32).reshape(-1, 2)
        return (seconds @ pairs).view(np.complex64)[:, 0]


def on_grid(times_us: Ints, channels: Sequence[Floats], *, rate_hz: int, seconds: int) -> Floats:
    """A row for each channel, NaN where a frame is lost. Times run from 0 up to `seconds`."""
    places = times_us * (rate_hz / SECOND_US)
    # Frames that all lie halfway between two places must not round to either by chance.
    places += 1.5 - np.angle(np.exp(2j * np.pi * places[:100]).sum()) / (2 * np.pi)
    grid = np.full((len(channels), seconds * rate_hz + 2), np.nan, channels[0].dtype)
    indices = places.astype(np.int64)
    for row, values in zip(grid, channels, strict=True):
        row[indices] = values
    return grid[:, 1:-1]


def smooth(phasors: Phasors, weights: Floats, seconds: int) -> Phasors:
    """The weighted mean under a bell that averages noise as `seconds` would. NaN in gaps."""
    from scipy.ndimage import uniform_filter1d

    width = round(seconds / 1.82) | 1
    both = np.stack([phasors * weights, weights])
    for _ in range(3):
        both = uniform_filter1d(both, width, mode="constant")
    return np.where(weights > 0, both[0] / np.maximum(both[1].real, 1e-9), np.nan)
