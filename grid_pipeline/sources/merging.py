"""One site's rows for a span of time, from every file that overlaps it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow.parquet as pq

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.lake.stored import between, read_shared_group
from grid_pipeline.sources.batches import Batch, join, pick
from grid_pipeline.sources.parsed import Parsed

COVERED_US = 150_000
"""Between two rows this close, another file's rows overlap even if their stamps differ."""


def by_precedence(files: Sequence[Parsed], month: str) -> list[Parsed]:
    """Files that lie mostly in the month come first, and among equals the latest upload."""
    return sorted(files, key=lambda parsed: parsed.main_month == month)[::-1]


def merge(files: Sequence[Parsed], site: str, start: int, stop: int, counts: Counter[str]) -> Batch:
    """Rows in time order, one for each time. Earlier files win, and what loses is counted."""
    kept: list[Batch] = []
    for parsed in files:
        rows = _read(parsed, site, start, stop, counts)
        for winner in kept:
            if (
                rows
                and rows["time"][0] <= winner["time"][-1]
                and rows["time"][-1] >= winner["time"][0]
            ):
                is_new = ~_overlap(rows, winner, counts)
                rows = pick(rows, is_new) if is_new.any() else {}
        if rows:
            kept.append(rows)
    if len(kept) <= 1:
        return kept[0] if kept else {}
    rows = join(sorted(kept, key=lambda rows: rows["time"][0]))
    return rows if _is_rising(rows["time"]) else pick(rows, np.argsort(rows["time"], kind="stable"))


def _read(parsed: Parsed, site: str, start: int, stop: int, counts: Counter[str]) -> Batch:
    groups = [
        group
        for group, (owner, first, last, _) in enumerate(parsed.notes["groups"])
        if owner == site and first < stop and last >= start
    ]
    if not groups:
        return {}
    pieces = []
    with pq.ParquetFile(parsed.path, page_checksum_verification=True) as file:
        for group in groups:
            table = read_shared_group(file, group, tuple(file.schema_arrow.names))
            table = between(table, "time", np.datetime64(start, "us"), np.datetime64(stop, "us"))
            rows = {name: table[name].to_numpy() for name in table.column_names}
            pieces.append(rows | {"time": rows["time"].view(np.int64)})
    if not sum(len(piece["time"]) for piece in pieces):
        return {}
    rows = join(pieces)
    return rows if _is_rising(rows["time"]) else _tidy(rows, counts)


def _tidy(rows: Batch, counts: Counter[str]) -> Batch:
    """Sort one file's rows, and keep the first of those that share a time."""
    steps = np.diff(rows["time"])
    if np.sum(steps < 0) > np.sum(steps > 0):  # newest first
        rows, steps = pick(rows, np.arange(len(steps), -1, -1)), -steps
    counts["out_of_order_rows"] += int(np.sum(steps < 0))
    rows = pick(rows, np.argsort(rows["time"], kind="stable"))
    is_first = np.diff(rows["time"], prepend=rows["time"][0] - 1) > 0
    winners = rows["frequency_hz"][is_first][np.cumsum(is_first) - 1]
    _count(counts, ~is_first, rows["frequency_hz"] == winners)
    return pick(rows, is_first)


def _overlap(rows: Batch, winner: Batch, counts: Counter[str]) -> Bools:
    times = winner["time"]
    after = np.searchsorted(times, rows["time"]).clip(max=len(times) - 1)
    before = (after - 1).clip(min=0)
    is_same_time = times[after] == rows["time"]
    is_between = (times[before] < rows["time"]) & (rows["time"] < times[after])
    is_lost = is_same_time | (is_between & (times[after] - times[before] <= COVERED_US))
    _count(counts, is_lost, is_same_time & (winner["frequency_hz"][after] == rows["frequency_hz"]))
    return is_lost


def _count(counts: Counter[str], is_lost: Bools, is_equal: Bools) -> None:
    counts["duplicate_rows"] += int(np.sum(is_lost & is_equal))
    counts["conflicting_rows"] += int(np.sum(is_lost & ~is_equal))


def _is_rising(times: Ints) -> bool:
    return bool((times[1:] > times[:-1]).all())
