"""From spectral lines to oscillations, each with its start, end and kind."""

from collections.abc import Sequence

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.oscillations.beam import Beam, form_beam
from grid_pipeline.signals.oscillations.channels import Channel
from grid_pipeline.signals.oscillations.extent import Span, best_tone, find_span
from grid_pipeline.signals.oscillations.lines import SAME_HZ, find_lines, tracks
from grid_pipeline.signals.oscillations.waves import UNDAMPED, Wave, refined

_SHORTEST_S, _FEWEST_CYCLES = 20, 6
# The lightest damping of a mode whose ambient swings must not pass for an oscillation.
_LIGHT_DAMPING = 0.01
# A mode's ambient swings often die away from a few mHz.
_SMALLEST_RINGDOWN_HZ = 0.006
_CLIP_S = 480
# For `_least_power`: a mode's damping, the margin over it, and an amplitude that always counts.
_IN_A_RECORDING, _IN_A_CLIP = (_LIGHT_DAMPING, 20, 0.02), (0.04, 8, 0.005)


def find_lasting(channels: Sequence[Channel], known: Sequence[Wave] = ()) -> list[Wave]:
    """The oscillations that stand out as lines, in order of time. A slow ringdown is one too.

    Lines within a `known` ringdown are left to it, and to the weaker modes that ring with it.
    """
    waves: list[Wave] = []
    ambient: list[np.ndarray] = []
    for track in sorted(tracks(find_lines(channels)), key=lambda t: -t["prominence"].max()):
        if _is_explained(track, [*known, *waves]) or any(
            _is_like(track, other) for other in ambient
        ):
            continue
        span = find_span(form_beam(channels, track), track)
        if span is None or _is_ambient(span):
            ambient.append(track)
        elif wave := _describe(span):
            waves.append(wave)
    return sorted(_without_echoes(waves, channels), key=lambda w: (w.start_s, w.frequency_hz))


def _is_explained(track: np.ndarray, waves: list[Wave]) -> bool:
    """Whether all its windows touch one wave of much its frequency, or a far larger ringdown."""
    reach, hz = track["window_s"] / 2, track["frequency_hz"].mean()
    first, last = float((track["time_s"] + reach).min()), float((track["time_s"] - reach).max())
    return any(
        abs(wave.frequency_hz - hz) < 2 * SAME_HZ
        or (wave.kind == "ringdown" and wave.amplitude_hz > 3 * track["amplitude_hz"].max())
        for wave in waves
        if wave.start_s < first and last < wave.stop_s
    )


def _is_like(track: np.ndarray, ambient: np.ndarray) -> bool:
    """Whether it is a shorter and somewhat fainter neighbour of a mode's ambient swing."""
    line, other = track[0], ambient[0]
    return bool(
        abs(line["time_s"] - other["time_s"]) < 1800
        and abs(line["frequency_hz"] - other["frequency_hz"]) < SAME_HZ
        and len(track) <= len(ambient)
        and 0.5 < track["amplitude_hz"].max() / ambient["amplitude_hz"].max() < 1
    )


