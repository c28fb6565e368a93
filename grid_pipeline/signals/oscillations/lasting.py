"""From spectral lines to oscillations, each with its start, end and kind."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import fft, next_fast_len
from scipy.ndimage import maximum_filter1d, median_filter

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.signals.oscillations.beam import Beam, form_beam
from grid_pipeline.signals.oscillations.channels import Channel, Phasors
from grid_pipeline.signals.oscillations.lines import SAME_HZ, find_lines, tracks
from grid_pipeline.signals.oscillations.waves import UNDAMPED, Wave, refined

BRIDGED_S = 300
"""An oscillation that is there on both sides of a gap this short went on through it."""
_NEAR_EDGE_S = 300
_SHORTEST_S, _FEWEST_CYCLES = 20, 6
# The lightest damping of a mode whose ambient swings must not pass for an oscillation.
_LIGHT_DAMPING = 0.01
_ALARMING_HZ = 0.02


@dataclass(frozen=True)
class _Span:
    """A stretch of a beam, and its amplitude in each second."""

    beam: Beam
    start: int
    stop: int
    amplitude: Floats

    @property
    def seconds(self) -> slice:
        return slice(self.start, self.stop)


def find_lasting(channels: Sequence[Channel]) -> list[Wave]:
    """The oscillations that stand out as lines, in order of time. A slow ringdown is one too."""
    waves: list[Wave] = []
    ambient: list[np.void] = []
    for track in sorted(tracks(find_lines(channels)), key=lambda t: -t["prominence"].max()):
        top = track[track["prominence"].argmax()]
        if any(_explains(wave, track) for wave in waves) or _is_like(top, ambient):
            continue
        span = _extent(form_beam(channels, track), track)
        if span is None or _is_ambient(span):
            ambient.append(top)
        elif wave := _describe(span):
            waves.append(wave)
    return sorted(_without_echoes(waves), key=lambda wave: (wave.start_s, wave.frequency_hz))


def _explains(wave: Wave, track: np.ndarray) -> bool:
    reach = track["window_s"] / 2
    is_during = (track["time_s"] + reach > wave.start_s) & (track["time_s"] - reach < wave.stop_s)
    offset_hz = abs(np.median(track["frequency_hz"]) - wave.frequency_hz)
    return bool(is_during.all() and offset_hz < 2 * SAME_HZ)


def _is_like(line: np.void, ambient: list[np.void]) -> bool:
    """Whether a clearer and larger line close by has turned out to be a mode's ambient swing."""
    return any(
        abs(line["frequency_hz"] - other["frequency_hz"]) < SAME_HZ
        and abs(line["time_s"] - other["time_s"]) < 1800
        and line["amplitude_hz"] < other["amplitude_hz"]
        for other in ambient
    )


def _extent(beam: Beam, track: np.ndarray) -> _Span | None:
    """None if the beam bears out none of the lines, as when a mode's hump made them."""
    at = np.clip(track["time_s"].astype(int) - beam.first_s, 0, len(beam.weights) - 1)
    seconds = min(120, beam.seconds_for(np.median(track["amplitude_hz"]), clarity=8))
    heard = np.nan_to_num(np.abs(beam.smoothed(seconds)))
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
    for fitted_s in (len(beam.weights),) * 2 + (_NEAR_EDGE_S,) * 6:
        before = start, stop
        start -= _reach(beam, slice(start, min(stop, start + fitted_s)), outwards=-1)
        stop += _reach(beam, slice(max(start, stop - fitted_s), stop), outwards=1)
        if fitted_s == _NEAR_EDGE_S and (start, stop) == before:
            break
    seconds = beam.seconds_for(np.median(track["amplitude_hz"]), clarity=12)
    return _Span(beam, start, stop, np.abs(beam.smoothed(seconds, slice(start, stop))))


