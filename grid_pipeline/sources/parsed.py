"""Each landed file, parsed once into the cache, with an index of the months and sites it holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from tqdm import tqdm

from grid_pipeline.constants import DAY, LABELS
from grid_pipeline.errors import GridError
from grid_pipeline.lake.code_version import code_version
from grid_pipeline.lake.files import ROW_GROUP, Notes, Recipe, Stamp, read_stamp, write_parquet
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.months import month_bounds, month_of, month_range
from grid_pipeline.lake.schema import FLOAT, TIME, Column, Table
from grid_pipeline.settings.grid import NesoClockSettings
from grid_pipeline.sources import limits
from grid_pipeline.sources.batches import Batch, micros, pick
from grid_pipeline.sources.landing import Landed, landed
from grid_pipeline.sources.options import Source
from grid_pipeline.sources.reading.reader import Reader

MARGINS: dict[Source, np.timedelta64] = {
    "neso": np.timedelta64(3, "h"),
    "pmu": np.timedelta64(2, "h"),
    "labels": np.timedelta64(0, "h"),
}
"""How far a month looks into its neighbours."""
QUANTITIES = {
    "neso": ["frequency_hz"],
    "pmu": ["frequency_hz", "voltage", "angle"],
    "labels": ["label"],
}
FILES_AT_ONCE = 4


@dataclass(frozen=True)
class Parsed:
    """The notes hold `error`; or `groups`, each row group's site, span and size, and `slices`.

    `slices[site][month]` has the `rows`, `first` and `last` time, and digests of all the rows
    (`whole`) and of those that neighbouring months see (`head` and `tail`).
    """

    file: Landed
    path: Path
    notes: Notes

    @property
    def error(self) -> str | None:
        return self.notes.get("error")

    @property
    def slices(self) -> dict[str, dict[str, dict[str, Any]]]:
        return self.notes["slices"]

    @cached_property
    def main_month(self) -> str | None:
        """The month that the file lies mostly in."""
        rows: Counter[str] = Counter()
        for months in self.slices.values():
            rows.update({month: held["rows"] for month, held in months.items()})
        return max(sorted(rows), key=rows.__getitem__) if rows else None

    def span(self, site: str) -> tuple[int, int]:
        held = self.slices[site].values()
        return min(each["first"] for each in held), max(each["last"] for each in held)


def month_in_name(name: str) -> str | None:
    match = re.search(r"(20\d\d)[-_ ](0?[1-9]|1[0-2])(?!\d)", Path(name).name)
    return f"{match[1]}-{int(match[2]):02}" if match else None


def reader_for(lake: Lake, file: Landed) -> Reader:
    clock = lake.settings[NesoClockSettings]
    return Reader(file.path, file.plain_name, file.source, file.options, clock)


def cache_path(lake: Lake, file: Landed) -> Path:
    clock = lake.settings[NesoClockSettings].hour_ahead_months if file.source == "neso" else None
    key = [code_version(__file__), file.digest, file.plain_name, file.record.get("options"), clock]
    return lake.cache / "parsed" / file.source / f"{digest_of(key)}.parquet"


def parse(lake: Lake, file: Landed) -> Parsed:
    """The file's rows in the cache. A fault in the file is cached too, as its `error`."""
    path = cache_path(lake, file)
    if (stamp := read_stamp(path)) is None:
        with lake.lock(path):
            stamp = read_stamp(path) or _write(lake, file, path)
    return Parsed(file, path, stamp.notes)


def parse_all(lake: Lake, source: Source) -> list[Parsed]:
    """Every landed file of a source, oldest upload first."""

    def work() -> list[Parsed]:
        files = landed(lake, source)
        with ThreadPoolExecutor(min(FILES_AT_ONCE, lake.threads)) as pool:
            done = pool.map(lambda file: parse(lake, file), files)
            label = f"Reading {source} files"
            return list(tqdm(done, label, len(files), leave=False, delay=1, disable=None))

    return lake.remember(f"parsed {source}", work)


def files_of(lake: Lake, month: str) -> list[Landed]:
    """The NESO files that lie mostly in the month."""
    return [parsed.file for parsed in parse_all(lake, "neso") if parsed.main_month == month]


