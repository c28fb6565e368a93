"""The one reader of NESO, PMU and label files. It streams each site's rows, in UTC and hertz."""

import csv
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.constants import DAY, LABELS
from grid_pipeline.errors import GridError
from grid_pipeline.settings.grid import NesoClockSettings
from grid_pipeline.sources import limits
from grid_pipeline.sources.cells import Block, open_cells
from grid_pipeline.sources.clocks import from_neso_clock, from_zone, micros
from grid_pipeline.sources.columns import Channel, Layout, squeeze
from grid_pipeline.sources.containers import Member, members
from grid_pipeline.sources.numbers import to_numbers
from grid_pipeline.sources.options import ReadOptions, Source, Unreadable
from grid_pipeline.sources.placing import Batch, Placer, pick
from grid_pipeline.sources.plausibility import (
    check_cadence,
    count_plausible,
    not_hertz,
    to_hertz,
)
from grid_pipeline.sources.sites import SiteNames, rows_by_owner, site_in_path
from grid_pipeline.sources.spellings import Spelling, find_spelling, time_cells

BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, csv.Error, pa.ArrowException, OSError)
FNET_OPTIONS = ReadOptions.model_validate({"time_format": "%m%d%y %H%M%S.%f"})


class Reader:
    """Reads one file once. `name` is what messages call it, and may say its site and month."""

    def __init__(
        self,
        path: Path,
        name: str,
        source: Source,
        options: ReadOptions,
        clock: NesoClockSettings,
    ) -> None:
        self.path, self.name, self.source, self.options = path, name, source, options
        self.clock = clock
        self.rejected = 0
        self.rejected_lines: list[str] = []
        self.remarks: dict[str, None] = {}
        self._where = name
        self._sites = SiteNames(options.site)
        self._site_by_path: str | None = None
        self._rows = 0
        self._plausible = np.zeros(2, int)

    def batches(self, *, head_only: bool = False) -> Iterator[tuple[str, Batch]]:
        """Each site's rows, a block at a time. NESO's site is the empty name."""
        try:
            yield from self._batches(head_only)
        except Unreadable as fault:
            line = "" if fault.line is None else f", line {fault.line}"
            raise GridError(f"{self._where}{line}: {str(fault).rstrip('.')}.") from None
        except BROKEN as fault:
            if isinstance(fault, OSError) and fault.errno:
                raise  # the machine's fault, not the file's
            cause = f"it is broken or cut short ({fault}). Copy or download it again"
            raise GridError(f"{self._where}: {cause}.") from None

    def _batches(self, head_only: bool) -> Iterator[tuple[str, Batch]]:
        placers: dict[str, Placer] = defaultdict(lambda: Placer(self.options.rate, self._reject))
        first_line = None
        for member in members(self.path, self.source):
            inner = "" if member.name == self.path.name else f" ({member.name})"
            self._where = self.name + inner
            self._site_by_path = site_in_path(member.name * member.has_siblings, self.name)
            for site, batch in self._read_member(member, head_only):
                self._rows += len(batch["time"])
                first_line = first_line or batch["line"][0]
                yield from self._checked(site, placers[site].place(batch))
            if head_only and self._rows:
                break
        for site, placer in placers.items():
            for batch in placer.finish(is_cut_short=head_only):
                yield from self._checked(site, batch)
        if first_line and self._plausible[0] < 0.8 * self._plausible[1] * (0.3 if head_only else 1):
            raise not_hertz("its values are not near 50 or 60 Hz", first_line)
        if not self._rows and self.source == "neso":
            raise Unreadable("it has a header but no readings")

    def _checked(self, site: str, batch: Batch) -> Iterator[tuple[str, Batch]]:
        if len(batch["time"]):
            if self.source != "labels":
                check_cadence(batch["time"], batch["frequency_hz"], batch["line"], self.source)
                self._plausible += count_plausible(batch["frequency_hz"])
            yield site, batch

    def _read_member(self, member: Member, head_only: bool) -> Iterator[tuple[str, Batch]]:
        cells = open_cells(member, self.source, self.options)
        layout = cells.layout
        head = next(cells.blocks({}, head_only=True), None)
        if head is None or not (len(head.lines) or head.ragged):
            return
        if not len(head.lines) or len(head.ragged) > 3 * len(head.lines):
            raise _ragged(head.ragged[0])
        filled = np.flatnonzero(~head.is_blank(layout, np.arange(min(len(head.lines), 300))))
        if not len(filled) and len(head.lines) <= 300:
            return
        is_id = layout.site is not None and squeeze(layout.names[layout.site]) == "id"
        if (
            is_id
            and layout.site is not None
            and _is_row_number(head.cells[layout.site].take(filled))
        ):
            layout = replace(layout, site=None)
        spelling = find_spelling(
            time_cells(head, layout).take(filled),
            int(head.lines[filled[0] if len(filled) else 0]),
            self.source,
            FNET_OPTIONS if layout.is_fnet else self.options,
            f"{member.name} {self.name}",
            lambda: (time_cells(block, layout) for block in cells.blocks({})),
        )
        types = {
            index: pa.float64()
            for channel in layout.channels
            for quantity, index in channel.values.items()
            if quantity != "label"
        }
        if len(layout.time) == 1:
            types[layout.time[0]] = spelling.arrow_type
        if layout.site is not None:
            types[layout.site] = pa.dictionary(pa.int32(), pa.string())
        for block in [head] if head_only else cells.blocks(types):
            yield from self._read_block(block, layout, spelling)

    def _read_block(
        self, block: Block, layout: Layout, spelling: Spelling
    ) -> Iterator[tuple[str, Batch]]:
        times, is_utc = spelling.parse(time_cells(block, layout))
        is_timed = self._is_placeable(times)
        untimed = np.flatnonzero(~is_timed)
        untimed = untimed[~block.is_blank(layout, untimed)]
        if self.source == "labels" and block.ragged:
            raise _ragged(block.ragged[0])
        self._reject(block.ragged, len(times), str(_ragged(0)))
        if len(untimed):
            text = str(time_cells(block, layout)[untimed[0]])[:40]
            cause = f"{text!r} is not a time like the others. Mend it, or give --time-format"
            self._reject(block.lines[untimed], len(times), cause)
        if not is_timed.any():
            return
        rows = pick({"time": times, "is_utc": is_utc, "line": block.lines}, is_timed)
        rows = self._to_utc(rows, layout)
        owners = None
        if layout.site is not None:
            owners = block.cells[layout.site]
            owners = owners if is_timed.all() else owners.filter(is_timed)
        for channel in layout.channels:
            values = pick(self._values(block, layout, channel, is_timed), is_timed)
            has_value = ~np.isnan(next(iter(values.values())))
            yield from self._by_site(rows | values, has_value, owners, channel, layout)

    def _is_placeable(self, times: Ints) -> Bools:
        first, last = (micros(year) for year in limits.YEARS)
        lowest, highest = (int(times.min()), int(times.max())) if len(times) else (first, first)
        if first <= lowest and highest < min(last, lowest + limits.WILD_DAYS * DAY):
            return np.ones(len(times), bool)
        is_timed = (times >= first) & (times < last)
        known = times[is_timed]
        if self.source != "labels" and len(known) > 2:
            is_wild = is_timed & (np.abs(times - np.median(known)) > limits.WILD_DAYS * DAY)
            if is_wild.sum() <= max(1, len(known) / 1000):
                return is_timed & ~is_wild
        return is_timed

    def _to_utc(self, rows: Batch, layout: Layout) -> Batch:
        """Adds `late`, the other reading of each time, where the clock may have gone back."""
        is_utc, zone = rows.pop("is_utc"), self.options.timezone
        if is_utc.all():
            return rows
        local = pick(rows, ~is_utc)
        if zone:
            early, late = from_zone(local["time"], zone, local["line"])
        elif self.source == "neso":
            months = self.clock.hour_ahead_months
            early, late = from_neso_clock(local["time"], months, local["line"])
            if early[-1] != local["time"][-1] and early[-1] >= micros("2020"):
                self.remarks["NESO stamped this month UTC+1, so an hour is taken off its times"] = (
                    None
                )
        elif layout.needs_zone:
            raise Unreadable(
                "this layout is Fingrid's, whose times are local. Give --timezone Europe/Helsinki, "
                "or --timezone UTC if that is what they are"
            )
        else:
            self.remarks["its times have no zone and are read as UTC; --timezone changes that"] = (
                None
            )
            return rows
        if is_utc.any():
            readings = np.tile(rows["time"], (2, 1))
            readings[:, ~is_utc] = early, late
            early, late = readings
        return rows | {"time": early} | ({} if late is early else {"late": late})

    def _values(self, block: Block, layout: Layout, channel: Channel, is_timed: Bools) -> Batch:
        values = {}
        for quantity, index in channel.values.items():
            convert = _to_labels if quantity == "label" else to_numbers
            values[quantity], is_junk = convert(block.cells[index])
            junk = np.flatnonzero(is_junk & is_timed)
            if len(junk) and quantity in ("frequency_hz", "label"):
                wanted = f"one of {', '.join(LABELS)}" if quantity == "label" else "a number"
                cause = f"{str(block.cells[index][junk[0]])[:40]!r} is not {wanted}"
                self._reject(block.lines[junk], len(is_timed), cause)
            if quantity == "frequency_hz":
                name, line = layout.names[index], int(block.lines[0])
                values[quantity] = to_hertz(values[quantity], name, self.options, line)
        return values

    def _by_site(
        self, rows: Batch, keep: Bools, owners: pa.Array | None, channel: Channel, layout: Layout
    ) -> Iterator[tuple[str, Batch]]:
        if not keep.any():
            return
        owned: dict[str | None, Bools | Ints] = {channel.site: keep}
        if owners is not None and len(layout.channels) == 1:
            owned = rows_by_owner(owners, keep, self.source)
            if "" in owned and not self.options.site:
                cause = "the row names no site. Give --site"
                self._reject(rows["line"][owned.pop("")], len(keep), cause)
        for name, own in owned.items():
            if self.source == "pmu" and not (name or self.options.site):
                name = self._site_by_path
                self.remarks[f"it names no site, so it is {name!r}; --site changes that"] = None
            is_alone = len(owned) == len(layout.channels) == 1
            site = "" if self.source == "neso" else self._sites(name, is_alone=is_alone)
            yield site, pick(rows, own)

    def _reject(self, lines: Ints | list[int], among: int, cause: str) -> None:
        """Count unreadable rows. Too many, or any among labels, mean that the file is misread."""
        if not len(lines):
            return
        among = max(among, min(self._rows, 100_000))  # a last block may be very short
        is_most = len(lines) > max(2, limits.REJECTED_SHARE * among) or len(lines) >= among
        if self.source == "labels" or is_most:
            raise Unreadable(cause, lines[0])
        self.rejected += len(lines)
        room = 10 - len(self.rejected_lines)
        self.rejected_lines += [f"{self._where}, line {line}" for line in lines[:room]]


def _ragged(line: int) -> Unreadable:
    return Unreadable(
        "the row does not have as many cells as the header. If its numbers have decimal commas, "
        "save it with semicolons between the cells",
        line,
    )


def _is_row_number(cells: pa.Array) -> bool:
    """Whether a column such as `id` counts the rows, where it might have named their sites."""
    numbers = to_numbers(cells)[0]
    return len(numbers) >= 20 and bool(
        (np.abs(np.diff(numbers)) == 1).all() and np.ptp(numbers) > 9
    )


def _to_labels(cells: pa.Array) -> tuple[np.ndarray, Bools]:
    """Labels as their index in LABELS, NaN where there is none, and which are not labels."""
    codes = {squeeze(label): float(code) for code, label in enumerate(LABELS)}
    words = [squeeze(text or "") for text in cells.cast(pa.string()).to_pylist()]
    values = np.array([codes.get(word, np.nan) for word in words])
    return values, np.isnan(values) & np.array([word != "" for word in words], bool)
