"""The cleaner that every series shares: a regular grid, with a reason for every null."""

from dataclasses import dataclass

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.constants import DEAD_BUS_HZ, SECOND_US
from grid_pipeline.signals.cleaning import dead_bus, faults
from grid_pipeline.signals.cleaning.faults import RANGE_HZ, SLOWEST_STEP_S
from grid_pipeline.signals.cleaning.resampling import resample, slots_of
from grid_pipeline.signals.spans import find_spans, span_indices, spans_of

QUALITIES = (
    *("measured", "interpolated"),
    *("missing", "stuck", "out_of_range", "dead_bus", "flagged", "spike"),
)
MEASURED, INTERPOLATED, MISSING, STUCK, OUT_OF_RANGE, DEAD_BUS, FLAGGED, SPIKE = range(8)
UNUSABLE_STATUS = 0xF000
"""In C37.118's STAT word: two bits of data error, a clock out of lock, and a stamp on arrival."""
SPIKE_HZ = 0.2
"""Great Britain's frequency has stepped 0.151 Hz in a second, and stood out alone by 0.073 Hz."""
_STEPS_AROUND = 4


@dataclass(frozen=True)
class Cleaned:
    """One value for each slot of the grid from `start_us` on. `quality` indexes QUALITIES."""

    start_us: int
    frequency_hz: Floats
    quality: Ints


