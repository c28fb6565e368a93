"""One table's blocks of fields, as rows with UTC times and values."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.constants import DAY_US, SECOND_US
from grid_pipeline.lake.formulas import unguard
from grid_pipeline.settings.grid import NesoClockSettings
from grid_pipeline.sources.options import Unreadable
from grid_pipeline.sources.reading import limits, neso, values
from grid_pipeline.sources.reading.batches import Batch, micros, pick
from grid_pipeline.sources.reading.blocks import Block
from grid_pipeline.sources.reading.clocks import Reject, from_zone
from grid_pipeline.sources.reading.columns import Site
from grid_pipeline.sources.reading.parquet import ParquetTable
from grid_pipeline.sources.reading.sites import rows_by_owner
from grid_pipeline.sources.reading.text import TextTable
from grid_pipeline.sources.reading.timestamps import TimeFormat, day_order, find_format, join_stamps

RAGGED = (
    "the row does not have as many fields as the header. If its numbers have decimal commas, "
    "save it with semicolons between the fields"
)


@dataclass
class TableRows:
    """`neso_clock` is given only for NESO's own files."""

    table: ParquetTable | TextTable
    neso_clock: NesoClockSettings | None
    classes: Sequence[str]
    reject: Reject
    say: Callable[[str], None]

    def __post_init__(self) -> None:
        self.roles, self.is_series = self.table.roles, bool(self.table.roles.series.steps_s)
        self.thousands = "." if self.table.decimal == "," else ","

    def read(self, name: str, head_only: bool) -> Iterator[tuple[str, Site, Batch]]:
        """The rows of each name in the site column, if any, and each site among the columns."""
        roles, head = self.roles, next(self.table.blocks({}, head_only=True), None)
        for remark in roles.remarks:
            self.say(remark)
        if head and len(head.ragged) > 3 * len(head.lines):
            raise Unreadable(RAGGED, head.ragged[0])
        if not head or not len(filled := self._filled(head, np.arange(len(head.lines)))[:300]):
            return
        name, line = f"{self.table.member.name} {name}", head.lines[filled[0]]
        sample = self._time_fields(head).take(filled)

        def order(day_first: str) -> str:
            every = map(self._time_fields, chain([head], self.table.blocks({})))
            is_known = bool(self.neso_clock and re.match(neso.DAY_FIRST, str(sample[0])))
            return day_order(day_first, name, every, line, self.is_series, is_known)

        start = re.search(roles.exporter.start_in_name, name)
        time_format = find_format(sample, line, roles.options, start and start[0], order)
        channels = [index for site in roles.sites for index in site.columns.values()]
        numeric = [i for i in channels if self.is_series and np.isfinite(roles.numbers(i)).any()]
        types = dict.fromkeys(numeric, pa.float64())
        types |= dict.fromkeys(roles.site, pa.dictionary(pa.int32(), pa.string()))
        types |= dict.fromkeys(roles.time, pa.string() if roles.time[1:] else time_format)
        for block in [head] if head_only else self.table.blocks(types):
            rows, is_timed = self._times(block, time_format)
            fields = block.fields
            if not is_timed.all():
                fields = {index: column.filter(is_timed) for index, column in fields.items()}
            for site in roles.sites if is_timed.any() else ():
                own = {channel: fields[index] for channel, index in site.columns.items()}
                read = self._measurements if self.is_series else self._labels
                found, keep = read(own, rows["line"], site)
                owners = fields[roles.site[0]] if roles.site else None
                for owner, kept in rows_by_owner(owners, keep).items():
                    if roles.site and self.is_series and not (owner or roles.options.site):
                        cause = "the row names no site. Give --site"
                        self.reject(rows["line"][kept], len(keep), cause)
                    else:
                        yield owner, site, pick(rows | found, kept)

    def _time_fields(self, block: Block) -> pa.Array:
        """The time column, or the date and time columns joined."""
        columns = [block.fields[index] for index in self.roles.time]
        if len(columns) == 1:
            return columns[0]
        return join_stamps(columns[: self.roles.date_width], columns[self.roles.date_width :])

    def _filled(self, block: Block, rows: Ints) -> Ints:
        """Those of the rows that are neither empty nor the header again, as a restart writes it."""
        time, value = self.roles.time[0], next(iter(self.roles.sites[0].columns.values()))
        has_no_time, is_header = self._empty_or_name(block, time, rows)
        is_same = np.logical_or(*self._empty_or_name(block, value, rows))
        if len(other := block.lines[rows[is_header & ~is_same]]):
            raise Unreadable("a different header begins here. Split the file", other[0])
        return rows[~(is_same & (is_header | has_no_time))]

    def _empty_or_name(self, block: Block, index: int, rows: Ints) -> tuple[Bools, Bools]:
        """Which of a column's fields are empty, and which hold the column's own name."""
        text = pc.utf8_trim(block.fields[index].take(rows).cast(pa.string()), ' \t\ufeff"')
        names = pa.array(["", *self.roles.names[index].split(" | ")], pa.string())
        found = pc.index_in(text.fill_null(names[0]), names).to_numpy(zero_copy_only=False)
        return found == 0, found > 0

    def _times(self, block: Block, time_format: TimeFormat) -> tuple[Batch, Bools]:
        """The UTC times and the lines of the rows that have a time, and which rows those are."""
        fields = self._time_fields(block)
        times, is_utc = time_format.parse(fields)
        is_timed = self._is_plausible(times)
        for index in self.roles.fraction:  # FRACSEC's top byte is the clock's quality
            part = values.to_numbers(block.fields[index])[0] % 2**24 / self.roles.time_base
            is_timed &= part <= 1
            times = (
                times - times % SECOND_US + np.nan_to_num(part * SECOND_US).round().astype(np.int64)
            )
        self.reject(block.ragged, len(times), RAGGED)
        if not is_timed.all() and len(untimed := self._filled(block, np.flatnonzero(~is_timed))):
            text = str(fields[untimed[0]])[:40]
            cause = f"{text!r} is not a time like the others. Give --time-format or --timezone"
            self.reject(block.lines[untimed], len(times), cause)
        rows = pick({"time": times, "line": block.lines, "is_utc": is_utc}, is_timed)
        if (is_utc := rows.pop("is_utc")).any():
            if not is_utc.all():
                local = self._to_utc(np.where(is_utc, micros("2022"), rows["time"]), rows["line"])
                rows |= local | {"time": np.where(is_utc, rows["time"], local["time"])}
        elif len(is_utc):
            rows |= self._to_utc(rows["time"], rows["line"])
        return rows, is_timed

    def _to_utc(self, wall: Ints, lines: Ints) -> Batch:
        if zone := self.roles.options.timezone:
            return {"time": wall} if zone == "UTC" else from_zone(wall, lines, zone)
        if self.neso_clock:
            return neso.from_neso_clock(wall, lines, self.neso_clock, self.say)
        if local := self.roles.exporter.local_zone:
            cause = f"this layout's times are usually local. Give --timezone {local}"
            raise Unreadable(f"{cause}, or --timezone UTC if that is what they are")
        self.say("its times have no zone and are read as UTC; --timezone changes that")
        return {"time": wall}

    def _is_plausible(self, times: Ints) -> Bools:
        first, last = (micros(year) for year in limits.YEARS)
        lowest, highest = int(times.min(initial=last)), int(times.max(initial=first))
        if first <= lowest and highest < min(last, lowest + limits.WILD_DAYS * DAY_US):
            return np.ones(len(times), bool)
        is_timed = (times >= first) & (times < last)
        known = times[is_timed]
        if self.is_series and len(known) > 2:
            is_wild = is_timed & (np.abs(times - np.median(known)) > limits.WILD_DAYS * DAY_US)
            if is_wild.sum() <= max(1, len(known) / 1000):
                return is_timed & ~is_wild
        return is_timed

    def _measurements(self, fields: dict, lines: Ints, site: Site) -> tuple[Batch, Bools]:
        column, name = fields.pop("frequency_hz"), self.roles.names[site.columns["frequency_hz"]]
        hertz, is_junk = values.to_hertz(column, name, self.roles.options)
        self._reject_fields(column, is_junk, lines, "a number")
        rows = {key: values.to_status(fields.pop(key)) for key in {"status", "quality"} & {*fields}}
        if (flags := rows.pop("quality", None)) is not None:
            rows["status"] = np.where(flags > 0, values.INVALID, rows.get("status", flags))
        for key, column in fields.items():
            rows[key], is_junk = values.to_channel(
                column, key, site.units.get(key, ""), self.thousands
            )
            if is_junk.any():
                self.say(f"{self.roles.show(site.columns[key])!r} has fields that are no numbers")
        factor = self.roles.exporter.three_phase
        if power := values.power_from_phasors(rows, site.units, factor):
            self.say(f"three-phase power is worked out from the phasors, as {factor:.3g} × V × I")
        return {"frequency_hz": hertz} | rows | power, ~np.isnan(hertz)

    def _labels(self, fields: dict, lines: Ints, _: Site) -> tuple[Batch, Bools]:
        label, note, size = (fields.get(c, pa.nulls(len(lines))) for c in ("label", "note", "mw"))
        labels, is_junk = values.to_labels(label.cast(pa.string()), self.classes)
        self._reject_fields(label, is_junk, lines, f"one of {', '.join(self.classes)}, none")
        mw, is_junk = values.to_numbers(size, self.thousands)
        self._reject_fields(size, is_junk | np.isinf(mw), lines, "a number of MW")
        notes = np.array([unguard(str(text or "").strip()) for text in note.to_pylist()], object)
        keep = (labels != "") | (notes != "") | ~np.isnan(mw)
        return {"label": labels, "note": notes, "mw": mw}, keep

    def _reject_fields(self, fields: pa.Array, is_junk: Bools, lines: Ints, wanted: str) -> None:
        if len(junk := np.flatnonzero(is_junk)):
            self.reject(lines[junk], len(lines), f"{str(fields[junk[0]])[:40]!r} is not {wanted}")
