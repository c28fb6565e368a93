"""Bringing `pmu_oscillations` into the disturbances, each oscillation once."""

from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Floats
from grid_pipeline.steps.disturbances.columns import Row

# An oscillation's ends are known roughly, and the swings that it leaves take a while to die.
_SLACK = timedelta(seconds=45)
_SAME_ONSET = timedelta(seconds=15)
_LONGEST_OTHER_EVENT = timedelta(seconds=120)
# It beats against the modes, and the level wanders meanwhile. A spike gets less of that allowance,
# and its switching on or off, which rings every mode, gets more.
_MOST_OVERSHOOT, _WANDER_HZ, _SPIKE_SHARE, _SWITCHING_RATIO = 2.5, 0.01, 0.6, 4


def with_oscillations(
    rows: list[Row], oscillations: pa.Table, shapes: pa.Table, own_hz: float
) -> list[Row]:
    """A ringdown describes its disturbance. What lasts takes the place of the events it causes."""
    clear = shapes.filter(shapes["is_clear"]).sort_by([("amplitude_hz", "descending")])
    sites: dict[tuple[Any, ...], list[str]] = {}
    for shape in clear.select(["start_time", "frequency_hz", "site"]).to_pylist():
        sites.setdefault((shape["start_time"], shape["frequency_hz"]), []).append(shape["site"])

    rows, spans = list(rows), _spans(rows)
    lasting: list[Row] = []
    for one in oscillations.sort_by("amplitude_hz").to_pylist():
        swing = {name: one[name] for name in ("damping_ratio", "amplitude_hz")}
        swing["oscillation_hz"] = one["frequency_hz"]
        its_sites = sites.get((one["start_time"], one["frequency_hz"]), [one["largest_site"]])
        row = _own_row(one, its_sites, own_hz) | swing
        if one["kind"] != "ringdown":
            lasting.append(row)
        elif rung := [each for each in _near(row, rows, spans) if _is_rung_by(row, each)]:
            min(rung, key=lambda each: abs(each["start_time"] - row["start_time"])).update(swing)
        else:
            rows.append(row)
            spans = np.hstack([spans, _spans([row])])

    kept, spans = [], _spans(lasting)
    for row in rows:
        causes = (each for each in reversed(_near(row, lasting, spans)) if _is_caused(row, each))
        if cause := next(causes, None):
            cause["seconds_outside"] += row["seconds_outside"]
            cause["is_in_slow_series"] |= row["is_in_slow_series"]
        else:
            kept.append(row)
    return sorted([*kept, *lasting], key=lambda row: row["start_time"])


def _spans(rows: list[Row]) -> Floats:
    """Their starts and ends, in seconds."""
    return np.array([[row[end].timestamp() for row in rows] for end in ("start_time", "end_time")])


def _near(row: Row, others: list[Row], spans: Floats) -> list[Row]:
    """Those that come within the slack of it. A month may have thousands of each."""
    start, end = (row["start_time"] - _SLACK).timestamp(), (row["end_time"] + _SLACK).timestamp()
    return [others[index] for index in np.flatnonzero((spans[0] <= end) & (spans[1] >= start))]


def _own_row(oscillation: Row, sites: list[str], own_hz: float) -> Row:
    return {
        **{name: oscillation[name] for name in ("start_time", "end_time", "nominal_hz")},
        "shape": "oscillation",
        "is_own_grid": oscillation["nominal_hz"] == own_hz,
        "site_count": len(sites),
        "sites": sites,
        "is_in_slow_series": False,
        "origin_site": oscillation["source_site"],
        "size_hz": oscillation["amplitude_hz"],
        "seconds_outside": 0,
        "site_onsets": [],
    }


def _is_rung_by(ringdown: Row, row: Row) -> bool:
    is_then = row["start_time"] - _SAME_ONSET <= ringdown["start_time"] < row["end_time"]
    return bool(is_then and set(row["sites"]) & set(ringdown["sites"]))


def _is_caused(row: Row, lasting: Row) -> bool:
    """Whether the event is no more than the oscillation starting, stopping or going on."""
    is_then = lasting["start_time"] - _SLACK <= row["end_time"]
    is_then &= row["start_time"] <= lasting["end_time"] + _SLACK
    if not is_then or row["nominal_hz"] != lasting["nominal_hz"]:
        return False
    if row["shape"] in ("step", "drift"):
        return False
    most_hz = _MOST_OVERSHOOT * lasting["amplitude_hz"] + _WANDER_HZ
    if any(
        abs(row["start_time"] - lasting[end]) <= _SAME_ONSET for end in ("start_time", "end_time")
    ):
        most_hz *= _SWITCHING_RATIO
    elif row["shape"] == "spike":
        most_hz *= _SPIKE_SHARE
    is_long = row["end_time"] - row["start_time"] > _LONGEST_OTHER_EVENT
    return bool(abs(row["size_hz"] or 0) <= most_hz or (is_long and row["sites"]))