def clean(
    times_us: Ints,
    frequency_hz: Floats,
    *,
    rate_hz: int,
    nominal_hz: float,
    max_gap_s: float,
    stuck_s: float,
    voltage: Floats | None = None,
    earlier_voltage: float = 0,
    status: Floats | Ints | None = None,
    unusable_status: int = UNUSABLE_STATUS,
    spike_hz: float = SPIKE_HZ,
    span_us: Ints | None = None,
) -> Cleaned:
    """Clean samples whose times rise. Zeros are dropouts, repaired like any other short gap.

    The grid runs from the first sample to the last, or over a wider `span_us`. A grid of 1 Hz also
    takes a slower series, and drops lone spikes. On a faster one they are impulses, and are kept.
    `earlier_voltage` is the site's when it was last live, in case it is dead throughout.
    """
    step_us = SECOND_US // rate_hz
    slots, is_on_grid = slots_of(times_us, step_us)
    ends = [*slots[:1], *slots[-1:]]
    if span_us is not None and len(span_us):
        ends += [(time + step_us // 2) // step_us for time in (span_us[0], span_us[-1])]
    if not ends:
        return Cleaned(0, np.empty(0), np.empty(0, np.int8))
    first, length = int(min(ends)), int(max(ends) - min(ends)) + 1

    values = np.asarray(frequency_hz, float)
    reasons = np.zeros(len(values), np.int8)
    with np.errstate(invalid="ignore"):
        changes = np.diff(values)
    if len(values):
        usual_us = _typical_step_us(times_us)
        gap_s = max(max_gap_s + 1 / rate_hz, 1.5 * usual_us / SECOND_US)
        held = faults.held(times_us, changes, step_us=usual_us, stuck_s=stuck_s, gap_s=gap_s)
        reasons[held] = STUCK
        _mark_faults(reasons, times_us, values, changes, nominal_hz, voltage, earlier_voltage)
    if status is not None and status.any():
        reasons[np.nan_to_num(status).astype(np.int64) & unusable_status != 0] = FLAGGED
    if rate_hz == 1:
        reasons[faults.spikes(times_us, values, changes, reasons == 0, spike_hz)] = SPIKE

    bad = np.flatnonzero(reasons != MEASURED)
    if is_on_grid and len(values) == length:
        if not len(bad):
            return Cleaned(first * step_us, values, reasons)
        grid, quality, nulls = values.copy(), reasons, bad
        grid[bad] = np.nan
    else:
        slots -= first
        if is_on_grid:
            grid = np.full(length, np.nan)
            grid[slots] = values
            grid[slots[bad]] = np.nan
        else:
            good = reasons == MEASURED if len(bad) else slice(None)
            since_us = times_us[good] - first * step_us
            grid = resample(since_us, values[good], slots[good], length=length, step_us=step_us)
        quality = np.zeros(length, np.int8)
        np.maximum.at(quality, slots[bad], reasons[bad])
        quality = np.where(np.isnan(grid), np.maximum(quality, MISSING), np.int8(MEASURED))
        if rate_hz == 1:
            _bridge_slow_steps(grid, quality, slots)
        nulls = np.flatnonzero(quality > INTERPOLATED)
    starts, stops = spans_of(nulls)
    is_short = (stops - starts <= round(max_gap_s * rate_hz)) & (starts > 0) & (stops < length)
    _interpolate(grid, quality, starts[is_short], stops[is_short])
    return Cleaned(first * step_us, grid, quality)


def sampled_slowly(is_interpolated: Bools) -> Bools:
    """The seconds of a 1 Hz grid that lie where lone samples, five or more, have lines between."""
    starts, stops = find_spans(is_interpolated, join_within=1)
    is_slow = np.zeros(len(is_interpolated), bool)
    for start, stop in zip(starts, stops, strict=True):
        if np.count_nonzero(~is_interpolated[start:stop]) >= 3:
            is_slow[max(0, start - 1) : stop + 1] = True
    return is_slow


def slow_step_s(quality: Ints) -> float:
    """How far apart the samples are in the slowly sampled part of a 1 Hz grid, or 0 if under 1%."""
    is_measured, is_interpolated = quality == MEASURED, quality == INTERPOLATED
    if not is_interpolated.any():
        return 0
    samples = np.flatnonzero(sampled_slowly(is_interpolated) & is_measured)
    if len(samples) <= np.count_nonzero(is_measured) / 100:
        return 0
    return float(np.median(np.diff(samples)))


def _typical_step_us(times_us: Ints) -> int:
    """The median time between samples, or a second if there is only one."""
    stride = len(times_us) // 1024 + 1
    steps = times_us[1::stride] - times_us[:-1:stride]
    return max(1, int(np.median(steps))) if len(steps) else SECOND_US


def _mark_faults(
    reasons: Ints,
    times_us: Ints,
    values: Floats,
    changes: Floats,
    nominal_hz: float,
    voltage: Floats | None,
    earlier_voltage: float,
) -> None:
    """Where a sample has several faults, the one marked last is its reason."""
    far = np.flatnonzero(~((values >= nominal_hz - RANGE_HZ) & (values <= nominal_hz + RANGE_HZ)))
    reasons[faults.out_of_range(times_us, values, far, nominal_hz)] = OUT_OF_RANGE
    reasons[dead_bus.reading_noise(changes)] = DEAD_BUS
    reasons[far[values[far] == DEAD_BUS_HZ]] = DEAD_BUS
    reasons[far[(values[far] == 0) | np.isnan(values[far])]] = MISSING
    if voltage is not None:
        dead = dead_bus.without_voltage(voltage, changes, earlier_voltage)
        # A frame of zeros is a dropout. A dead bus still reads some voltage.
        reasons[dead[(reasons[dead] != MISSING) | (voltage[dead] > 0)]] = DEAD_BUS


def _bridge_slow_steps(grid: Floats, quality: Ints, slots: Ints) -> None:
    """Fill the seconds between samples that are as far apart as those around them."""
    steps = np.diff(slots)
    wide = np.flatnonzero(steps > 1)
    around = steps.take(wide[:, None] + np.arange(-_STEPS_AROUND, _STEPS_AROUND + 1), mode="wrap")
    usual = np.sort(around, axis=1)[:, _STEPS_AROUND]
    wide = wide[(steps[wide] <= 1.5 * usual) & (usual <= SLOWEST_STEP_S + 1)]
    starts, stops = slots[wide] + 1, slots[wide + 1]
    worst = np.maximum(quality[starts - 1], quality[stops])
    quality[span_indices(starts, stops)] = np.repeat(np.maximum(worst, MISSING), stops - starts)
    _interpolate(grid, quality, starts[worst == MEASURED], stops[worst == MEASURED])


def _interpolate(grid: Floats, quality: Ints, starts: Ints, stops: Ints) -> None:
    """Join the values either side of each span with a line, in slots that are merely missing."""
    slots = span_indices(starts, stops)
    slots = slots[quality[slots] == MISSING]
    if len(slots):
        neighbours = np.union1d(starts - 1, stops)
        grid[slots] = np.round(np.interp(slots, neighbours, grid[neighbours]), 6)
        quality[slots] = INTERPOLATED
