"""Where an oscillation starts and ends, from its beam."""

from dataclasses import dataclass

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.signals.oscillations.beam import Beam
from grid_pipeline.signals.oscillations.channels import Phasors
from grid_pipeline.signals.oscillations.lines import SAME_HZ

BRIDGED_S = 300
"""An oscillation that is there on both sides of a gap this short went on through it."""
_NEAR_EDGE_S = 300


@dataclass(frozen=True)
class Span:
    """A stretch of a beam, and its amplitude in each second."""

    beam: Beam
    start: int
    stop: int
    amplitude: Floats

    @property
    def seconds(self) -> slice:
        return slice(self.start, self.stop)


def find_span(beam: Beam, track: np.ndarray) -> Span | None:
    """None if the beam bears out none of the lines, as when a mode's hump made them."""
    from scipy.ndimage import maximum_filter1d

    at = np.clip(track["time_s"].astype(int) - beam.first_s, 0, len(beam.weights) - 1)
    seconds = min(120, beam.seconds_for(np.median(track["amplitude_hz"]), clarity=8))
    heard = np.nan_to_num(beam.envelope(seconds))
    heard = maximum_filter1d(heard, 31)[at]
    track = track[
        heard > np.maximum(0.5 * track["amplitude_hz"], 3 * (beam.noise / seconds) ** 0.5)
    ]
    if not len(track):
        return None
    times, reach = track["time_s"] - beam.first_s, track["window_s"] / 2
    first, last = (times + reach).argmin(), (times - reach).argmax()
    start = _edge(beam, times[first], track[first], outwards=-1)
    stop = max(start, _edge(beam, times[last], track[last], outwards=1)) + 1
    # By the tone of the whole span, and then by that of either end, which may be much fainter.
    for fitted_s in (len(beam.weights), _NEAR_EDGE_S):
        for _ in range(6):
            before = start, stop
            start -= _reach(beam, slice(start, min(stop, start + fitted_s)), outwards=-1)
            stop += _reach(beam, slice(max(start, stop - fitted_s), stop), outwards=1)
            if before[0] - start + stop - before[1] < 5:
                break
        if stop - start <= _NEAR_EDGE_S:
            break
    seconds = beam.seconds_for(np.median(track["amplitude_hz"]), clarity=12)
    return Span(beam, start, stop, np.abs(beam.smoothed(seconds, slice(start, stop))))


def _edge(beam: Beam, centre: float, line: np.void, outwards: int) -> int:
    """The last second, going out from a track's outermost line, with half the amplitude inside.

    A fading oscillation is followed down to the noise, by halving again. The ringing of the
    grid after a source has stopped is too quick for that, and is left out.
    """
    window = slice(max(0, int(centre - line["window_s"] / 2)), int(centre + line["window_s"] / 2))
    level = line["amplitude_hz"]
    for _ in range(2):  # A window that only touches the oscillation understates it.
        seconds = beam.seconds_for(level, clarity=6)
        amplitude = beam.envelope(seconds)
        edge = window.start + int(np.nan_to_num(amplitude[window]).argmax())
        level = np.nan_to_num(amplitude[edge])
    while level > 0:
        ahead = amplitude[edge::outwards]
        known = _unbroken(~np.isnan(ahead))
        reached = int(np.argmax(np.append(ahead[known] < level / 2, True)))
        edge += outwards * int(known[max(0, reached - 1)])
        inside = amplitude[edge::-outwards][: seconds + (60 if outwards > 0 else 10)]
        level, before = np.nanmax(inside), level
        if level > 0.75 * before or beam.noise * (6 / level) ** 2 > 240:
            break
        if (longer := beam.seconds_for(level, clarity=6)) > seconds:
            seconds, amplitude = longer, beam.envelope(longer)
    return edge


def _reach(beam: Beam, span: slice, outwards: int) -> int:
    """How much further the span's own tone goes on in phase, where noise hides its envelope."""
    size, tone = best_tone(beam, span)
    if size**2 * beam.weights[span].sum() < 30 * beam.noise:
        return 0
    in_phase = (beam.phasors * beam.carrier * tone.conj()).real
    limit = max(2 * size, 5 * np.std(np.diff(in_phase[span], prepend=size)))
    ahead = slice(span.start if outwards < 0 else span.stop - 1, None, outwards)
    known = _unbroken(beam.weights[ahead] > 0)
    gains = np.clip(in_phase[ahead][known] - size / 2, -limit, limit)
    return int(known[np.cumsum(gains).argmax()]) if len(known) else 0


def _unbroken(is_known: Bools) -> Ints:
    """The known seconds, up to the first gap that is too long to bridge."""
    known = np.flatnonzero(is_known)
    return known[: np.argmax(np.append(np.diff(known, prepend=0) > BRIDGED_S, True))]


def best_tone(beam: Beam, span: slice) -> tuple[float, Phasors]:
    """The amplitude of the pure tone that fits the span best, and its phase over the whole beam."""
    from scipy.fft import fft, next_fast_len

    values = (beam.phasors * beam.carrier * beam.weights)[span]
    spectrum = fft(values, next_fast_len(16 * len(values)))
    reach = int(SAME_HZ * len(spectrum))
    near = round(beam.frequency_hz * len(spectrum)) + np.arange(-reach, reach + 1)
    near %= len(spectrum)
    top = near[np.abs(spectrum[near]).argmax()]
    turns = top / len(spectrum) * (np.arange(len(beam.phasors)) - span.start)
    size = np.abs(spectrum[top]) / max(1, beam.weights[span].sum())
    return float(size), np.exp(1j * (2 * np.pi * turns + np.angle(spectrum[top])))
