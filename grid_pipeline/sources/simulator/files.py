"""Simulated series saved as their publishers would save them, and the demo's set of files."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pyarrow import csv

from grid_pipeline.arrays import Floats
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.sources.simulator.national import DEMAND_MW, simulate_gb
from grid_pipeline.sources.simulator.sites import Simulation, Truth

_FRAME = np.timedelta64(1000 // PMU_RATE_HZ, "ms")
_DAY_S = 86_400

_DEMO_NESO_START, _DEMO_DAYS = "2024-01-30", 4
_DEMO_TRIPS_MW = {40_417: 1100, 231_130: -1200, 297_745: 1500}
_DEMO_PMU_START, _DEMO_HOURS = "2024-01-31T21:00", 7
# In seconds from that start. The trip holds frequency outside the band across the month's end.
_DEMO_TRIP_S, _DEMO_TRIP_MW = 3 * 3600 - 5, 1800
_DEMO_SLOTS_S = (*range(0, 10_500, 300), *range(11_400, 19_800, 300))
_DEMO_FORCED_S = (23_700, 24_600)
_DEMO_SITES = ("North", "Midlands", "South")


def write_neso(folder: Path, frequency_hz: Floats, *, start: str) -> list[Path]:
    """One file for each UTC month of a 1 Hz series, as NESO has spelled them since 2022."""
    times = np.datetime64(start, "s") + np.arange(len(frequency_hz))
    paths = []
    for month, rows in _periods(times, "M"):
        path = folder / f"fnew-{month.year}-{month.month}.csv"
        paths.append(_write(path, {"dtm": times[rows], "f": frequency_hz[rows]}, newline=b"\r\n"))
    return paths


def write_pmu(
    folder: Path,
    series: Mapping[str, Floats],
    *,
    start: str,
    nominal_hz: float = 50.0,
    power_mw: Mapping[str, Floats] | None = None,
) -> list[Path]:
    """One file for each site and day of 10 Hz series. A NaN is a dropout, written as zero."""
    paths = []
    for site, frequency_hz in series.items():
        times = np.datetime64(start, "ms") + np.arange(len(frequency_hz)) * _FRAME
        deviation_hz = np.nan_to_num(frequency_hz - nominal_hz)
        angle = (360 * np.cumsum(deviation_hz) / PMU_RATE_HZ + 180) % 360 - 180
        for day, rows in _periods(times, "D"):
            columns = {
                "pmu_id": pa.repeat(site, rows.stop - rows.start),
                "timestamp": times[rows],
                "voltage": np.round(230 + 10 * deviation_hz[rows], 2),
                "frequency": np.round(np.nan_to_num(frequency_hz[rows]), 4),
                "angle": np.round(angle[rows], 2),
            }
            if power_mw:
                columns["active_mw"] = np.round(power_mw[site][rows], 2)
            paths.append(_write(folder / f"{site}_{day}.csv", columns))
    return paths


def write_labels(path: Path, truth: list[Truth], *, start: str) -> Path:
    sites, onsets, labels = zip(*truth, strict=True)
    times = np.datetime64(start, "ms") + np.array(onsets) * _FRAME
    return _write(path, {"site": sites, "time": times, "label": labels})


def write_demo(folder: Path) -> dict[str, list[Path]]:
    """Four days of NESO's series, and three sites on the same grid across a month's end."""
    national = simulate_gb(_DEMO_DAYS * _DAY_S, seed=5, trips_mw=_DEMO_TRIPS_MW)
    simulation = Simulation(_DEMO_SITES, _DEMO_HOURS * 3600, seed=0)
    truth = simulation.add_events(_DEMO_SLOTS_S, slot_s=300)
    simulation.add_forced_oscillation(*_DEMO_FORCED_S, machine=1, size_hz=0.01)

    # The sites' frequency takes the slow series' place, and meets it at both ends and at the trip.
    first = (np.datetime64(_DEMO_PMU_START, "s") - np.datetime64(_DEMO_NESO_START)).astype(int)
    shared = national[first : first + _DEMO_HOURS * 3600]
    meetings = np.array([0, _DEMO_TRIP_S, len(shared) - 1])
    offsets = shared[meetings] - simulation.common_hz[meetings * PMU_RATE_HZ]
    times_s = np.arange(len(simulation.common_hz)) / PMU_RATE_HZ
    simulation.common_hz += np.interp(times_s, meetings, offsets)
    simulation.add_loss(_DEMO_TRIP_S * PMU_RATE_HZ, machine=0, share=_DEMO_TRIP_MW / DEMAND_MW)
    shared[:] = simulation.common_hz[::PMU_RATE_HZ].round(3)

    series = simulation.frequency_hz()
    for number, frequency_hz in enumerate(series.values(), start=1):
        frequency_hz[7919 * number :: 20_011] = np.nan
    series[_DEMO_SITES[0]][29_500:29_900] = np.nan
    del truth[::6]  # so that the review page has events to show
    return {
        "neso": write_neso(folder, national, start=_DEMO_NESO_START),
        "pmu": write_pmu(folder, series, start=_DEMO_PMU_START, power_mw=simulation.power_mw()),
        "labels": [write_labels(folder / "labels.csv", truth, start=_DEMO_PMU_START)],
    }


def _periods(times: np.ndarray, unit: Literal["M", "D"]) -> Iterator[tuple[Any, slice]]:
    """The date on which each month or day starts, and its rows."""
    first, last = times[[0, -1]].astype(f"datetime64[{unit}]")
    period = np.timedelta64(1, unit)
    edges = np.arange(first, last + 2 * period, period)
    rows = np.searchsorted(times, edges.astype(times.dtype)).tolist()
    for edge, start, stop in zip(edges.tolist(), rows, rows[1:], strict=False):
        yield edge, slice(start, stop)


def _write(path: Path, columns: Mapping[str, Any], newline: bytes = b"\n") -> Path:
    text = io.BytesIO()
    text.write(",".join(columns).encode() + b"\n")
    csv.write_csv(
        pa.table(columns), text, csv.WriteOptions(include_header=False, quoting_style="none")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.getvalue().replace(b"\n", newline))
    return path