def _write(lake: Lake, file: Landed, path: Path) -> Stamp:
    quantities = (Column(name, FLOAT, "", is_nullable=True) for name in QUANTITIES[file.source])
    table = Table(Column("time", TIME, ""), *quantities)
    notes: Notes = {}

    def stamp(digest: str, rows: int) -> Stamp:
        return Stamp(Recipe(path.stem, {}, {}), digest, rows, notes)

    try:
        with lake.writing(path) as out:
            return write_parquet(out, table, _rows(lake, file, table, notes), stamp)
    except GridError as error:
        notes = {"error": str(error), "months": _claimed_months(lake, file), "slices": {}}
        with lake.writing(path) as out:
            return write_parquet(out, table, [], stamp)


def _claimed_months(lake: Lake, file: Landed) -> list[str]:
    """The months that a faulty file was meant for, as far as its name or first rows tell."""
    if named := month_in_name(file.name):
        return [named]
    with suppress(GridError):
        for _, batch in reader_for(lake, file).batches(head_only=True):
            return [month_of(np.datetime64(int(np.median(batch["time"])), "us"))]
    return []


def _rows(lake: Lake, file: Landed, table: Table, notes: Notes) -> Iterator[pa.Table]:
    reader, index, groups = reader_for(lake, file), _Index(file.source), []
    for site, batch in reader.batches():
        if "label" in batch:
            batch = pick(batch, np.isin(batch["label"], LABELS))
            batch["label"] = np.array([float(LABELS.index(label)) for label in batch["label"]])
        batch = {name: batch[name] for name in table.schema.names if name in batch}
        if not len(batch["time"]):
            continue
        index.add(site, batch)
        for start in range(0, len(batch["time"]), ROW_GROUP):
            rows = {name: values[start : start + ROW_GROUP] for name, values in batch.items()}
            groups.append(
                (site, int(rows["time"].min()), int(rows["time"].max()), len(rows["time"]))
            )
            yield table.conform(dict.fromkeys(table.schema.names) | rows)
    span = max((g[2] for g in groups), default=0) - min((g[1] for g in groups), default=0)
    if span > limits.SPAN_YEARS * 365.25 * DAY:
        raise GridError(
            f"{file.name}: it spans over {limits.SPAN_YEARS} years, the limit. Split it."
        )
    notes |= {
        "groups": groups,
        "slices": index.slices(),
        "rejected": reader.rejected,
        "rejected_lines": reader.rejected_lines,
        "remarks": list(reader.remarks),
    }


class _Index:
    """Running digests of a file's rows, by site and month, whatever blocks they arrive in."""

    def __init__(self, source: Source) -> None:
        self._margin = MARGINS[source]
        self._slices: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
        self._hashes: dict[tuple[str, str, str], dict[str, xxhash.xxh3_64]] = defaultdict(
            lambda: defaultdict(xxhash.xxh3_64)
        )

    def add(self, site: str, batch: Batch) -> None:
        times = batch["time"]
        first, last = (np.datetime64(int(end), "us") for end in (times.min(), times.max()))
        for month in month_range(month_of(first), month_of(last)):
            start, stop = month_bounds(month)
            spans = {
                "whole": (start, stop),
                "head": (start, start + self._margin),
                "tail": (stop - self._margin, stop),
            }
            for name, (begin, end) in spans.items():
                if begin <= first and last < end:
                    self._note(site, month, name, batch)
                elif begin <= last and first < end:
                    inside = (times >= micros(begin)) & (times < micros(end))
                    if inside.any():
                        self._note(site, month, name, pick(batch, inside))

    def _note(self, site: str, month: str, name: str, rows: Batch) -> None:
        for column, values in rows.items():
            self._hashes[site, month, name][column].update(np.ascontiguousarray(values).data)
        if name == "whole":
            first, last = int(rows["time"].min()), int(rows["time"].max())
            held = self._slices[site].setdefault(month, {"rows": 0, "first": first, "last": last})
            held["rows"] += len(rows["time"])
            held["first"], held["last"] = min(held["first"], first), max(held["last"], last)

    def slices(self) -> dict[str, dict[str, dict[str, Any]]]:
        for (site, month, name), columns in self._hashes.items():
            digests = {column: running.hexdigest() for column, running in columns.items()}
            self._slices[site][month][name] = digest_of(digests)
        return self._slices
