"""Cutting a file's rows into pieces of one site and day, each written as a raw table's file."""

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import BaseFileLock

from grid_pipeline.constants import DAY_US
from grid_pipeline.lake.files import Recipe, Stamp, read_stamp, write_parquet
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.step import Step
from grid_pipeline.sources.options import CHANNELS
from grid_pipeline.sources.reading.batches import Batch, join, pick
from grid_pipeline.sources.reading.reader import Reader
from grid_pipeline.sources.staging.merge import COUNTS, describe, tidy

HELD_BYTES = 300 << 20
"""Rows wait until their day is over, or until this much is waiting."""


class Piece(NamedTuple):
    site: str
    day: str
    first_us: int
    last_us: int
    rows: int
    voltage: float = 0
    """Its median, or 0 if it has none."""

    @property
    def part(self) -> Part:
        return Part(self.day[:7], self.site or None, day=self.day)


def piece_of(site: str, batches: list[Batch]) -> Piece:
    times = [rows["time"] for rows in batches]
    first, last = int(min(map(np.min, times))), int(max(map(np.max, times)))
    day = str(np.datetime64(first // DAY_US, "D"))
    count = sum(map(len, times))
    sample = [rows["voltage"][:: count // 1024 + 1] for rows in batches if "voltage" in rows]
    volts = np.concatenate([[], *sample])
    volts = volts[np.isfinite(volts)]
    return Piece(site, day, first, last, count, float(np.median(volts)) if len(volts) else 0)


def by_day(rows: Batch) -> Iterator[tuple[int, Batch]]:
    """The rows of each day, in the order in which they came."""
    times = rows["time"]
    if (times[1:] < times[:-1]).any():
        rows = pick(rows, np.argsort(times // DAY_US, kind="stable"))
        times = rows["time"] // DAY_US * DAY_US
    days = np.arange(times[0] // DAY_US, times[-1] // DAY_US + 2)
    edges = np.searchsorted(times, days * DAY_US)
    for day, (start, stop) in zip(days[:-1], pairwise(edges), strict=True):
        if start < stop:
            yield int(day), {name: values[start:stop] for name, values in rows.items()}


@dataclass
class PieceWriter:
    lake: Lake
    raw: Step
    reader: Reader
    inputs: dict[str, str]
    folder: Path
    lock: BaseFileLock

    def write(self) -> list[Piece]:
        """Piece n is written to `n.parquet`, while the reader goes on."""
        pieces: list[Piece] = []
        writing: deque[Future[None]] = deque()
        rejected = named = 0
        with ThreadPoolExecutor(2) as encoders:
            for site, batches in self._days():
                pieces.append(piece_of(site, batches))
                stamp = Stamp(Recipe(self.raw.code, {}, self.inputs))
                units = self.reader.units[site]
                held = {name for rows in batches for name in rows}
                stamp.recording.units = {n: units.get(n, "") for n in CHANNELS if n in held}
                stamp.recording.is_neso = self.reader.is_neso
                # A rejected row has no time, so it is counted with the next piece.
                stamp.notes["rejected_rows"] = self.reader.rejected - rejected
                stamp.notes["rejected_lines"] = self.reader.rejected_lines[named:]
                rejected, named = self.reader.rejected, len(self.reader.rejected_lines)
                path = self.folder / f"{len(pieces) - 1}.parquet"
                writing.append(encoders.submit(self._write, path, pieces[-1].part, batches, stamp))
                if len(writing) > 4:
                    writing.popleft().result()
            for future in writing:
                future.result()
        return pieces

    def _days(self) -> Iterator[tuple[str, list[Batch]]]:
        waiting: dict[str, dict[int, list[Batch]]] = {}
        held = 0
        for site, batch in self.reader.batches():
            batch.pop("line", None)
            days, latest = waiting.setdefault(site, {}), batch["time"][-1] // DAY_US
            for day, rows in by_day(batch):
                days.setdefault(day, []).append(rows)
            held += _size([batch])
            is_full = held > HELD_BYTES
            for name in list(waiting) if is_full else [site]:
                for day in [day for day in waiting[name] if is_full or day != latest]:
                    held -= _size(waiting[name][day])
                    yield name, waiting[name].pop(day)
        yield from ((site, rows) for site, days in waiting.items() for rows in days.values())

    def _write(self, path: Path, part: Part, batches: list[Batch], stamp: Stamp) -> None:
        published = read_stamp(self.raw.path(self.lake, part))
        if published and published.recipe == stamp.recipe:  # only the cache was lost
            return
        counts = Counter(dict.fromkeys(COUNTS, 0))
        rows = tidy(join(batches), counts)
        batches.clear()
        stamp.notes.update(counts)
        describe(stamp.recording, part, rows)
        table = self.raw.table
        assert table is not None
        columns = dict.fromkeys(table.schema.names) | rows
        with self.lake.writing(path, self.lock) as file:
            write_parquet(file, table, table.conform(columns, part.site), stamp, part)


def _size(batches: list[Batch]) -> int:
    return sum(values.nbytes for batch in batches for values in batch.values())
