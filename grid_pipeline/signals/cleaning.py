"""The cleaner that NESO and PMU series share: a regular grid, with a reason for every null."""

from dataclasses import dataclass

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.constants import DEAD_BUS_HZ, SECOND
from grid_pipeline.signals.resampling import nearest_cell, resample
from grid_pipeline.signals.runs import find_runs, run_indices

QUALITIES = ("measured", "interpolated", "missing", "stuck", "out_of_range", "dead_bus")
MEASURED, INTERPOLATED, MISSING, STUCK, OUT_OF_RANGE, DEAD_BUS = range(len(QUALITIES))
RANGE_HZ = 5.0
"""No working grid strays this far from nominal."""


@dataclass(frozen=True)
class Cleaned:
    """One value for each cell from `start_us` on. `quality` indexes QUALITIES."""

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
    span_us: Ints | None = None,
) -> Cleaned:
    """Clean samples whose times rise. Zeros are dropouts, repaired like any other short gap.

    The grid runs from the first sample to the last, or over a wider `span_us`.
    """
    span_us = times_us if span_us is None else span_us
    if not len(span_us):
        return Cleaned(0, np.empty(0), np.empty(0, np.int8))
    start_us = int(nearest_cell(span_us[:1], 0, rate_hz)[0]) * (SECOND // rate_hz)
    length = int(nearest_cell(span_us[-1:], start_us, rate_hz)[0]) + 1
    faults = _faults(times_us, frequency_hz, nominal_hz, max_gap_s + 1 / rate_hz, stuck_s, voltage)
    bad = np.flatnonzero(faults)
    good = faults == MEASURED if len(bad) else slice(None)
    values = resample(
        times_us[good], frequency_hz[good], start_us=start_us, length=length, rate_hz=rate_hz
    )
    quality = np.zeros(length, np.int8)
    np.maximum.at(quality, nearest_cell(times_us[bad], start_us, rate_hz), faults[bad])
    is_null = np.isnan(values)
    quality = np.maximum(quality, np.int8(MISSING)) * is_null
    _interpolate(values, quality, is_null, round(max_gap_s * rate_hz))
    return Cleaned(start_us, values, quality)


def _faults(
    times_us: Ints,
    values: Floats,
    nominal_hz: float,
    longest_step_s: float,
    stuck_s: float,
    voltage: Floats | None,
) -> Ints:
    faults = np.zeros(len(values), np.int8)
    faults[_stuck(times_us, values, longest_step_s, stuck_s)] = STUCK
    odd = np.flatnonzero(~((values >= nominal_hz - RANGE_HZ) & (values <= nominal_hz + RANGE_HZ)))
    faults[odd] = np.where(values[odd] == DEAD_BUS_HZ, DEAD_BUS, OUT_OF_RANGE)
    if voltage is not None and len(known := voltage[::100][voltage[::100] > 0]):
        faults[voltage < 0.1 * np.quantile(known, 0.9)] = DEAD_BUS
    faults[odd[(values[odd] == 0) | np.isnan(values[odd])]] = MISSING
    return faults


def _stuck(times_us: Ints, values: Floats, longest_step_s: float, stuck_s: float) -> Ints:
    """NESO fills outages with the last value, and a frozen PMU repeats its last frame."""
    is_held = values[1:] == values[:-1]
    is_held &= np.diff(times_us) <= longest_step_s * SECOND
    starts, lasts = find_runs(is_held)
    duration = times_us[lasts] - times_us[starts]
    is_long = duration + duration // (lasts - starts) >= stuck_s * SECOND
    return run_indices(starts[is_long], lasts[is_long] + 1)


def _interpolate(values: Floats, quality: Ints, is_null: Bools, longest: int) -> None:
    starts, stops = find_runs(is_null)
    is_short = (stops - starts <= longest) & (starts > 0) & (stops < len(values))
    starts, stops = starts[is_short], stops[is_short]
    cells = run_indices(starts, stops)
    cells = cells[quality[cells] == MISSING]
    if len(cells):
        neighbours = np.union1d(starts - 1, stops)
        values[cells] = np.round(np.interp(cells, neighbours, values[neighbours]), 6)
        quality[cells] = INTERPOLATED
