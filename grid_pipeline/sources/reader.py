"""The one reader of NESO, PMU and label files. It streams each site's rows, in UTC and hertz."""

import csv
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.errors import GridError
from grid_pipeline.settings.grid import NesoClockSettings
from grid_pipeline.sources import limits
from grid_pipeline.sources.cells import Block, Empty, Member, members, open_cells, to_numbers
from grid_pipeline.sources.clocks import DAY, from_neso_clock, from_zone, micros
from grid_pipeline.sources.columns import Channel, Layout, squeeze
from grid_pipeline.sources.formulas import unguard
from grid_pipeline.sources.options import LABELS, ReadOptions, Source, Unreadable
from grid_pipeline.sources.placing import Batch, Placer, pick
from grid_pipeline.sources.plausibility import (
    check_cadence,
    count_plausible,
    not_hertz,
    to_hertz,
)
from grid_pipeline.sources.spellings import NO_TIME, Spelling, find_spelling, time_cells

BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, csv.Error, pa.ArrowException, OSError)
DATE_IN_NAME = (
    r"(?:19|20)\d\d[-_. ]?\d\d?[-_. ]?\d\d(?:[-_.T: ]?\d\d){0,3}Z?|(?:19|20)\d\d[-_]\d\d?"
)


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
        self._sites: dict[str | None, str] = {}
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
        rows, first_line = 0, None
        for member in members(self.path, self.source):
            inner = "" if member.name == self.path.name else f" ({member.name})"
            self._where = self.name + inner
            for site, batch in self._read_member(member, head_only):
                rows, first_line = rows + len(batch["time"]), first_line or batch["line"][0]
                yield from self._checked(site, placers[site].place(batch))
            if head_only and rows:
                break
        for site, placer in placers.items():
            for batch in placer.finish(is_cut_short=head_only):
                yield from self._checked(site, batch)
        if first_line and self._plausible[0] < 0.8 * self._plausible[1] * (0.3 if head_only else 1):
            raise not_hertz("its values are not near 50 or 60 Hz", first_line)
        if not rows and self.source == "neso":
            raise Empty("it has a header but no readings")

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
        filled = np.flatnonzero(~_is_blank(head, layout, np.arange(min(len(head.lines), 300))))
        if not len(filled) and len(head.lines) <= 300:
            return
        spelling = find_spelling(
            time_cells(head, layout).take(filled),
            int(head.lines[filled[0] if len(filled) else 0]),
            self.source,
            self.options.model_copy(
                update={"time_format": "%m%d%y %H%M%S.%f"} if layout.is_fnet else {}
            ),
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
        untimed = untimed[~_is_blank(block, layout, untimed)]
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
        is_timed = (times >= first) & (times < last) & (times != NO_TIME)
        known = times if is_timed.all() else times[is_timed]
        if self.source != "labels" and len(known) > 2 and np.ptp(known) > limits.WILD_DAYS * DAY:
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
        if owners is None or len(layout.channels) > 1:
            masks = {channel.site: keep}
        else:
            if not pa.types.is_dictionary(owners.type) or owners.null_count:
                owners = owners.cast(pa.string()).fill_null("").dictionary_encode()
            codes = owners.indices.to_numpy()
            names = [str(name).strip() for name in owners.dictionary.to_pylist()]
            if self.source == "labels":
                names = [unguard(name) for name in names]
            _check_site_count(len(names))
            masks = {}
            for code, owner in enumerate(names):
                masks[owner] = masks.get(owner, False) | (keep & (codes == code))
            if "" in masks and not self.options.site:
                self._reject(
                    rows["line"][masks.pop("")], len(keep), "the row names no site. Give --site"
                )
        masks = {name: mask for name, mask in masks.items() if mask.any()}
        for name, mask in masks.items():
            is_alone = len(masks) == len(layout.channels) == 1
            yield self._site(name, is_alone), pick(rows, mask)

    def _site(self, named: str | None, is_alone: bool) -> str:
        """The site's name in the lake. --site renames a lone site, and prefixes several."""
        if named not in self._sites:
            told = self.options.site
            if self.source == "neso":
                site = ""
            elif told:
                site = told if not named or (is_alone and not self._sites) else f"{told} {named}"
            else:
                site = named or self._site_from_name()
            if len(site) > limits.SITE_NAME:
                raise Unreadable(f"a site's name is over the limit of {limits.SITE_NAME} letters")
            # A labels file can name a site only on one line, and with no space around it.
            self._sites[named] = " ".join(site.splitlines()).strip()
            _check_site_count(len(self._sites))
        return self._sites[named]

    def _site_from_name(self) -> str:
        if self.source == "pmu":
            for part in Path(self.name).parts:
                bare = re.sub(
                    r"(\.(csv|tsv|txt|dat|parquet|zip|gz))+$", "", part, flags=re.IGNORECASE
                )
                site = re.sub(DATE_IN_NAME, "", bare).strip(" -_.")
                if re.search(r"[^\W\d_]", site):
                    self.remarks[f"it names no site, so it is {site!r}; --site changes that"] = None
                    return site
        raise Unreadable("neither its columns nor its name say which site it is from. Give --site")

    def _reject(self, lines: Ints | list[int], among: int, cause: str) -> None:
        """Count unreadable rows. Too many, or any among labels, mean that the file is misread."""
        if not len(lines):
            return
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


def _check_site_count(count: int) -> None:
    if count > limits.SITES:
        raise Unreadable(f"it has over {limits.SITES:,} sites, the limit. Check --site-column")


def _is_blank(block: Block, layout: Layout, rows: Ints) -> Bools:
    """Which of these rows are empty, or the header again, as a restarted logger writes it."""
    is_blank = np.ones(len(rows), bool)
    for index in (layout.time[0], next(iter(layout.channels[0].values.values()))):
        text = pc.utf8_trim(
            block.cells[index].take(rows).cast(pa.string()).fill_null(""), " \t\ufeff"
        )
        is_blank &= pc.is_in(text, pa.array(["", layout.names[index]])).to_numpy(
            zero_copy_only=False
        )
    return is_blank


def _to_labels(cells: pa.Array) -> tuple[np.ndarray, Bools]:
    """Labels as their index in LABELS, NaN where there is none, and which are not labels."""
    codes = {squeeze(label): float(code) for code, label in enumerate(LABELS)}
    words = [squeeze(text or "") for text in cells.cast(pa.string()).to_pylist()]
    values = np.array([codes.get(word, np.nan) for word in words])
    return values, np.isnan(values) & np.array([word != "" for word in words], bool)
