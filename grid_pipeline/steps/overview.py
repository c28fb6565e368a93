"""Each channel's extremes in short bins, from which the explorer draws long views."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import SECOND_US
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.schema import FLOAT, SITE, TIME, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.signals.summaries.extremes import binned

CLEAN, RECORDED = "frequency_hz", "recorded_hz"
"""Two channels: frequency after cleaning, and as the files give it. The others are raw columns."""
NESO_CHANNELS = (CLEAN, RECORDED, "voltage", "status")
PMU_CHANNELS = (*NESO_CHANNELS, "angle", "current", "current_angle", "active_mw", "reactive_mvar")
NESO_BIN, PMU_BIN = 60 * SECOND_US, 10 * SECOND_US
Bins = dict[str, Floats]
"""The overview's columns, but for the time."""


def _columns(channels: Sequence[str]) -> Iterator[Column]:
    yield Column("time", TIME, "The bin's start. One with no sample has no row.")
    yield Column("valued_s", FLOAT, "For how long the clean series has a value.")
    meanings = {CLEAN: "clean frequency", RECORDED: "raw frequency"}
    for name in channels:
        for end in ("lowest", "highest"):
            meaning = meanings.get(name, f"raw `{name}`")
            yield Column(f"{end}_{name}", FLOAT, f"The {end} {meaning}.", is_nullable=True)


NESO_OVERVIEW = Table(*_columns(NESO_CHANNELS))
PMU_OVERVIEW = Table(SITE, *_columns(PMU_CHANNELS))


@step(NESO_OVERVIEW, "ingest", "neso", is_daily=True)
def neso_overview(neso_clean: Stored, neso_raw: Stored | None, part: Part) -> Rows:
    """Each minute's extremes, for the explorer."""
    return _overview(neso_clean, neso_raw, NESO_CHANNELS, part, NESO_BIN)


@step(PMU_OVERVIEW, "ingest", "pmu", is_daily=True, is_per_site=True)
def pmu_overview(pmu_clean: Stored, pmu_raw: Stored, part: Part) -> Rows:
    """Each channel's extremes in every 10 s, for the explorer."""
    return _overview(pmu_clean, pmu_raw, PMU_CHANNELS, part, PMU_BIN)


def _overview(
    clean: Stored, raw: Stored | None, channels: Sequence[str], part: Part, width: int
) -> Rows:
    start, stop = np.array(part.bounds).view(np.int64)
    edges = np.arange(start, stop + 1, width)
    bins = clean_bins(clean.read(["time", CLEAN]), clean.recording.rate_hz, edges)
    if raw:
        rows = raw.read(["time", "frequency_hz", *raw.recording.units])
        bins |= extremes(as_recorded(rows), edges)
    is_held = np.isfinite(list(bins.values())).any(axis=0)
    bins["valued_s"] = np.nan_to_num(bins["valued_s"])
    absent = {f"{end}_{name}": None for name in channels for end in ("lowest", "highest")}
    return {"time": edges[:-1][is_held]} | absent | {n: each[is_held] for n, each in bins.items()}


def as_recorded(raw: pa.Table) -> pa.Table:
    """Raw rows, with their columns named as channels."""
    return raw.rename_columns([RECORDED if name == CLEAN else name for name in raw.column_names])


def row_times_us(rows: pa.Table) -> Ints:
    return rows["time"].to_numpy().view(np.int64)


def extremes(rows: pa.Table, edges: Ints) -> Bins:
    times, bins = row_times_us(rows), {}
    for name in rows.drop_columns("time").column_names:
        values = rows[name].to_numpy()
        bins[f"lowest_{name}"] = binned(np.fmin, times, values, edges)
        bins[f"highest_{name}"] = binned(np.fmax, times, values, edges)
    return bins


def clean_bins(clean: pa.Table, rate_hz: int, edges: Ints) -> Bins:
    has_value = ~np.isnan(clean[CLEAN].to_numpy())
    counts = np.diff(np.searchsorted(row_times_us(clean)[has_value], edges))
    return extremes(clean, edges) | {"valued_s": np.where(counts, counts / rate_hz, np.nan)}