def _is_ambient(span: Span) -> bool:
    """Whether a lightly damped mode, driven by the loads, could have made this by chance.

    It could not if the swing is far above that at other times, steady or rising for too long, or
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
    # A mode's swing forgets itself many times over in this long, so it cannot keep rising.
    if length * decay_per_s > 15 and _growth(span.amplitude, beam.noise) * length > 1:
        return False
    low, high = np.nanquantile(span.amplitude, [0.1, 0.9])
    if length * decay_per_s > 30 and low > 0.6 * high and power * length > 5 * chance * beam.noise:
        return False
    # A clip of a few minutes cannot show what is usual, and is seldom cut for its ambient.
    is_clip = beam.weights.sum() < _CLIP_S
    return high**2 < _least_power(beam, *(_IN_A_CLIP if is_clip else _IN_A_RECORDING))


def _least_power(beam: Beam, damping_ratio: float, times: float, alarming_hz: float) -> float:
    """So many times the variance of a mode whose flanks are the noise that was measured."""
    decay_per_s = damping_ratio * 2 * np.pi * beam.frequency_hz
    offset = 2 * np.pi * beam.noise_offset_hz
    variance = beam.noise * (offset**2 + decay_per_s**2) / (2 * decay_per_s)
    return min(times * variance, alarming_hz**2)


def _usual_power(span: Span) -> float:
    """The median before and after the span. NaN if too little of those times is known."""
    seconds = min(span.stop - span.start, 180)
    others = span.beam.envelope(seconds) ** 2
    others[max(0, span.start - seconds // 2) : span.stop + seconds // 2] = np.nan
    others = others[~np.isnan(others)]
    return float(np.median(others)) if len(others) > 3 * seconds else np.nan


def _sharpness(span: Span) -> float:
    """The power of the best pure tone, over what it leaves at the very nearest frequencies."""
    beam = span.beam
    size, tone = best_tone(beam, span.seconds)
    rest = ((beam.phasors * beam.carrier * tone.conj() - size) * beam.weights)[span.seconds]
    nearest = (
        np.fft.fft(rest).take(np.r_[-6:0, 1:7], mode="wrap") / beam.weights[span.seconds].sum()
    )
    return float(size**2 / (np.mean(np.abs(nearest) ** 2) + 1e-30))


def _describe(span: Span) -> Wave | None:
    from scipy.ndimage import median_filter

    beam, length = span.beam, span.stop - span.start
    seconds = beam.seconds_for(np.nanmedian(span.amplitude), clarity=30)
    phasors = np.nan_to_num(beam.smoothed(seconds, span.seconds))
    turning = phasors * beam.carrier[span.seconds]
    frequency_hz = refined(beam.frequency_hz, turning)
    # A median keeps a disturbance that falls within the oscillation from being taken for its peak.
    usual = median_filter(np.abs(phasors), 2 * min(length // 8, 45) + 1, mode="mirror")
    peak = int(usual.argmax())

    kind, growth_per_s = "sustained", np.nan
    if (decay_per_s := _decay(span)) > UNDAMPED * 2 * np.pi * frequency_hz:
        if usual[peak] < _SMALLEST_RINGDOWN_HZ:
            return None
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


def _decay(span: Span) -> float:
    """The rate of decay, if dying away from the start fits better than keeping on. Else 0."""
    beam, length = span.beam, span.stop - span.start
    seconds = beam.seconds_for(np.nanmax(span.amplitude), clarity=12)
    amplitude = np.abs(beam.smoothed(seconds, slice(span.start, span.stop + length + 20)))
    time = np.flatnonzero(~np.isnan(amplitude))
    rates = np.geomspace(0.7, 15, 40) / length
    decays = np.exp(-np.outer(rates, time))
    fits = (decays @ amplitude[time]) ** 2 / np.square(decays).sum(axis=1)
    level_fit = np.max(np.cumsum(amplitude[time]) ** 2 / np.arange(1, len(time) + 1))
    total = amplitude[time] @ amplitude[time]
    return float(rates[fits.argmax()]) if total - fits.max() < 0.7 * (total - level_fit) else 0.0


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


def _without_echoes(waves: list[Wave], channels: Sequence[Channel]) -> list[Wave]:
    """The strongest of each family of harmonics, and none of a strong wave's faint sidebands."""
    kept: list[Wave] = []
    for wave in sorted(waves, key=lambda wave: -wave.amplitude_hz):
        if any(_is_rung_by(wave, other) for other in kept):
            continue
        stronger = [other for other in kept if other.share_of(wave) > 0.8]
        during = [other for other in waves if other.share_of(wave) > 0.8] if stronger else []
        if not any(_is_echo(wave, other, during, channels) for other in stronger):
            kept.append(wave)
    return kept


def _is_rung_by(wave: Wave, stronger: Wave) -> bool:
    """Whether it is a mode that rings when the stronger starts or stops, and is quiet between."""
    if wave.kind == "growing" or stronger.kind == "ringdown":
        return False
    is_at_edge = min(abs(wave.peak_s - edge) for edge in (stronger.start_s, stronger.stop_s)) < 60
    return bool(is_at_edge and np.median(np.abs(wave.course)) < 0.4)


def _is_echo(wave: Wave, stronger: Wave, during: list[Wave], channels: Sequence[Channel]) -> bool:
    if abs(wave.frequency_hz - stronger.frequency_hz) < SAME_HZ:
        return True
    if stronger.share_of(wave) > 0.8:
        # Gaps that recur chop a wave, and so put lines beside it. The steps are what is chopped.
        span = slice(int(wave.start_s), int(wave.stop_s))
        chopped = max(3 * np.abs(np.diff(one.coverage[span])).mean() for one in channels)
        share = max(0.05, chopped * stronger.frequency_hz / wave.frequency_hz)
        if wave.amplitude_hz < share * stronger.amplitude_hz:
            return True
    pair = np.array([wave.frequency_hz, stronger.frequency_hz])
    for fundamental in during:
        orders = np.maximum(np.rint(pair / fundamental.frequency_hz), 1)
        if (np.abs(pair / orders - fundamental.frequency_hz) < 0.002).all():
            return True
    return False
