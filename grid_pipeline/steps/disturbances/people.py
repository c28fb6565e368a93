"""What people have said of disturbances, and the frequency response that their MW imply."""

from bisect import bisect
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from grid_pipeline.durations import DAY
from grid_pipeline.lake.schema import FLOAT, INT, Column, Rows, Table, as_columns
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.signals.disturbance_measures import BEFORE_S, SETTLED_S
from grid_pipeline.steps.disturbances.columns import Row
from grid_pipeline.steps.label_matching import MATCH_WITHIN, labels_for

_LEAST_FALL_HZ = 0.005
# A step this much smaller than another changes its MW by about the usual error of an estimate.
_SLIGHT_SHARE = 0.15

GRID_RESPONSE = Table(
    Column("nominal_hz", FLOAT, "The grid's nominal frequency."),
    Column("response_mw_per_hz", FLOAT, "The median of the noted events', or else the setting."),
    Column("noted_events", INT, "Events with a person's MW that it rests on."),
)


@step(GRID_RESPONSE, "collate", "start_here")
def grid_response(
    disturbance_measures: list[WithMargin],
    pmu_labels: pa.Table | None,
    grid: GridSettings,
    band: BandSettings,
) -> Rows:
    """Each grid's frequency response, from which `disturbances` estimates MW."""
    responses: dict[float, list[float]] = defaultdict(list)
    for month in disturbance_measures:
        start, stop = month.part.bounds
        if pmu_labels is None or not _has_mw(pmu_labels, start, stop):
            continue
        rows = month.read().drop_columns("site_figures").to_pylist()
        rows = [row | said for row, said in zip(rows, said_of(rows, pmu_labels)[0], strict=True)]
        for row, fall_hz in zip(rows, falls_hz(rows), strict=True):
            response = response_mw_per_hz(row, fall_hz)
            if response and start <= instant(row["start_time"]) < stop:
                responses[row["nominal_hz"]].append(response)

    known = {hz: (float(np.median(each)), len(each)) for hz, each in responses.items()}
    if grid.response_mw_per_hz:
        # A lake that holds one grid is that grid's, whatever its band says.
        nominals = {hz for month in disturbance_measures for hz in month.recording.nominals_hz}
        own_hz = nominals.pop() if len(nominals) == 1 else band.nominal_hz
        known.setdefault(own_hz, (grid.response_mw_per_hz, 0))
    names = GRID_RESPONSE.schema.names
    rows = [dict(zip(names, (hz, *known[hz]), strict=True)) for hz in sorted(known)]
    return as_columns(rows, GRID_RESPONSE)


def falls_hz(rows: list[Row]) -> list[float | None]:
    """Each one's A less B, where that says how much power it lost.

    That of a drift or a swing does not, nor one that holds another step of the same grid.
    """
    steps = sorted((row for row in rows if row["shape"] == "step"), key=_onset_s)
    onsets_s = [_onset_s(step) for step in steps]

    def holds_another_step(row: Row) -> bool:
        first, stop = (bisect(onsets_s, _onset_s(row) + s) for s in (-BEFORE_S, SETTLED_S[1]))
        return any(
            abs(step["size_hz"] or 0) > _SLIGHT_SHARE * abs(row["size_hz"] or 0)
            for step in steps[first:stop]
            if step is not row and step["nominal_hz"] == row["nominal_hz"]
        )

    def fall_hz(row: Row) -> float | None:
        is_sudden = row["shape"] in ("step", "unclear") or row.get("label") == "rise_fall"
        if not is_sudden or row["shape"] == "drift" or holds_another_step(row):
            return None
        before_hz, settled_hz = row.get("before_hz"), row.get("settled_hz")
        return None if before_hz is None or settled_hz is None else before_hz - settled_hz

    return [fall_hz(row) for row in rows]


def _onset_s(row: Row) -> float:
    return row["start_time"].timestamp()


def response_mw_per_hz(row: Row, fall_hz: float | None) -> float | None:
    """A person's MW over the lasting change, where that is large enough to measure."""
    if not row.get("mw") or fall_hz is None or abs(fall_hz) < _LEAST_FALL_HZ:
        return None
    has_overshot = fall_hz * (row["before_hz"] - row["extreme_hz"]) < 0
    return None if has_overshot else abs(row["mw"] / fall_hz)


def said_of(rows: list[Row], labels: pa.Table) -> tuple[list[Row], pa.Table]:
    """Each disturbance's `label`, `note` and `mw` where given, and the labels that fit none.

    A label is about the disturbance that its site saw start within a minute of it, or else one
    that is under way. A label with no site may be about any.
    """
    starts, ends = (
        np.array([instant(row[name]) for row in rows], "datetime64[us]")
        for name in ("start_time", "end_time")
    )
    about: dict[int, list[int]] = defaultdict(list)
    unused = []
    times = labels["time"].to_numpy()
    for number, (site, time) in enumerate(zip(labels["site"].to_pylist(), times, strict=True)):
        near = np.flatnonzero((starts - MATCH_WITHIN <= time) & (time <= ends + MATCH_WITHIN))
        is_near = (np.abs(starts[near] - time) <= MATCH_WITHIN) | (time <= ends[near])
        fitting = [index for index in near[is_near] if site is None or site in rows[index]["sites"]]
        if fitting:
            about[fitting[np.abs(starts[fitting] - time).argmin()]].append(number)
        else:
            unused.append(number)

    said: list[Row] = [{} for _ in rows]
    for index, numbers in about.items():
        theirs = labels.take(numbers).drop_columns("time")
        theirs = theirs.append_column("time", pa.array(np.full(len(numbers), starts[index])))
        latest = labels_for(theirs, starts[[index]]).select(["label", "note", "mw"])
        for fields in latest.to_pylist():
            said[index] = {name: value for name, value in fields.items() if value is not None}
    return said, labels.take(np.array(unused, int))


def instant(time: Any) -> np.datetime64:
    return np.datetime64(time.replace(tzinfo=None), "us")


def _has_mw(labels: pa.Table, start: np.datetime64, stop: np.datetime64) -> bool:
    times = labels.filter(labels["mw"].is_valid())["time"].to_numpy()
    return bool(((times >= start - DAY) & (times < stop + DAY)).any())
