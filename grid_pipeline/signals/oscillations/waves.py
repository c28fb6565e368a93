"""One oscillation, and how much of it any measured quantity holds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from grid_pipeline.signals.oscillations.channels import Channel, Phasors

UNDAMPED = 0.003
"""A damping ratio nearer zero than this is neither a ringdown nor quick growth."""
_MEASURED_S = 1200
_SHIFTS = np.r_[-8:-2, 3:9]


def refined(frequency_hz: float, course: Phasors) -> float:
    """The frequency near this one at which phasors a second apart turn."""
    turn = np.vdot(course[:-1], course[1:]) * np.exp(-2j * np.pi * frequency_hz)
    return float(frequency_hz + np.angle(turn + 1e-30) / (2 * np.pi))


@dataclass(frozen=True)
class Wave:
    """Times are seconds from the channels' start."""

    start_s: float
    stop_s: float
    peak_s: float
    kind: str
    frequency_hz: float
    damping_ratio: float
    """NaN where it is sustained."""
    amplitude_hz: float
    course: Phasors
    """Its phasor at the start of each whole second from `start_s` on. The largest has size 1."""

    def share_of(self, other: Self) -> float:
        """How much of the other's time this one covers."""
        overlap = min(self.stop_s, other.stop_s) - max(self.start_s, other.start_s)
        return overlap / (other.stop_s - other.start_s)

    def frequency_at(self, time_s: float) -> float:
        """The frequency over the minutes around this time, since it may wander."""
        middle = int(np.clip(time_s - self.start_s, 0, len(self.course)))
        return refined(self.frequency_hz, self.course[max(0, middle - 300) : middle + 300])

    @property
    def measured(self) -> slice:
        """The seconds around its peak, over which its shape and source are measured."""
        first = int(np.ceil(self.start_s))
        start = max(first, min(int(self.peak_s) - _MEASURED_S // 2, int(self.stop_s) - _MEASURED_S))
        return slice(start, min(start + _MEASURED_S, first + len(self.course)))

    def phasor(self, channel: Channel, first_s: int = 0) -> tuple[complex, float]:
        """The wave's phasor at its peak in a channel that begins at `first_s`, and its error.

        The error is what the same fit finds at neighbouring frequencies. Both are NaN where the
        channel has too little of the wave's time, or is too slow for it.
        """
        span, first = self.measured, int(np.ceil(self.start_s))
        course = self.course[span.start - first : span.stop - first]
        own = slice(span.start - first_s, span.stop - first_s)
        coverage, power = channel.coverage[own], np.abs(course) ** 2
        energy = coverage @ power
        if energy <= 0.1 * power.sum() or self.frequency_hz > 1.02 * channel.highest_hz:
            return complex(np.nan), np.nan
        matched = channel.demodulate(self.frequency_hz, own) * course.conj()
        phasor = matched.sum() / energy
        rest = np.fft.fft(matched - phasor * coverage * power).take(_SHIFTS, mode="wrap")
        return complex(phasor), float(np.sqrt(np.mean(np.abs(rest) ** 2)) / energy)
