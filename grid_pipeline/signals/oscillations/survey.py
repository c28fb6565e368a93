"""Every oscillation in a stretch of one grid's recordings, with its shape and source."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.parallel import in_threads
from grid_pipeline.signals.oscillations.channels import Channel, Phasors
from grid_pipeline.signals.oscillations.lasting import find_lasting
from grid_pipeline.signals.oscillations.lines import SMALLEST_HZ
from grid_pipeline.signals.oscillations.ringdown import fit_ringdown
from grid_pipeline.signals.oscillations.source import Flow, name_source
from grid_pipeline.signals.oscillations.waves import UNDAMPED, Wave

_FIT_S = (15, 40)
# A phase jump at the onset is no part of the ringing.
_SKIP_S = 0.5
_SAME_EVENT_S = 10
_EDGE_S = 30
_CLEAR = 3


class Site(NamedTuple):
    channel: Channel
    """Its frequency at the best rate that there is."""
    trace: Floats
    """Its frequency at 10 Hz over the same time, NaN in gaps."""
    flow: Callable[[Wave], Flow | None]
    """Reads the site's power, which only a lasting oscillation needs."""


class Oscillation(NamedTuple):
    wave: Wave
    sites: list[str]
    shape: Phasors
    """In hertz, with the largest swing first and at phase 0."""
    is_clear: list[bool]
    energy_shares: Floats
    """Of the energy that all sites give out or absorb. NaN where it is not measured."""
    source_site: str | None
    source_reason: str


def survey(
    sites: Mapping[str, Site], events_s: Sequence[tuple[float, float]] = ()
) -> list[Oscillation]:
    """`events_s` are the onsets and ends of the disturbances that may ring, at any of the sites."""
    rung: list[Oscillation] = []
    latest_s = -np.inf
    for onset_s, end_s in sorted(events_s):
        if onset_s > latest_s + _SAME_EVENT_S:
            latest_s = onset_s
            if found := _ringdown(sites, onset_s, end_s):
                rung.append(found)
    plain = [one.wave for one in rung if one.wave.damping_ratio > 3 * UNDAMPED]
    waves = find_lasting([site.channel for site in sites.values()], plain)
    lasting = [wave for wave in waves if wave.kind != "ringdown"]
    oscillations = [one for one in rung if not _is_part(one.wave, lasting)]
    for wave in waves:
        is_known = any(abs(one.wave.start_s - wave.start_s) < _EDGE_S for one in oscillations)
        if wave.kind == "ringdown" and (is_known or _is_part(wave, lasting)):
            continue
        if found := _measured(sites, wave):
            oscillations.append(found)
    return sorted(oscillations, key=lambda one: (one.wave.start_s, one.wave.frequency_hz))


def _is_part(wave: Wave, lasting: list[Wave]) -> bool:
    """Whether it is a lasting oscillation itself, or the grid's answer to its start or stop."""
    for other in lasting:
        is_at_edge = (
            min(abs(wave.start_s - edge) for edge in (other.start_s, other.stop_s)) < _EDGE_S
        )
        is_inside = other.start_s < wave.start_s < other.stop_s
        if is_at_edge or (is_inside and abs(wave.frequency_hz - other.frequency_hz) < 0.05):
            return True
    return False


def _measured(sites: Mapping[str, Site], wave: Wave) -> Oscillation | None:
    fits = {name: wave.phasor(site.channel) for name, site in sites.items()}
    fits = {name: fit for name, fit in fits.items() if np.isfinite(fit[0])}
    if not fits:
        return None
    flows = {}
    if wave.kind != "ringdown":
        found = in_threads(lambda name: sites[name].flow(wave), fits)
        flows = {name: flow for name, flow in zip(fits, found, strict=True) if flow}
    return _oscillation(wave, fits, flows)


def _ringdown(sites: Mapping[str, Site], onset_s: float, end_s: float) -> Oscillation | None:
    first = round((onset_s + _SKIP_S) * PMU_RATE_HZ)
    stop = first + round(np.clip(end_s - onset_s, *_FIT_S) * PMU_RATE_HZ)
    traces = np.stack([site.trace[first:stop] for site in sites.values()])
    lengths = np.argmax(np.pad(np.isnan(traces), ((0, 0), (0, 1)), constant_values=True), axis=1)
    has_it = lengths >= 0.6 * lengths.max()
    traces = traces[has_it, : lengths[has_it].min()]
    if not (fit := fit_ringdown(traces, rate_hz=PMU_RATE_HZ)):
        return None
    amplitude_hz, range_hz = float(np.abs(fit.shape).max()), float(np.ptp(traces, axis=1).max())
    # Exponentials that are larger than the traces only cancel each other.
    if not max(SMALLEST_HZ, 0.05 * range_hz) < amplitude_hz < 1.5 * range_hz:
        return None
    if fit.damping_ratio > UNDAMPED:
        # Until a twentieth is left.
        kind, stop_s = "ringdown", onset_s + 3 / (fit.damping_ratio * 2 * np.pi * fit.frequency_hz)
        peak_s = onset_s
    elif fit.damping_ratio < -3 * UNDAMPED and fit.clarity > 10:
        kind, stop_s = "growing", (first + traces.shape[1]) / PMU_RATE_HZ
        peak_s = stop_s
    else:
        return None
    mode = fit.frequency_hz, fit.damping_ratio
    wave = Wave(onset_s, stop_s, peak_s, kind, *mode, amplitude_hz, np.empty(0, complex))
    names = [name for name, has in zip(sites, has_it, strict=True) if has]
    return _oscillation(
        wave, dict(zip(names, zip(fit.shape, fit.errors, strict=True), strict=True)), {}
    )


def _oscillation(
    wave: Wave, fits: Mapping[str, tuple[complex, float]], flows: Mapping[str, Flow]
) -> Oscillation:
    is_clear = {name: abs(phasor) > _CLEAR * error for name, (phasor, error) in fits.items()}
    # A noisy site's large figure is not a large swing.
    names = sorted(fits, key=lambda name: (not is_clear[name], -abs(fits[name][0])))
    shape = np.array([fits[name][0] for name in names])
    total = sum(abs(flow.energy) for flow in flows.values()) + 1e-30
    shares = np.array([flows[name].energy / total if name in flows else np.nan for name in names])
    source, reason = name_source(flows)
    if not len(wave.course) or wave.kind == "ringdown":
        reason = "A disturbance set it off, and no site keeps it going."
    shape *= np.exp(-1j * np.angle(shape[0]))
    return Oscillation(
        wave, names, shape, [is_clear[name] for name in names], shares, source, reason
    )
