"""Which site drives an oscillation, from the way that its energy flows.

Power counts as positive where it leaves the site for the grid.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.oscillations.channels import Channel
from grid_pipeline.signals.oscillations.waves import Wave

QUANTITIES = ("voltage", "angle", "current", "current_angle", "active_mw", "reactive_mvar")
_DEGREE = np.pi / 180
_SIGNIFICANT = 3
# Losses in lines and loads keep the source's share well under what the others absorb.
_MIN_BALANCE = 0.15
_MIN_PUSH = 0.2


class Flow(NamedTuple):
    """What a site does in each cycle of the oscillation, in MW times radians."""

    energy: float
    """∮ ΔP dΔθ + ΔQ dΔ(ln V). A site that damps the oscillation has a negative one."""
    energy_error: float
    push: float
    """The part of ΔQ that is in phase with Δ(ln V). A machine that resists a change of voltage
    has a negative one, and one whose exciter makes the change a positive one."""
    push_error: float


def measure_flow(
    wave: Wave, recorded: Mapping[str, Floats], *, rate_hz: int, first_s: int
) -> Flow | None:
    """From `frequency_hz` and any QUANTITIES on a grid from `first_s`. None without power."""

    def swing(values: Floats) -> tuple[complex, float]:
        return wave.phasor(Channel.of(values, rate_hz), first_s)

    has = {name: values for name, values in recorded.items() if not np.isnan(values).all()}
    if "frequency_hz" not in has:
        return None
    frequency, error = swing(has["frequency_hz"])
    angle, unit = (frequency / (1j * wave.frequency_hz), error / wave.frequency_hz), _DEGREE
    if "angle" in has:
        unit = _angle_unit(has["angle"], wave, angle[0], rate_hz, first_s)
        measured = wave.phasor(_unwrapped(has["angle"] * unit, rate_hz), first_s)
        # The angle shares the power's delay, so it is the better, unless it is a relative one.
        if _agree(measured[0], angle[0], wave.frequency_hz):
            angle = measured
    if "active_mw" not in has:
        if not {"voltage", "angle", "current", "current_angle"} <= has.keys():
            return None
        kilovolts = has["voltage"] / (1000 if np.nanmedian(has["voltage"]) > 2000 else 1)
        turned = np.exp(1j * unit * (has["angle"] - has["current_angle"]))
        power = np.sqrt(3) * kilovolts * has["current"] / 1000 * turned
        has |= {"active_mw": power.real, "reactive_mvar": power.imag}

    active, active_error = _product(swing(has["active_mw"]), angle)
    reactive, reactive_error = 0j, 0.0
    if "reactive_mvar" in has and "voltage" in has and (level := np.nanmedian(has["voltage"])) > 0:
        pair = _product(swing(has["reactive_mvar"]), swing(has["voltage"] / level))
        if np.isfinite(pair[0]):
            reactive, reactive_error = pair
    if not np.isfinite(active):
        return None
    energy_error = float(np.hypot(active_error, reactive_error))
    return Flow(active.imag + reactive.imag, energy_error, reactive.real, reactive_error)


def name_source(flows: Mapping[str, Flow]) -> tuple[str | None, str]:
    """The source, or None where no site clearly is, and the reason in words."""
    if not flows:
        return None, "No site has power or current."
    sites = list(flows)
    energy, energy_error, push, push_error = np.array(list(flows.values())).T
    first = int(energy.argmax())
    rest = np.delete(energy, first)
    if energy[first] > max(_SIGNIFICANT * energy_error[first], _MIN_BALANCE * np.abs(rest).sum()):
        if rest.max(initial=0) > energy[first] / 2:
            return None, "Several sites give out energy, and none stands out."
        return sites[first], "It gives out the oscillation’s energy."
    # A faulty exciter can absorb energy in a lossy network, while it drives the voltage.
    first = int(push.argmax())
    rivals = max(np.abs(np.delete(push, first)).sum(), _MIN_PUSH * np.abs(energy).sum())
    if len(sites) > 1 and push[first] > max(_SIGNIFICANT * push_error[first], rivals):
        return sites[first], "Its reactive power drives the voltage, as a faulty exciter’s does."
    return None, "No site clearly gives out energy, so the source may be one that is not measured."


def _product(first: tuple[complex, float], second: tuple[complex, float]) -> tuple[complex, float]:
    """The cross-spectrum of two swings over a cycle, and the error of either of its parts."""
    error = np.hypot(abs(first[0]) * second[1], abs(second[0]) * first[1]) / np.sqrt(2)
    return np.pi * first[0] * second[0].conjugate(), float(np.pi * error)


def _angle_unit(angle: Floats, wave: Wave, expected: complex, rate_hz: int, first_s: int) -> float:
    """Radians to the unit. Degrees that stay small are told by how far they swing."""
    as_radians, _ = wave.phasor(_unwrapped(angle, rate_hz), first_s)
    is_wrapped_within_a_turn = np.nanmax(np.abs(angle)) <= 2 * np.pi + 0.01
    ratio = abs(as_radians) / (abs(expected) + 1e-30)
    return 1.0 if ratio < 8 and (is_wrapped_within_a_turn or ratio > 0.5) else _DEGREE


def _unwrapped(radians: Floats, rate_hz: int) -> Channel:
    channel = Channel.of(radians, rate_hz)
    turns = np.rint(channel.steps / (2 * np.pi))
    return channel._replace(steps=channel.steps - 2 * np.pi * turns)


def _agree(measured: complex, expected: complex, frequency_hz: float) -> bool:
    """Within what a PMU's frequency filter can do: shrink the swing, and delay it by 0.15 s."""
    is_in_phase = abs(np.angle(measured * expected.conjugate())) < 0.5 + 0.95 * frequency_hz
    return bool(is_in_phase and abs(expected) / 2 < abs(measured) < 5 * abs(expected))
