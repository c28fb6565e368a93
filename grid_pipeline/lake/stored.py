"""Reading what a step has published."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from grid_pipeline.arrays import State
from grid_pipeline.errors import GridError
from grid_pipeline.lake.files import Notes, Stamp, read_state
from grid_pipeline.lake.layout import digest_of
from grid_pipeline.lake.months import Time, month_bounds
from grid_pipeline.lake.parts import MARGIN, Part, Recording
from grid_pipeline.lake.schema import Table

__all__ = ["File", "Part", "Stored", "WithMargin", "WithNotes", "between", "read_all", "read_rows"]


class File(NamedTuple):
    part: Part
    path: Path
    stamp: Stamp


@dataclass(frozen=True)
class Stored:
    """A published part: one file, or a month's daily files. `until` hides later rows."""

    part: Part
    files: Sequence[File]
    table: Table | None
    figures: Callable[[Stamp], Notes] | None = None
    before: File | None = None
    after: File | None = None
    until: Time | None = None

    @property
    def path(self) -> Path:
        """The file, or the folder of several."""
        return self.files[0].path.parent if self.files[1:] else self.files[0].path

    @cached_property
    def recording(self) -> Recording:
        if not self.files[1:]:
            return self.files[0].stamp.recording
        return Recording.joined([(file.part, file.stamp.recording) for file in self.files])

    @property
    def coverage(self) -> float:
        """The share of its month that has a value."""
        start, stop = month_bounds(str(self.part.month))
        return float(self.recording.days / ((stop - start) / np.timedelta64(1, "D")))

    @cached_property
    def stamp(self) -> Stamp:
        """That of all its files together, with the last one's recipe."""
        stamps = [file.stamp for file in self.files]
        stamp = stamps[-1]
        if stamps[1:]:
            stamp = Stamp(
                stamp.recipe,
                self.recording,
                _add_up("", [each.notes for each in stamps]),
                digest_of([each.digest for each in stamps]),
                sum(each.rows for each in stamps),
            )
        return replace(stamp, notes=stamp.notes | self.figures(stamp)) if self.figures else stamp

    @property
    def version(self) -> str:
        """What a step that takes this form depends on."""
        if self.table is None or self.part.month is None:
            return self.stamp.digest
        series = self.recording
        kind = [series.rate_hz, series.nominal_hz, series.units, series.is_neso, series.nominals_hz]
        return digest_of([kind, *(file.stamp.digest for file in self.files)])

    def read(
        self,
        columns: Sequence[str] | None = None,
        start: Time | None = None,
        stop: Time | None = None,
    ) -> pa.Table:
        """The rows from `start` up to `stop`. Only the row groups that hold them are read."""
        assert self.table is not None
        time, pieces = self.table.time or "", []
        if self.until is not None and time:
            stop = self.until if stop is None else min(stop, self.until)
        for file in filter(None, [self.before, *self.files, self.after]):
            first, last = start, stop
            if file.part.month and time:
                opens, closes = file.part.bounds
                opens = closes - MARGIN if file is self.before else opens
                closes = opens + MARGIN if file is self.after else closes
                first = opens if start is None else max(opens, start)
                last = closes if stop is None else min(closes, stop)
            if first is None or last is None or first < last:
                pieces.append(read_rows(file.path, time, columns, first, last))
        if not pieces:
            return read_rows(self.files[0].path, time, columns, start, start or stop)[:0]
        return pa.concat_tables(pieces)

    def state(self) -> State:
        return read_state(self.path)


class WithMargin(Stored):
    """A day or month, read together with the rows just before and after it."""

    @property
    def version(self) -> str:
        before = self.before.stamp.tail if self.before else ""
        after = self.after.stamp.head if self.after else ""
        return f"{before}/{super().version}/{after}"


class WithNotes(Stored):
    """A part that is wanted for its notes, which can change while its rows do not."""

    @property
    def version(self) -> str:
        return digest_of([self.stamp.notes, vars(self.recording)])


def _add_up(name: str, values: list[Any]) -> Any:
    """Several days' values of one note, as one. Text is the last day's."""
    values = [value for value in values if value is not None]
    if not values or isinstance(values[0], str):
        return values[-1] if values else None
    if isinstance(values[0], dict):
        keys = dict.fromkeys(key for value in values for key in value)
        return {key: _add_up(key, [value.get(key) for value in values]) for key in keys}
    if isinstance(values[0], list):
        return list(dict.fromkeys(item for value in values for item in value))
    rules: dict[str, Callable[..., Any]] = {"lowest": min, "highest": max, "is": any}
    return rules.get(name.split("_")[0], sum)(values)


def read_all(parts: Iterable[Stored], columns: Sequence[str] | None = None) -> pa.Table:
    return pa.concat_tables([stored.read(columns) for stored in parts])


def read_rows(
    path: Path,
    time: str = "",
    columns: Sequence[str] | None = None,
    start: Time | None = None,
    stop: Time | None = None,
) -> pa.Table:
    try:
        with pa.OSFile(str(path)) as opened:
            file = pq.ParquetFile(opened, page_checksum_verification=True, pre_buffer=False)
            names = list(columns or file.schema_arrow.names)
            if not time or (start is None and stop is None):
                return file.read(names)
            first, last = _micros(start, stop)
            index = [column.path for column in file.schema].index(time)
            groups, is_cut = [], False
            for group in range(file.num_row_groups):
                span = file.metadata.row_group(group).column(index).statistics
                if first <= span.max_raw and span.min_raw < last:
                    groups.append(group)
                    is_cut |= span.min_raw < first or last <= span.max_raw
            if not is_cut:
                return file.read_row_groups(groups, names, use_threads=False)
            rows = file.read_row_groups(groups, list({time, *names}), use_threads=False)
    except (OSError, pa.ArrowInvalid) as error:
        raise GridError(f"{path} cannot be read ({error}). Delete it and run again.") from error
    return between(rows, time, start, stop).select(names)


def between(rows: pa.Table, time: str, start: Time | None, stop: Time | None) -> pa.Table:
    """The rows in a half-open span, with no copy where they are in order."""
    first, last = _micros(start, stop)
    times = rows[time].to_numpy().view(np.int64)
    if (times[1:] < times[:-1]).any():
        return rows.filter((times >= first) & (times < last))
    return rows[slice(*np.searchsorted(times, [first, last]).tolist())]


def _micros(start: Time | None, stop: Time | None) -> tuple[int, int]:
    first = -(2**62) if start is None else start.astype("datetime64[us]").astype(np.int64)
    last = 2**62 if stop is None else stop.astype("datetime64[us]").astype(np.int64)
    return int(first), int(last)
