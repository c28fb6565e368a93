"""Landed files as the inputs of steps."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake.files import Notes, Stamp, read_stamp
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.parts import Part, Recording
from grid_pipeline.lake.schema import Rows
from grid_pipeline.lake.step import STEPS, ExternalInput, Step, Unread
from grid_pipeline.lake.stored import read_rows
from grid_pipeline.sources.landing.folder import landed
from grid_pipeline.sources.options import Source
from grid_pipeline.sources.reading.batches import Batch, join
from grid_pipeline.sources.reading.reader import Reader
from grid_pipeline.sources.staging.cache import (
    Parsed,
    month_in_name,
    parse_all,
    parsed_files,
    pieces_folder,
    read_again,
    reader_for,
    unread_files,
)
from grid_pipeline.sources.staging.merge import COUNTS, describe, merge, tidy

REMEDIES = {
    "neso": "Land a file with `grid-pipeline add neso FILE`, or download a month with "
    "`grid-pipeline run 2025-01`.",
    "pmu": "Land recordings with `grid-pipeline add pmu FILE...`.",
    "labels": "Land a file with the columns site,time,label with `grid-pipeline add labels FILE`.",
    "images": "Land CIFAR-10's or SVHN's files with `grid-pipeline add images FILE...`.",
}
NOUNS = {"neso": "NESO data", "pmu": "PMU data", "labels": "labels", "images": "images"}
MONTH_FILE = re.compile(r"(?i)f(new)?[- ]20\d\d[- ]\d\d?\.")
"""How NESO names its months. Rows that its clock puts in another month give way there."""
Holders = list[tuple[Parsed, list[int]]]
"""Files, the winner first, each with the numbers of its pieces."""


def _absent(source: Source, month: str | None = None) -> Absent:
    when = f" for {month}" if month else ""
    return Absent(f"The lake has no {NOUNS[source]}{when}. {REMEDIES[source]}")


@dataclass(frozen=True)
class DayRows:
    """One site's landed rows for a day."""

    lake: Lake
    raw: Step
    part: Part
    holders: Holders

    @property
    def inputs(self) -> dict[str, str]:
        """They equal a piece's own only where that piece is the whole day."""
        inputs = {k: v for parsed, _ in self.holders for k, v in parsed.as_input.items()}
        pieces = [
            (p.key, p.pieces[number].site) for p, numbers in self.holders for number in numbers
        ]
        if pieces[1:] or pieces[0][1] != (self.part.site or ""):
            inputs["the order of its files"] = digest_of(pieces)
        return inputs

    def merged(self, notes: Notes, recording: Recording) -> Rows | Path:
        """The day's rows, or the piece that holds just them. The notes count what was dropped."""
        files = [[self._piece(parsed, n) for n in numbers] for parsed, numbers in self.holders]
        stamps = [stamp for pieces in files for _, stamp in pieces]
        if (stamps[0].recipe.code, stamps[0].recipe.inputs) == (self.raw.code, self.inputs):
            return files[0][0][0]
        counts = Counter({n: sum(s.notes[n] for s in stamps) for n in (*COUNTS, "rejected_rows")})
        batches = ([_read(path, stamp) for path, stamp in pieces] for pieces in files)
        rows = merge((tidy(join(pieces), counts) for pieces in batches), counts)
        notes |= counts
        notes["rejected_lines"] = [line for s in stamps for line in s.notes["rejected_lines"]][:10]
        recording.units = {k: v for s in reversed(stamps) for k, v in s.recording.units.items()}
        recording.is_neso = any(stamp.recording.is_neso for stamp in stamps)
        describe(recording, self.part, rows)
        assert self.raw.table is not None
        return dict.fromkeys(self.raw.table.schema.names) | rows

    def _piece(self, parsed: Parsed, number: int) -> tuple[Path, Stamp]:
        """It is in the cache, or it is the table's present file, or the file is read again."""
        path = pieces_folder(self.lake, parsed.key) / f"{number}.parquet"
        if stamp := read_stamp(path):
            return path, stamp
        published = self.raw.path(self.lake, parsed.pieces[number].part)
        stamp = read_stamp(published)
        with self.lake.lock(path.parent):
            if stamp and stamp.recipe.inputs == parsed.as_input:
                self.lake.copy(published, path)
            elif not read_stamp(path) and (error := read_again(self.lake, parsed.file).error):
                raise GridError(error)
        if (stamp := read_stamp(path)) is None:
            raise GridError(f"{parsed.file.name} changed as it was read. Run again.")
        return path, stamp


