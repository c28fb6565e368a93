"""Each landed file, read once: what it holds, and its rows in pieces of one site and day.

A piece that has its day to itself is moved into the raw table as it is. Only the pieces of days
that several files share stay in the cache.
"""

import os
import re
import shutil
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from grid_pipeline.constants import DAY_US
from grid_pipeline.errors import GridError
from grid_pipeline.lake.code_version import code_version, lake_version
from grid_pipeline.lake.layout import Lake, digest_of, read_json
from grid_pipeline.lake.months import month_of
from grid_pipeline.lake.step import STEPS
from grid_pipeline.parallel import in_threads
from grid_pipeline.progress import progress
from grid_pipeline.settings.grid import NesoClockSettings
from grid_pipeline.settings.ssl import ClassSettings
from grid_pipeline.sources.landing.folder import Landed, landed, record_arrivals
from grid_pipeline.sources.options import SERIES, Source
from grid_pipeline.sources.reading import limits
from grid_pipeline.sources.reading.containers import comtrade_pair
from grid_pipeline.sources.reading.plain_text import WORKLOAD
from grid_pipeline.sources.reading.reader import Reader
from grid_pipeline.sources.staging.split import Piece, PieceWriter, piece_of

READ_SOURCES: tuple[Source, ...] = ("neso", "pmu", "labels")
FILES_AT_ONCE = 4


@dataclass
class Parsed:
    """What reading a file found. It has either an error, or pieces."""

    file: Landed
    key: str
    pieces: list[Piece] = field(default_factory=list)
    rejected: int = 0
    rejected_lines: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    error: str | None = None
    meant_for: str | None = None
    """The month of a faulty file, as far as its name or first rows tell."""

    @property
    def as_input(self) -> dict[str, str]:
        return {f"the file {self.file.name}": self.key}

    @cached_property
    def main_month(self) -> str | None:
        """The month that the file lies mostly in."""
        rows: Counter[str] = Counter()
        for piece in self.pieces:
            rows[piece.day[:7]] += piece.rows
        return max(sorted(rows), key=rows.__getitem__) if rows else None


def month_in_name(name: str) -> str | None:
    match = re.search(r"(20\d\d)[-_ ](0?[1-9]|1[0-2])(?!\d)", Path(name).name)
    return f"{match[1]}-{int(match[2]):02}" if match else None


def _context(lake: Lake, file: Landed) -> dict[str, Any]:
    """What the reader must know of a file besides its options."""
    context: dict[str, Any] = {
        "clock": lake.settings[NesoClockSettings],
        "is_from_portal": "last_modified" in file.record,
    }
    if file.source == "labels":
        context["classes"] = lake.settings[ClassSettings].names
    return context


def reader_for(lake: Lake, file: Landed) -> Reader:
    return Reader(file.path, file.plain_name, file.source, file.options, **_context(lake, file))


def key_of(lake: Lake, file: Landed) -> str:
    """A digest of all that decides what is read from a file."""
    context = _context(lake, file)
    if SERIES[file.source].has_sites:  # or correcting NESO's clock would read every recording again
        del context["clock"]
    reading = [code_version(read_again), lake_version(), str(context), file.record.get("options")]
    pair = [path.stat().st_size for path in comtrade_pair(file.path)]  # its halves arrive apart
    return digest_of([reading, file.source, file.digest, file.name, file.plain_name, pair])


def pieces_folder(lake: Lake, key: str) -> Path:
    return lake.cache / "read" / key


def _recall(lake: Lake, file: Landed) -> Parsed | None:
    key = key_of(lake, file)
    if found := read_json(pieces_folder(lake, key) / "found.json"):
        return Parsed(file, key, [Piece(*piece) for piece in found.pop("pieces")], **found)
    return None


def parse(lake: Lake, file: Landed) -> Parsed:
    """Read a file, unless that has been done. A fault in the file is remembered as its error."""
    with lake.lock(pieces_folder(lake, key_of(lake, file))):
        return _recall(lake, file) or read_again(lake, file)


