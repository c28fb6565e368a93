"""What the timeline draws of a series: its frames, or else each pixel's lowest and highest.

A view reads the coarsest of three levels that is fine enough: the samples, the overview tables, or
those tables binned again and kept in memory.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import DAY_US, MINUTE_US, SECOND_US
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.stored import Part, Stored, read_rows
from grid_pipeline.queries.published import find_sources
from grid_pipeline.signals.spans import find_spans
from grid_pipeline.signals.summaries.extremes import binned
from grid_pipeline.steps import overview
from grid_pipeline.steps.graph import graph
from grid_pipeline.steps.overview import CLEAN, RECORDED, Bins, row_times_us

SLOW = "neso"
"""The slow series' name in an address."""
VIEW_BINS = 1000
"""The most that a view is cut into. It may have half as many, where that saves reading a level."""
COARSE_BIN = 10 * MINUTE_US
REDUCERS = {"lowest": np.fmin, "highest": np.fmax, "valued": np.add}
Piece = tuple[Ints, Bins]
"""Bins, with the time at which each starts."""


@dataclass(frozen=True)
class Source:
    """A site or, with none, the slow series."""

    lake: Lake
    site: str | None
    clean: Stored

    @property
    def units(self) -> dict[str, str]:
        """Of each channel that it has."""
        return {CLEAN: "Hz", RECORDED: "Hz"} | self.clean.recording.units

    @property
    def days(self) -> list[str]:
        return [str(file.part.day) for file in self.clean.files]

    def path(self, form: str, day: str) -> Path:
        """Of a day's `raw`, `clean` or `overview` file."""
        step = graph()[f"pmu_{form}" if self.site else f"neso_{form}"]
        return step.path(self.lake, Part(day[:7], self.site, day=day))


def named_sources(lake: Lake) -> dict[str, Source]:
    """By their names in an address: the slow series, and then the sites."""

    def find() -> dict[str, Source]:
        found = sorted(find_sources(lake).items(), key=lambda item: item[0] is not None)
        return {site or SLOW: Source(lake, site, clean) for site, clean in found}

    return lake.remember("the explorer's sources", find)