def _edge(beam: Beam, centre: float, line: np.void, outwards: int) -> int:
    """The last second, going out from a track's outermost line, with half the amplitude inside.

    A fading oscillation is followed down to the noise, by halving again. The ringing of the
    grid after a source has stopped is too quick for that, and is left out.
    """
    window = slice(max(0, int(centre - line["window_s"] / 2)), int(centre + line["window_s"] / 2))
    level = line["amplitude_hz"]
    for _ in range(2):  # A window that only touches the oscillation understates it.
        seconds = beam.seconds_for(level, clarity=6)
        amplitude = np.abs(beam.smoothed(seconds))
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
            seconds, amplitude = longer, np.abs(beam.smoothed(longer))
    return edge


def _reach(beam: Beam, span: slice, outwards: int) -> int:
    """How much further the span's own tone goes on in phase, where noise hides its envelope."""
    size, tone = _best_tone(beam, span)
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


def _best_tone(beam: Beam, span: slice) -> tuple[float, Phasors]:
    """The amplitude of the pure tone that fits the span best, and its phase over the whole beam."""
    values = (beam.phasors * beam.carrier * beam.weights)[span]
    spectrum = fft(values, next_fast_len(16 * len(values)))
    reach = int(SAME_HZ * len(spectrum))
    near = round(beam.frequency_hz * len(spectrum)) + np.arange(-reach, reach + 1)
    near %= len(spectrum)
    top = near[np.abs(spectrum[near]).argmax()]
    turns = top / len(spectrum) * (np.arange(len(beam.phasors)) - span.start)
    size = np.abs(spectrum[top]) / max(1, beam.weights[span].sum())
    return float(size), np.exp(1j * (2 * np.pi * turns + np.angle(spectrum[top])))


def _is_ambient(span: _Span) -> bool:
    """Whether a lightly damped mode, driven by the loads, could have made this by chance.

    It could not if the swing is far above that at other times, or too steady for too long, or
    too sharp a line for the flanks that such a mode would have.
    """
    beam, length = span.beam, np.count_nonzero(~np.isnan(span.amplitude))
    power = float(np.nanmedian(span.amplitude)) ** 2
    # Each site that was free to fit the track raises what chance alone reaches.
    chance = 22 + 3 * beam.site_count
    if power * length < chance * beam.noise or length < _SHORTEST_S / 2:
        return True
    decay_per_s = _LIGHT_DAMPING * 2 * np.pi * beam.frequency_hz
    if power > 1.5 * chance * _usual_power(span):
        return False
    if length * decay_per_s > 10 and _sharpness(span) > chance + 20:
        return False
    low, high = np.nanquantile(span.amplitude, [0.1, 0.9])
    if length * decay_per_s > 30 and low > 0.6 * high and power * length > 5 * chance * beam.noise:
        return False
    # The variance of such a mode whose flanks are the noise that was measured.
    offset = 2 * np.pi * beam.noise_offset_hz
    possible = beam.noise * (offset**2 + decay_per_s**2) / (2 * decay_per_s)
    return power < min(15 * possible, _ALARMING_HZ**2)


