"""One site's day from every file that has rows in it."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.constants import DAY_US, SECOND_US
from grid_pipeline.lake.parts import Part, Recording
from grid_pipeline.sources.reading.batches import Batch, join, pick

COUNTS = ("duplicate_rows", "conflicting_rows", "out_of_order_rows")
COVERED_US = 150_000
"""Between two rows this close, another file's rows overlap even if their stamps differ."""


def merge(files: Iterable[Batch], counts: Counter[str]) -> Batch:
    """Each file's tidy rows as one, in order. Those given first win, and what loses is counted."""
    kept: list[Batch] = []
    spans = np.empty((0, 2), np.int64)
    for rows in files:
        first, last = rows["time"][[0, -1]]
        for index in np.flatnonzero((spans[:, 0] <= last) & (spans[:, 1] >= first)):
            rows = pick(rows, ~_overlap(rows, kept[index], counts))
        if len(rows["time"]):
            kept.append(rows)
            spans = np.vstack([spans, rows["time"][[0, -1]]])
    rows = join(sorted(kept, key=lambda rows: rows["time"][0]))
    return rows if _is_rising(rows["time"]) else pick(rows, np.argsort(rows["time"], kind="stable"))


def tidy(rows: Batch, counts: Counter[str]) -> Batch:
    """Sort one file's rows, and keep the first of those that share a time."""
    if _is_rising(rows["time"]):
        return rows
    steps = np.diff(rows["time"])
    if np.sum(steps < 0) > np.sum(steps > 0):  # newest first
        rows, steps = pick(rows, np.arange(len(steps), -1, -1)), -steps
    counts["out_of_order_rows"] += int(np.sum(steps < 0))
    rows = pick(rows, np.argsort(rows["time"], kind="stable"))
    is_first = np.diff(rows["time"], prepend=rows["time"][0] - 1) > 0
    winners = rows["frequency_hz"][is_first][np.cumsum(is_first) - 1]
    _count(counts, ~is_first, rows["frequency_hz"] == winners)
    return pick(rows, is_first)


def describe(recording: Recording, part: Part, rows: Batch) -> None:
    """Fill in what a day's tidy rows say of their series."""
    times, sample = rows["time"], rows["frequency_hz"][:: len(rows["time"]) // 4096 + 1]
    near = {hz: np.count_nonzero(np.abs(sample - hz) < 3) for hz in (50, 60)}
    recording.nominal_hz = max(near, key=near.__getitem__) if any(near.values()) else None
    recording.first_us, recording.last_us = int(times[0]), int(times[-1])
    recording.months = [str(part.month)]
    if len(steps := np.sort(np.diff(times[:4096]))):
        step = steps[steps < 1.5 * steps[len(steps) // 2]].mean()
        recording.rate_hz = max(1, round(SECOND_US / step))
        recording.days = len(times) * step / DAY_US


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
