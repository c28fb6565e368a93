"""Which event each of people's labels is about, and which label an event ends up with."""

from typing import Any

import numpy as np
import pyarrow as pa

MATCH_WITHIN = np.timedelta64(60, "s")
SAME_MOMENT = np.timedelta64(10, "s")
"""Labels this close are about one moment, even if it has no event."""
WITHDRAWN = "none"
FIELDS = {"label": pa.string(), "note": pa.string(), "mw": pa.float64()}


def standing(fields: dict[str, Any]) -> dict[str, Any]:
    """The label, note and MW that are given and not withdrawn, by `none` or by 0 MW."""
    return {name: fields[name] for name in FIELDS if fields.get(name) not in (None, WITHDRAWN, 0)}


def nearest_onsets(times: np.ndarray, onsets: np.ndarray) -> np.ndarray:
    """For each time the nearest of the rising `onsets`, or NaT if none is within 60 s."""
    if not len(onsets):
        return np.full(len(times), "NaT", "datetime64[us]")
    nearest = onsets[np.searchsorted(onsets[:-1] + np.diff(onsets) // 2, times)]
    return np.where(np.abs(nearest - times) <= MATCH_WITHIN, nearest, np.datetime64("NaT", "us"))


def labels_for(labels: pa.Table, onsets: np.ndarray) -> pa.Table:
    """Rows of `pmu_labels` as one row for each event or other moment, in order of time.

    Its `start_time` is the onset, so that a label's exact time tells a model nothing. The latest
    label, note and MW each win, however their times were rounded.
    """
    labels = labels.sort_by("given")
    times = labels["time"].to_numpy()
    centres = nearest_onsets(times, onsets)
    lone = np.flatnonzero(np.isnat(centres))
    first = None
    for row in lone[np.argsort(times[lone])]:
        if first is None or times[row] - first > SAME_MOMENT:
            first = times[row]
        centres[row] = first

    said: dict[np.datetime64, dict[str, Any]] = {}
    for centre, row in zip(centres, labels.select(list(FIELDS)).to_pylist(), strict=True):
        fields = said.setdefault(centre, {})
        fields |= {name: value for name, value in row.items() if value is not None}
    said = {centre: standing(fields) for centre, fields in said.items()}
    kept = np.array(sorted(centre for centre in said if said[centre]), "datetime64[us]")
    columns = {
        name: pa.array([said[centre].get(name) for centre in kept], kind)
        for name, kind in FIELDS.items()
    }
    start_time = pa.array(kept, pa.timestamp("us", "UTC"))
    return pa.table({"start_time": start_time, "is_event": np.isin(kept, onsets), **columns})
