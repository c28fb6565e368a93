"""Reading what a step has published."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from grid_pipeline.arrays import State
from grid_pipeline.errors import GridError
from grid_pipeline.lake.files import KEY, Stamp, read_state
from grid_pipeline.lake.layout import digest_of
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.schema import Table

_THREAD = threading.local()


@dataclass(frozen=True)
class Part:
    """One file's share of an asset: a month, a site's month, a run of a study, or the whole."""

    month: str | None = None
    site: str | None = None
    run: BaseModel | None = None

    def __str__(self) -> str:
        return " ".join(str(name) for name in (self.month, self.site, self.run) if name is not None)


@dataclass(frozen=True)
class Stored:
    """A published file. `until` hides later rows, so that they can be held out from a model."""

    path: Path
    stamp: Stamp
    part: Part
    table: Table | None
    margin_path: Path | None = None
    until: Time | None = None

    def read(
        self,
        columns: Sequence[str] | None = None,
        start: Time | None = None,
        stop: Time | None = None,
    ) -> pa.Table:
        """The rows from `start` up to `stop`. Only the row groups that hold them are read."""
        assert self.table is not None
        if self.until is not None and self.table.time:
            stop = self.until if stop is None else min(stop, self.until)
        return self._read(self.table.time or "", columns, start, stop)

    def _read(
        self, time: str, columns: Sequence[str] | None, start: Time | None, stop: Time | None
    ) -> pa.Table:
        return read_rows(self.path, time, columns, start, stop)

    @property
    def version(self) -> str:
        """What a step that takes this form depends on."""
        return self.stamp.digest

    def state(self) -> State:
        return read_state(self.path)


class WithMargin(Stored):
    """A month's file, read together with the rows just before and after the month."""

    @property
    def version(self) -> str:
        return self.stamp.digest + self.stamp.notes["margin_digest"]

    def _read(
        self, time: str, columns: Sequence[str] | None, start: Time | None, stop: Time | None
    ) -> pa.Table:
        assert self.margin_path is not None and self.part.month is not None
        edge = np.datetime64(self.part.month, "us")
        before = (start, edge if stop is None else min(stop, edge))
        after = (edge if start is None else max(start, edge), stop)
        return pa.concat_tables(
            [
                read_rows(self.margin_path, time, columns, *before),
                read_rows(self.path, time, columns, start, stop),
                read_rows(self.margin_path, time, columns, *after),
            ]
        )


class WithNotes(Stored):
    """A file that is wanted for its notes, which can change while its rows do not."""

    @property
    def version(self) -> str:
        return digest_of(self.stamp.notes)


def read_all(parts: Iterable[Stored], columns: Sequence[str] | None = None) -> pa.Table:
    return pa.concat_tables([stored.read(columns) for stored in parts])


def read_rows(
    path: Path, time: str, columns: Sequence[str] | None, start: Time | None, stop: Time | None
) -> pa.Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            names = list(columns or file.schema_arrow.names)
            if start is None and stop is None:
                return file.read(names)
            index = [column.path for column in file.schema].index(time)
            pieces = [file.schema_arrow.empty_table().select(names)]
            for group in range(file.num_row_groups):
                span = file.metadata.row_group(group).column(index).statistics
                first, last = np.datetime64(span.min_raw, "us"), np.datetime64(span.max_raw, "us")
                has_start, has_stop = start is None or start <= first, stop is None or last < stop
                if has_start and has_stop:
                    pieces.append(file.read_row_group(group, names))
                elif (start is None or start <= last) and (stop is None or first < stop):
                    rows = read_shared_group(file, group, tuple(dict.fromkeys([time, *names])))
                    pieces.append(between(rows, time, start, stop).select(names))
    except (OSError, pa.ArrowInvalid) as error:
        raise GridError(f"{path} cannot be read ({error}). Delete it and run again.") from error
    return pa.concat_tables(pieces[1:] or pieces)


def read_shared_group(file: pq.ParquetFile, group: int, names: tuple[str, ...]) -> pa.Table:
    """A row group that a span only cuts into. The next span usually wants the rest of it."""
    recent = vars(_THREAD).setdefault("groups", {})
    key = (file.metadata.metadata[KEY], group, names)
    if key not in recent:
        if len(recent) >= 3:
            del recent[next(iter(recent))]
        recent[key] = file.read_row_group(group, list(names))
    return recent[key]


def between(rows: pa.Table, time: str, start: Time | None, stop: Time | None) -> pa.Table:
    """The rows in a half-open span, with no copy where they are in order."""
    first, last = (
        limit if edge is None else edge.astype("datetime64[us]").astype(np.int64)
        for edge, limit in ((start, np.iinfo(np.int64).min), (stop, np.iinfo(np.int64).max))
    )
    times = rows[time].to_numpy().view(np.int64)
    if (times[1:] < times[:-1]).any():
        return rows.filter((times >= first) & (times < last))
    return rows[slice(*np.searchsorted(times, [first, last]).tolist())]