def read_again(lake: Lake, file: Landed) -> Parsed:
    parsed = Parsed(file, key_of(lake, file))
    folder, raw = pieces_folder(lake, parsed.key), STEPS.get(f"{file.source}_raw")
    with lake.lock(folder) as lock:
        try:
            reader = reader_for(lake, file)
            if raw is None:
                parsed.pieces = [piece_of(site, [rows]) for site, rows in reader.batches()]
            else:
                parsed.pieces = PieceWriter(
                    lake, raw, reader, parsed.as_input, folder, lock
                ).write()
            _check_span(parsed)
            parsed.rejected, parsed.rejected_lines = reader.rejected, reader.rejected_lines
            parsed.remarks = list(reader.remarks)
        except GridError as error:
            shutil.rmtree(folder, ignore_errors=True)
            parsed = Parsed(file, parsed.key, error=str(error), meant_for=_meant_for(lake, file))
        found = {name: value for name, value in vars(parsed).items() if name not in ("file", "key")}
        lake.write_json(folder / "found.json", found)
    return parsed


def _check_span(parsed: Parsed) -> None:
    times = [time for piece in parsed.pieces for time in (piece.first_us, piece.last_us)]
    if times and max(times) - min(times) > limits.SPAN_YEARS * 365.25 * DAY_US:
        raise GridError(
            f"{parsed.file.name}: it spans over {limits.SPAN_YEARS} years, the limit. Split it."
        )


def _meant_for(lake: Lake, file: Landed) -> str | None:
    if named := month_in_name(file.name):
        return named
    with suppress(GridError):
        for _, batch in reader_for(lake, file).batches(head_only=True):
            return month_of(np.datetime64(int(np.median(batch["time"])), "us"))
    return None


@lru_cache(16)
def _recalled_before(_folder: Path, _settings: str) -> dict[str, Parsed]:
    """What this process has found in the cache, so that it need not open each file's again."""
    return {}


def _recalled(lake: Lake, source: Source) -> dict[str, Parsed | None]:
    def recall_all() -> dict[str, Parsed | None]:
        settings = [lake.settings[NesoClockSettings], lake.settings[ClassSettings]]
        before = _recalled_before(lake.landing / source, str(settings))
        keys = set(_cached_keys(lake))
        found: dict[str, Parsed | None] = {}
        for file in landed(lake, source):
            parsed = before.get(file.name)
            if not (parsed and parsed.file is file and parsed.key in keys):
                parsed = _recall(lake, file)
                # The key of half a COMTRADE record depends on the other half.
                if parsed and file.path.suffix.lower() not in (".cfg", ".dat"):
                    before[file.name] = parsed
            found[file.name] = parsed
        return found

    return lake.remember(("parsed", source), recall_all)


def _cached_keys(lake: Lake) -> list[str]:
    folder = lake.cache / "read"
    return os.listdir(folder) if folder.exists() else []  # noqa: PTH208 (a Path each is slow)


def parsed_files(lake: Lake, source: Source) -> list[Parsed]:
    """The landed files that have been read, earliest first. This reads none."""
    return [parsed for parsed in _recalled(lake, source).values() if parsed]


def unread_files(lake: Lake, source: Source) -> list[Landed]:
    known = _recalled(lake, source)
    return lake.remember(
        ("unread", source), lambda: [file for file in landed(lake, source) if not known[file.name]]
    )


def parse_all(lake: Lake, source: Source) -> list[Parsed]:
    """Read what is new, and return all."""
    record_arrivals(lake, source)
    while files := unread_files(lake, source):
        WORKLOAD.expected_bytes = sum(map(_text_bytes, files))
        done = in_threads(lambda file: parse(lake, file), files, FILES_AT_ONCE)
        list(progress(done, f"Reading {source} files", len(files), unit="file"))
        lake.forget()
        record_arrivals(lake, source)
    return parsed_files(lake, source)


def _text_bytes(file: Landed) -> int:
    """Roughly, since text packs about sixfold."""
    is_packed = file.name.lower().endswith((".gz", ".zip", ".7z"))
    return file.record["bytes"] * (6 if is_packed else 1)


def read_new_files(lake: Lake) -> None:
    for source in READ_SOURCES:
        parse_all(lake, source)


def files_of(lake: Lake, month: str) -> list[Landed]:
    """The NESO files that lie mostly in the month or, until they are read, are named after it."""
    known = _recalled(lake, "neso")
    return [
        file
        for file in landed(lake, "neso")
        if month
        == (parsed.main_month if (parsed := known[file.name]) else month_in_name(file.name))
    ]


def prune(lake: Lake) -> None:
    """Delete what was read from files that have gone, once no run can still need it."""
    keys = {parsed.key for source in READ_SOURCES for parsed in parsed_files(lake, source)}
    for key in set(_cached_keys(lake)) - keys:
        if (folder := pieces_folder(lake, key)).stat().st_mtime < time.time() - 3600:
            shutil.rmtree(folder, ignore_errors=True)
