"""Rows as they pass from a file to the lake."""

import numpy as np

from grid_pipeline.arrays import Bools, Ints

Batch = dict[str, np.ndarray]
"""Equally long columns: `time` in microseconds, and the values."""


def pick(batch: Batch, rows: Bools | Ints) -> Batch:
    is_whole = rows.dtype == bool and rows.all()
    return batch if is_whole else {name: values[rows] for name, values in batch.items()}


def join(batches: list[Batch]) -> Batch:
    """One after another, with NaN where a batch lacks a column."""
    if len(batches) == 1:
        return batches[0]
    names = dict.fromkeys(name for batch in batches for name in batch)
    filled = [dict.fromkeys(names, np.broadcast_to(np.nan, len(b["time"]))) | b for b in batches]
    return {name: np.concatenate([batch[name] for batch in filled]) for name in names}


def micros(time: np.datetime64 | str) -> int:
    return int(np.array(time, "datetime64[us]").astype(np.int64))


def show(time_us: int) -> str:
    return str(np.datetime64(int(time_us), "us").astype("datetime64[s]")).replace("T", " ")
