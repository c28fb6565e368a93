"""The one reader of series and label files. It streams each site's rows, in UTC and hertz."""

import csv
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Ints
from grid_pipeline.constants import LABELS
from grid_pipeline.settings.grid import NesoClockSettings
from grid_pipeline.sources.options import SERIES, ReadOptions, Source, Stray, Unreadable
from grid_pipeline.sources.reading import containers, limits, sites, values
from grid_pipeline.sources.reading.batches import Batch
from grid_pipeline.sources.reading.cadence import SAMPLE, check_cadence
from grid_pipeline.sources.reading.clocks import Timeline
from grid_pipeline.sources.reading.exporters import NESO
from grid_pipeline.sources.reading.parquet import ParquetTable
from grid_pipeline.sources.reading.rows import TableRows
from grid_pipeline.sources.reading.text import TextTable

BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, csv.Error, pa.ArrowException)


@dataclass
class Reader:
    """Reads one file once. `name` is what messages call it, and may say its site and month."""

    path: Path
    name: str
    source: Source
    options: ReadOptions
    clock: NesoClockSettings
    _: KW_ONLY
    is_from_portal: bool = False
    classes: Sequence[str] = LABELS

    def __post_init__(self) -> None:
        self.series, self.is_neso = SERIES[self.source], self.is_from_portal
        self.rejected, self.rejected_lines = 0, list[str]()
        self.remarks: dict[str, None] = {}
        self.units: dict[str, dict[str, str]] = defaultdict(dict)
        self._where, self._rows = self.name, 0
        self.sites = sites.SiteNames(self.options.site, self.series, self._say)

    def batches(self, *, head_only: bool = False) -> Iterator[tuple[str, Batch]]:
        """Each site's rows, a block at a time. The slow series' site is the empty name."""
        near = live = 0
        try:
            for site, batch in self._in_utc(head_only):
                if (count := len(batch["time"])) and self.series.steps_s:
                    check_cadence(batch, self.series)
                    hertz = values.live_hertz(batch["frequency_hz"][:: count // SAMPLE + 1])
                    near, live = near + int(np.sum(abs(hertz - 55) < 15)), live + len(hertz)
                if count:
                    yield site, batch
            if near < (0.2 if head_only else 0.6) * live:
                raise Unreadable(f"its values are not near 50 or 60 Hz. {values.UNIT_REMEDY}")
            if not (self._rows or self.series.has_sites or (head_only and self.sites.names)):
                others = " of that --site" if self.options.site else ""
                raise Unreadable(f"it has a header but no readings{others}")
        except Unreadable as fault:
            line = "" if fault.line is None else f", line {fault.line}"
            raise type(fault)(f"{self._where}{line}: {str(fault).rstrip('.')}.") from None
        except (*BROKEN, OSError) as fault:
            if isinstance(fault, OSError) and fault.errno:
                raise  # the machine's fault, not the file's
            cause = f"it is broken or cut short ({fault}). Copy or download it again"
            raise Unreadable(f"{self._where}: {cause}.") from None

    def _in_utc(self, head_only: bool) -> Iterator[tuple[str, Batch]]:
        timelines: dict[str, Timeline] = defaultdict(
            partial(Timeline, self.options.rate, self._reject, self._say)
        )
        for table, site_by_path in self._tables():
            is_neso = self.is_from_portal or table.roles.exporter is NESO
            self.is_neso |= is_neso
            clock = self.clock if is_neso else None
            rows = TableRows(table, clock, self.classes, self._reject, self._say)
            for owner, site, batch in rows.read(self.name, head_only):
                if (name := self.sites(owner, site, site_by_path)) is not None:
                    units = site.units | values.POWER_UNITS
                    self.units[name] |= {key: units[key] for key in batch if key in units}
                    self._rows += len(batch["time"])
                    yield name, timelines[name].follow(batch)
        self._where = self.name
        for name, timeline in timelines.items():
            yield from ((name, batch) for batch in timeline.finish(is_cut_short=head_only))

    def _tables(self) -> Iterator[tuple[ParquetTable | TextTable, str]]:
        """Each table, and the site that its path says. Strays are skipped, unless all are."""
        strays, count = [], 0
        with containers.unpack(self.path, limits.UNPACKED_BYTES[self.source], self._say) as members:
            by_path = sites.sites_in_paths([member.name for member in members])
            for member, site in zip(members, by_path, strict=True):
                self._where = f"{self.name} ({member.name})" if member.name else self.name
                kind = ParquetTable if member.head(4) == b"PAR1" else TextTable
                try:
                    table = kind(member, self.source, self.options)
                except Stray as fault:
                    strays.append((self._where, fault))
                    self._say(f"{member.name} is skipped: {str(fault).split('. ')[0]}")
                    continue
                count += 1
                yield table, member.site or site or sites.site_in_name(self.name)
        if strays and not count:
            self._where, first = strays[0]
            raise first

    def _say(self, remark: str) -> None:
        self.remarks[remark.replace("{file}", self._where)] = None

    def _reject(self, lines: Ints | list[int], among: int, cause: str) -> None:
        """Count unreadable rows. Too many, or any among labels, mean that the file is misread."""
        if not len(lines):
            return
        among = max(among, min(self._rows, 100_000))  # a last block may be very short
        is_most = len(lines) > max(2, limits.REJECTED_SHARE * among) or len(lines) >= among
        if is_most or not self.series.steps_s:
            raise Unreadable(cause, lines[0])
        self.rejected += len(lines)
        room = 10 - len(self.rejected_lines)
        self.rejected_lines += [f"{self._where}, line {line}" for line in lines[:room]]