def _read(path: Path, stamp: Stamp) -> Batch:
    table = read_rows(path, columns=["time", "frequency_hz", *stamp.recording.units])
    rows = {name: table[name].to_numpy() for name in table.column_names}
    return rows | {"time": rows["time"].view(np.int64)}


@dataclass(frozen=True)
class ReadFiles(ExternalInput):
    source: Source

    def prepare(self, lake: Lake) -> None:
        parse_all(lake, self.source)

    def check_all_are_read(self, lake: Lake) -> None:
        if unread := unread_files(lake, self.source):
            raise Unread(f"the file {unread[0].name} is not read yet")


@dataclass(frozen=True)
class LandedRows(ReadFiles):
    """A day's rows from every file that has some. A later file wins where it has rows."""

    has_monthly_files: bool = False
    """Then a month is not built without a file that was meant for it, and cannot be read."""

    def holders(self, lake: Lake) -> dict[str, dict[Part, Holders]]:
        """By month and part. A site has the letter case of the earliest file that names it.

        A file from a lake of format 1 keeps the name that its one site had there.
        """

        def index() -> dict[str, dict[Part, Holders]]:
            found: dict[str, dict[Part, Holders]] = defaultdict(dict)
            names: dict[str, str] = {}
            for parsed in parsed_files(lake, self.source):
                own: dict[Part, list[int]] = defaultdict(list)
                is_alone = len({piece.site for piece in parsed.pieces}) == 1
                kept = parsed.file.record.get("site_was") if is_alone else None
                for number, piece in enumerate(parsed.pieces):
                    site = names.setdefault((kept or piece.site).casefold(), kept or piece.site)
                    own[piece._replace(site=site).part].append(number)
                name = parsed.file.path.name
                for part, numbers in own.items():
                    held = found[str(part.month)].setdefault(part, [])
                    gives_way = MONTH_FILE.match(name) and month_in_name(name) != part.month
                    held.insert(len(held) if gives_way else 0, (parsed, numbers))
            return dict(found)

        return lake.remember(("holders", self.source), index)

    def _faults(self, lake: Lake) -> dict[str | None, str]:
        """Months that a faulty file was meant for or has fed. Their tables stay as they are."""

        def index() -> dict[str | None, str]:
            faulty = [parsed for parsed in parsed_files(lake, self.source) if parsed.error]
            meant = [p for p in faulty if p.meant_for and self.has_monthly_files]
            faults = {parsed.meant_for: str(parsed.error) for parsed in meant}
            folder = STEPS[f"{self.source}_raw"].folder(lake)
            for path in folder.glob("month=*/*.parquet") if faulty else ():
                stamp = read_stamp(path)
                for parsed in faulty:
                    if stamp and parsed.as_input.keys() <= stamp.recipe.inputs.keys():
                        faults[path.parent.name.removeprefix("month=")] = str(parsed.error)
            return faults

        return lake.remember(("faults", self.source), index)

    def parts(self, lake: Lake, month: str | None) -> set[Part]:
        holders = self.holders(lake)
        found = {part for each in ([month] if month else holders) for part in holders.get(each, ())}
        return found | {Part(each) for each in self._faults(lake) if month in (None, each)}

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], DayRows]:
        self.check_all_are_read(lake)
        if fault := self._faults(lake).get(part.month):
            raise GridError(fault)
        holders = self.holders(lake)
        if part not in holders.get(str(part.month), ()):
            if holders and not part.month:
                raise _absent(self.source, "the months asked for")
            raise _absent(self.source, part.month)
        rows = DayRows(lake, STEPS[f"{self.source}_raw"], part, holders[str(part.month)][part])
        return rows.inputs, rows


class LandedLabels(ReadFiles):
    """A reader of each labels file, earliest first."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], list[Reader]]:
        self.check_all_are_read(lake)
        files = parsed_files(lake, self.source)
        if error := next((parsed.error for parsed in files if parsed.error), None):
            raise GridError(error)
        if not any(parsed.pieces for parsed in files):
            raise _absent(self.source)
        inputs = {f"the file {p.file.name}": f"{rank} {p.key}" for rank, p in enumerate(files)}
        return inputs, [reader_for(lake, parsed.file) for parsed in files]


class LandedImages(ExternalInput):
    """The paths of the landed image archives."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], list[Path]]:
        files = list({file.plain_name: file for file in landed(lake, "images")}.values())
        if not files:
            raise _absent("images")
        return {f"the file {f.name}": f.digest for f in files}, [file.path for file in files]