def _usual_power(span: _Span) -> float:
    """The median before and after the span. NaN if too little of those times is known."""
    seconds = min(span.stop - span.start, 180)
    others = np.abs(span.beam.smoothed(seconds)) ** 2
    others[max(0, span.start - seconds // 2) : span.stop + seconds // 2] = np.nan
    others = others[~np.isnan(others)]
    return float(np.median(others)) if len(others) > 3 * seconds else np.nan


def _sharpness(span: _Span) -> float:
    """The power of the best pure tone, over what it leaves at the very nearest frequencies."""
    beam = span.beam
    size, tone = _best_tone(beam, span.seconds)
    rest = ((beam.phasors * beam.carrier * tone.conj() - size) * beam.weights)[span.seconds]
    nearest = fft(rest).take(np.r_[-6:0, 1:7], mode="wrap") / beam.weights[span.seconds].sum()
    return float(size**2 / (np.mean(np.abs(nearest) ** 2) + 1e-30))


def _describe(span: _Span) -> Wave | None:
    beam, length = span.beam, span.stop - span.start
    seconds = beam.seconds_for(np.nanmedian(span.amplitude), clarity=30)
    phasors = np.nan_to_num(beam.smoothed(seconds, span.seconds))
    turning = phasors * beam.carrier[span.seconds]
    frequency_hz = refined(beam.frequency_hz, turning)
    # A median keeps a disturbance that falls within the oscillation from being taken for its peak.
    usual = median_filter(np.abs(phasors), 2 * min(length // 8, 45) + 1, mode="nearest")
    peak = int(usual.argmax())

    kind, growth_per_s = "sustained", np.nan
    if (decay_per_s := _decay(span)) > UNDAMPED * 2 * np.pi * frequency_hz:
        kind, growth_per_s = "ringdown", -decay_per_s
    elif length < max(_SHORTEST_S, _FEWEST_CYCLES / frequency_hz):
        return None
    elif (rise_per_s := _growth(span.amplitude, beam.noise)) > 0:
        kind, growth_per_s = "growing", rise_per_s
    return Wave(
        start_s=beam.first_s + span.start,
        stop_s=beam.first_s + span.stop,
        peak_s=beam.first_s + span.start + peak,
        kind=kind,
        frequency_hz=frequency_hz,
        damping_ratio=float(-growth_per_s / np.hypot(growth_per_s, 2 * np.pi * frequency_hz)),
        amplitude_hz=float(usual[peak]),
        course=turning / np.maximum(np.abs(turning), usual[peak] + 1e-30),
    )


def _decay(span: _Span) -> float:
    """The rate of decay, if dying away from the start fits better than keeping on. Else 0."""
    beam, length = span.beam, span.stop - span.start
    seconds = beam.seconds_for(np.nanmax(span.amplitude), clarity=12)
    amplitude = np.abs(beam.smoothed(seconds, slice(span.start, span.stop + length + 20)))
    time = np.flatnonzero(~np.isnan(amplitude))
    rates = np.geomspace(0.7, 15, 40) / length
    decays = np.exp(-np.outer(rates, time))
    fits = (decays @ amplitude[time]) ** 2 / np.square(decays).sum(axis=1)
    level_fit = np.max(np.cumsum(amplitude[time]) ** 2 / np.arange(1, len(time) + 1))
    return float(rates[fits.argmax()]) if fits.max() > level_fit else 0.0


def _growth(amplitude: Floats, noise: float) -> float:
    """The rate of a steady rise that is more than a source's first moments. Else 0."""
    rise = int(np.argmax(amplitude >= 0.9 * np.nanmax(amplitude))) + 1
    time = np.flatnonzero(amplitude[:rise] > 0)
    if len(time) < _SHORTEST_S or rise < min(300, len(amplitude) / 3):
        return 0.0
    if np.ptp(amplitude[time]) ** 2 * min(rise / 3, 240) < 50 * noise:
        return 0.0
    logs = np.log(amplitude[time])
    slope = np.polyfit(time, logs, 1)[0]
    if slope * rise < np.log(1.6) or np.corrcoef(time, logs)[0, 1] < 0.9:
        return 0.0
    return float(slope)


def _without_echoes(waves: list[Wave]) -> list[Wave]:
    """The strongest of each family of harmonics, and none of a strong wave's faint sidebands."""
    kept: list[Wave] = []
    for wave in sorted(waves, key=lambda wave: -wave.amplitude_hz):
        during = [other for other in waves if other.share_of(wave) > 0.8]
        if not any(other.share_of(wave) > 0.8 and _is_echo(wave, other, during) for other in kept):
            kept.append(wave)
    return kept


def _is_echo(wave: Wave, stronger: Wave, during: list[Wave]) -> bool:
    if abs(wave.frequency_hz - stronger.frequency_hz) < SAME_HZ:
        return True
    if stronger.share_of(wave) > 0.8 and wave.amplitude_hz < 0.03 * stronger.amplitude_hz:
        return True
    pair = np.array([wave.frequency_hz, stronger.frequency_hz])
    for fundamental in during:
        orders = np.maximum(np.rint(pair / fundamental.frequency_hz), 1)
        if (np.abs(pair / orders - fundamental.frequency_hz) < 0.002).all():
            return True
    return False