def series_view(source: Source, channels: Sequence[str], start: int, stop: int) -> dict[str, Any]:
    """Its line for each channel that it has, and its gaps, between two times in microseconds."""
    channels = [name for name in channels if name in source.units]
    finest = overview.PMU_BIN if source.site else overview.NESO_BIN
    wanted = (stop - start) / VIEW_BINS
    levels = (COARSE_BIN, finest)
    level = next(
        (each for each in levels if each <= 2 * wanted), SECOND_US // source.clean.recording.rate_hz
    )
    width = level * math.ceil(wanted / level)
    edges = np.arange(start // width * width, stop + width + 1, width)
    first, last = (time[:10] for time in iso([edges[0], edges[-1] - 1]))
    days = [day for day in source.days if first <= day <= last]

    if level in levels:
        pieces = [_overview(source, day, channels, level) for day in days]
        bins = _binned_again(pieces, _names(channels), edges)
        lines = {name: _envelope(bins, name, edges) for name in channels}
    else:
        clean, raw = _samples(source, days, channels, edges)
        bins = _bins_of(source, clean, raw, edges)
        lines = {}
        for name in channels:
            rows = clean if name == CLEAN else raw
            is_sparse = len(rows) <= 2 * VIEW_BINS
            lines[name] = _frames(rows, name) if is_sparse else _envelope(bins, name, edges)
    return {"lines": lines, "gaps": _gaps(source, bins["valued_s"], edges)}


def read_ahead(source: Source, days: int) -> None:
    """Bin its latest days before a view asks for them."""
    for day in source.days[-days:]:
        if source.path("overview", day).exists():
            _overview(source, day, [CLEAN], COARSE_BIN)


def iso(times_us: Any) -> Any:
    return np.datetime_as_string(np.asarray(times_us, np.int64).view("datetime64[us]")).tolist()


def _names(channels: Sequence[str]) -> tuple[str, ...]:
    return "valued_s", *(f"{end}_{name}" for name in channels for end in ("lowest", "highest"))


def _samples(
    source: Source, days: list[str], channels: Sequence[str], edges: Ints
) -> tuple[pa.Table, pa.Table]:
    """The clean rows, and the raw rows of the other channels."""
    span = edges[[0, -1]].view("datetime64[us]")

    def read(form: str, columns: list[str]) -> pa.Table:
        paths = [source.path(form, day) for day in days if columns]
        found = [read_rows(p, "time", ["time", *columns], *span) for p in paths if p.exists()]
        empty = {"time": span[:0]} | {name: np.empty(0) for name in columns}
        return pa.concat_tables(found or [pa.table(empty)])

    columns = [CLEAN if name == RECORDED else name for name in channels if name != CLEAN]
    return read("clean", [CLEAN]), overview.as_recorded(read("raw", columns))


def _bins_of(source: Source, clean: pa.Table, raw: pa.Table, edges: Ints) -> Bins:
    rate_hz = source.clean.recording.rate_hz
    return overview.clean_bins(clean, rate_hz, edges) | overview.extremes(raw, edges)


def _overview(source: Source, day: str, channels: Sequence[str], level: int) -> Piece:
    """A day's bins. Until a run has made its overview, they come from its samples."""
    path = source.path("overview", day)
    try:
        changed_ns = path.stat().st_ctime_ns
    except FileNotFoundError:
        edges = _edges_of(day, level)
        return edges[:-1], _bins_of(source, *_samples(source, [day], channels, edges), edges)
    if level != COARSE_BIN:
        return _read_bins(path, _names(channels))
    return _edges_of(day, level)[:-1], _coarse(path, day, _names(list(source.units)), changed_ns)


def _edges_of(day: str, width: int) -> Ints:
    return np.datetime64(day, "us").astype(np.int64) + np.arange(0, DAY_US + 1, width)


def _read_bins(path: Path, names: Sequence[str]) -> Piece:
    rows = read_rows(path, columns=["time", *names])
    return row_times_us(rows), {name: rows[name].to_numpy() for name in names}


@lru_cache(20_000)
def _coarse(path: Path, day: str, names: tuple[str, ...], _changed_ns: int) -> Bins:
    return _binned_again([_read_bins(path, names)], names, _edges_of(day, COARSE_BIN))


def _binned_again(pieces: list[Piece], names: Sequence[str], edges: Ints) -> Bins:
    times, result = np.concatenate([edges[:0], *(times for times, _ in pieces)]), {}
    for name in names:
        values = np.concatenate([[], *(bins[name] for _, bins in pieces)])
        reduce = REDUCERS[name.partition("_")[0]]
        values = np.nan_to_num(values) if reduce is np.add else values
        result[name] = binned(reduce, times, values, edges)
    return result


def _plain(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _envelope(bins: Bins, channel: str, edges: Ints) -> dict[str, Any]:
    """Each bin's lowest and highest, evenly spaced, in the order in which the series tends."""
    pairs = np.column_stack([bins[f"lowest_{channel}"], bins[f"highest_{channel}"]])
    middles = np.pad(pairs.mean(axis=1), 1, "edge")
    is_falling = middles[2:] < middles[:-2]
    pairs[is_falling] = pairs[is_falling, ::-1]
    width = int(edges[1] - edges[0])
    return {"x0": iso(edges[0] + width // 4), "dx": width / 2000, "y": _plain(pairs.ravel())}


def _frames(rows: pa.Table, channel: str) -> dict[str, Any]:
    """Every sample, with a null wherever some are missing."""
    times, values = row_times_us(rows), rows[channel].to_numpy().astype(float)
    steps = np.diff(times)
    breaks = np.flatnonzero(steps > 1.5 * np.median(steps)) + 1 if len(steps) else steps
    times, values = np.insert(times, breaks, times[breaks - 1]), np.insert(values, breaks, np.nan)
    return {"x": iso(times), "y": _plain(values)}


def _gaps(source: Source, valued_s: Floats, edges: Ints) -> list[dict[str, Any]]:
    """Spans of bins in which the clean series has no value, and of those that lack only some."""
    series, valued_s = source.clean.recording, np.nan_to_num(valued_s)
    edges = edges.clip(series.first_us, series.last_us + SECOND_US // series.rate_hz)
    missing_s = np.diff(edges) / SECOND_US - valued_s
    is_lacking = missing_s > 0.5 / series.rate_hz
    return [
        {
            "start": iso(edges[start]),
            "end": iso(edges[stop]),
            "missing_s": round(missing_s[start:stop].sum(), 1),
            "is_whole": is_whole,
        }
        for is_whole in (False, True)
        for start, stop in zip(*find_spans(is_lacking & ((valued_s == 0) == is_whole)), strict=True)
    ]
