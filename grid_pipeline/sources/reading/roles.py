"""Which columns hold a table's time, site and frequency: by their names, or by their content."""

import re

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Floats
from grid_pipeline.sources.options import SERIES, ReadOptions, Source, Stray, Unreadable
from grid_pipeline.sources.reading import columns, limits
from grid_pipeline.sources.reading.columns import Site, frequency_name, squeeze, unit_of, words
from grid_pipeline.sources.reading.header import (
    DATE_PARTS,
    LABELS,
    Header,
    find_column,
    find_each,
    find_exporter,
    time_columns,
)
from grid_pipeline.sources.reading.timestamps import time_shape
from grid_pipeline.sources.reading.values import live_hertz, to_numbers

FRACTION = r"tenth|ms|msec|milliseconds?|frac(?:tion)?(?:of)?(?:sec|second)?"
TIME_BASES = (1, 1e3, 1e5, 1e6, 2**20, 1e7, 2**24)
SITE = (
    r"(?:site|(?:sub)?station)(?:id|name|code)?",
    r"(?:pmu|fdr|device|terminal|location|sensor)(?:id|name|code)?|(?:term|unit)id",
    r"id|idcode|name",
)


class ColumnRoles:
    """Which column is what. `options` are the user's, over the exporter's."""

    def __init__(self, header: Header, source: Source, options: ReadOptions) -> None:
        self.names, self.sample, self.remarks = header.names, header.sample, list[str]()
        self._numbers: dict[int, Floats] = {}
        if len(self.names) > limits.COLUMNS:
            raise Unreadable(f"it has too many columns: the limit is {limits.COLUMNS:,}")
        self.series, self.exporter = SERIES[source], find_exporter(",".join(self.names), source)
        given = options.model_dump(exclude_none=True)
        self.options = ReadOptions.model_validate(self.exporter.options | given)
        self.time = self._find_time()
        self.date_width = 3 if self.time[:3] == find_each(self.names, DATE_PARTS) else 1
        self.fraction = find_column(self.names, FRACTION)
        self.time_base = self._time_base() if self.fraction else 1
        self.site = self._given(options.site_column, "site") or find_column(self.names, *SITE)
        if self.site and not options.site_column and self._is_no_site(self.site[0]):
            self.site = []
        self.sites = [Site()]
        if not self.series.steps_s:
            named = {name: find_column(self.names, pattern) for name, pattern in LABELS.items()}
            self.sites[0].columns = {name: found[0] for name, found in named.items() if found}
        else:
            self._find_sites(self.series.channels)
        if unused := [name for name in map(self.show, self._free()) if name]:
            self.remarks.append(f"these columns are not used: {', '.join(unused)}")

    @property
    def used(self) -> list[int]:
        values = [index for site in self.sites for index in site.columns.values()]
        return sorted({*self.time, *self.fraction, *self.site, *values})

    def show(self, index: int) -> str:
        """A column's name, or its number if it has only values."""
        name = self.names[index].split(" | ")[0]
        if not name and any(self.sample[index]):
            return f"column {index + 1}"
        return name

    def numbers(self, index: int) -> Floats:
        if index not in self._numbers:
            self._numbers[index] = to_numbers(pa.array(self.sample[index], pa.string()))[0]
        return self._numbers[index]

    def _free(self) -> list[int]:
        return sorted(set(range(len(self.names))) - set(self.used))

    def _given(self, name: str | None, what: str) -> list[int]:
        """The column that an option names or numbers."""
        if not name:
            return []
        found = [i for i, each in enumerate(self.names) if each == name][:1]
        found = found or find_column(self.names, re.escape(squeeze(name)))
        if not found and name.isdecimal() and 0 < int(name) <= len(self.names):
            return [int(name) - 1]
        if not found:
            raise Stray(f"it has no {what} column {name!r}, only {self._list(self.names)}", 1)
        return found

    def _list(self, among: list[int] | list[str]) -> str:
        names = [self.show(each) if isinstance(each, int) else each for each in among[:8]]
        return ", ".join(repr(name) for name in names if name)[:400] or "its columns"

    def _only(self, found: list[int], what: str, holding: str) -> list[int]:
        """The general rule: the one column that holds such values is taken for them."""
        remedy = f"Give --{what}-column, with a name or a number"
        if not found:
            cause = f"no header names a {what} column, and none of {self._list(self.names)} holds"
            raise Stray(f"{cause} {holding}. {remedy}", 1)
        if len(found) > 1:
            fault = Unreadable if any(map(self._is_near, range(len(self.names)))) else Stray
            raise fault(f"{self._list(found)} all hold {holding}. {remedy}", 1)
        self.remarks.append(f"{self._list(found)} is taken for the {what}")
        return found

    def _find_time(self) -> list[int]:
        named = self._given(self.options.time_column, "time") or time_columns(self.names)
        if named and not self.options.time_column:
            twins = [i for i, name in enumerate(self.names) if name == self.names[named[-1]]]
            if any(self.sample[twin] != self.sample[named[-1]] for twin in twins):
                self._only(twins, "time", "times")
        shapes = {time_shape(self.sample[index]): index for index in named}
        if "stamp" in shapes:
            return [shapes["stamp"]]
        if len(named) >= 2 or (named and not shapes.keys() & {"date", "clock"}):
            return named
        every = [time_shape(fields) for fields in self.sample]
        if every.count("date") == every.count("clock") == 1 and "stamp" not in every:
            pair = [every.index("date"), every.index("clock")]
            self.remarks.append(f"{self._list(pair)} are taken for the time")
            return pair
        stamps = [index for index, shape in enumerate(every) if shape == "stamp"]
        return named or self._only(stamps, "time", "times")

    def _time_base(self) -> float:
        """How many of the fraction column's units make a second. FRACSEC's are not stated."""
        name, parts = self.names[self.fraction[0]].lower(), self.numbers(self.fraction[0]) % 2**24
        parts = np.unique(parts[parts >= 0])
        if not name.startswith("frac"):
            base = 10 if name == "tenth" else 1000
            is_whole = len(set(self.sample[self.time[-1]])) < len(self.sample[0]) or base == 10
            if not is_whole or parts.max(initial=0) > base:
                self.fraction = []
            return base
        if len(parts) < 2 or len(set(self.sample[self.time[-1]])) < 2:
            return 1e6
        whole = parts[-1] + np.median(np.diff(parts))
        return min(TIME_BASES, key=lambda base: abs(np.log(whole / base)))

    def _find_frequencies(self) -> list[int]:
        if given := self.options.frequency_column:
            parts = [given] if given in self.names else given.split(",")
            return [index for part in parts for index in self._given(part.strip(), "frequency")]
        if pattern := self.exporter.columns.get("frequency_hz"):
            declared = [i for i, name in enumerate(self.names) if re.fullmatch(pattern, name, re.I)]
            if declared:
                return declared
        signals = [words(re.sub(r"^[^|]*:", "", name)) for name in self.names]
        texts = {i: text for i, text in enumerate(signals) if i not in self.time + self.site}
        free = [
            index
            for index, text in texts.items()
            if not re.search(columns.DOUBTFUL, text)
            or (self._is_near(index) and len(set(self.sample[index])) > 1)
        ]
        named = [i for i in free if frequency_name(self.names[i])] or find_column(
            self.names, "value"
        )
        named = [i for i in named if not re.search(columns.DERIVED, texts[i])] or named
        in_hertz = [i for i in free if unit_of(self.names[i], "frequency_hz") == "Hz"]
        in_hertz = sorted({*named, *(i for i in in_hertz if not frequency_name(self.names[i]))})
        if len(named) == len(in_hertz) == 1:
            return named
        near = [index for index in in_hertz or free if self._is_near(index)]
        if near and in_hertz:  # a site may be silent, or far from nominal, as the file begins
            live = {index: live_hertz(self.numbers(index)) for index in in_hertz}
            return [i for i, hertz in live.items() if not len(hertz) or 35 < np.median(hertz) < 65]
        return named or self._only(near, "frequency", "values near 50 or 60")

    def _is_near(self, index: int) -> bool:
        hertz = live_hertz(self.numbers(index))
        return bool(2 * np.sum(abs(abs(hertz - 55) - 5) < 3) > len(hertz))

    def _find_sites(self, channels: tuple[str, ...]) -> None:
        self.sites = columns.name_sites(self.names, self._find_frequencies(), self.exporter)
        pairs = [each.partition("=")[::2] for each in self.options.channel or ()]
        given = {index: channel for channel, name in pairs for index in self._given(name, channel)}
        columns.attach(self.sites, self.names, self._free(), given, self.exporter)
        wanted = {*channels, "quality"} - {channel for channel, name in pairs if not name}
        for site in self.sites:
            index = site.columns.get("quality")
            is_plain = index is None or "qi" in words(self.names[index]).split()
            if "status" not in wanted or not (is_plain or self._is_flag(site.columns["quality"])):
                site.columns.pop("quality", None)
            site.columns = {name: i for name, i in site.columns.items() if name in wanted}
        if self.site and len(self.sites) == 1:
            self.sites[0].name = ""
        if not self.site:
            hertz = self.numbers(self.sites[0].columns["frequency_hz"])
            self.site = [index for index in self._free() if self._interleaves(index, hertz)][:1]
            self.remarks += [f"{self.show(index)!r} is taken for the site" for index in self.site]

    def _is_flag(self, index: int) -> bool:
        """Whether a column of quality holds words, or is mostly 0. Other codes vary by maker."""
        return bool(np.mean(np.nan_to_num([0, *self.numbers(index)]) == 0) > 0.5)

    def _is_no_site(self, index: int) -> bool:
        """Whether an `id` counts the rows, or a `name` is not that of a place."""
        name = squeeze(self.names[index])
        if name == "name":
            first = "".join(self.sample[index][:1])
            return (
                not first[:1].isalpha() or bool(frequency_name(first)) or ":" in "".join(self.names)
            )
        if name != "id":
            return False
        numbers = self.numbers(index)
        return len({*numbers}) > 10 and all(abs(np.diff(numbers)) == 1)

    def _interleaves(self, index: int, hertz: Floats) -> bool:
        """Whether a column's few values take turns, and are names or sort the rows into series."""
        values, groups = np.unique(self.sample[index], return_inverse=True)
        turns = np.count_nonzero(np.diff(groups)) / max(1, len(groups))
        if not 1 < len(values) <= len(groups) / 5 or turns < 0.3:
            return False
        if turns > 0.8 and all(value[:1].isalpha() and value.lower() != "nan" for value in values):
            return True
        steps = np.nan_to_num(abs(np.diff([hertz, hertz[np.argsort(groups, kind="stable")]])))
        return bool(np.median(steps[1]) < np.median(steps[0]) / 3)
