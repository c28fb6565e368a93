"""Times as people spell them: dates in any order, offsets, epochs and seconds from a start."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.lake.schema import TEXT
from grid_pipeline.sources.cells import Block
from grid_pipeline.sources.columns import Layout
from grid_pipeline.sources.numbers import to_numbers
from grid_pipeline.sources.options import ReadOptions, Source, Unreadable

NO_TIME = np.iinfo(np.int64).min
SPREADSHEET_EPOCH_DAYS = 25569
CLOCKS: tuple[str, ...] = (
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %H:%M",
    "",
    " %I:%M:%S %p",
    " %I:%M:%S.%f %p",
    " %I:%M %p",
)
CLOCKS += (" %H.%M.%S", " %H%M%S", " %H%M%S.%f")
DATES = {
    r"\d{4}([-/.])\d\d?\1\d\d?(?!\d)": "%Y{0}%m{0}%d",
    r"\d\d?([-/.])\d\d?\1\d{4}": "%d{0}%m{0}%Y",
    r"\d\d?([-/.])\d\d?\1\d\d(?!\d)": "%d{0}%m{0}%y",
    r"\d\d?([-/ ])[a-z]{3}\1\d{4}": "%d{0}%b{0}%Y",
    r"\d\d?([-/ ])[a-z]{3}\1\d\d(?!\d)": "%d{0}%b{0}%y",
    r"\d\d?([-/ ])[a-z]{4,}\1\d{4}": "%d{0}%B{0}%Y",
    r"[a-z]{3} \d\d?(,?) \d{4}": "%b %d{0} %Y",
    r"[a-z]{4,} \d\d?(,?) \d{4}": "%B %d{0} %Y",
    r"\d{8}()[t _]": "%Y%m%d",
}
TIDYING = (
    (r"(\d)(?:[T_]|, )(\d)", r"\1 \2"),
    (r"(:\d\d)[.,](\d{1,6})\d*", r"\1.\2"),
    (r"\s*(Z|UTC|GMT)$", "+00"),
    (r"\s*BST$", "+01"),
    (r"(:\d\d(?:\.\d+)?)\s*(?:UTC|GMT)?([-+]\d)", r"\1\2"),
)


def time_cells(block: Block, layout: Layout) -> pa.Array:
    """The time column, or the date and time columns joined."""
    columns = [block.cells[index] for index in layout.time]
    if len(columns) == 1:
        return columns[0]
    texts = [pc.utf8_trim_whitespace(column.cast(pa.string())) for column in columns]
    if not layout.is_fnet:
        return pc.binary_join_element_wise(*texts, " ")
    day, clock = (pc.utf8_lpad(text, 6, "0") for text in texts[:2])
    tenth = pa.array(to_numbers(texts[2])[0] - 1).cast(pa.string())  # FNET counts from 1
    return pc.binary_join_element_wise(day, " ", clock, ".", tenth, "")


@dataclass(frozen=True)
class Spelling:
    """How one file writes its times: as numbers if `scale_us` is set, otherwise in `formats`."""

    formats: tuple[str, ...] = ()
    scale_us: float = 0
    origin_us: int = 0
    is_wall_clock: bool = False
    arrow_type: pa.DataType = TEXT

    def parse(self, cells: pa.Array) -> tuple[Ints, Bools]:
        """Microseconds from 1970, or NO_TIME, and which of them are known to be UTC."""
        if pa.types.is_timestamp(self.arrow_type) and pa.types.is_string(cells.type):
            with suppress(pa.ArrowInvalid):
                cells = cells.cast(self.arrow_type)
        if pa.types.is_timestamp(cells.type):
            times = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
            return _integers(times), np.full(len(cells), cells.type.tz is not None)
        if self.scale_us:
            micros = to_numbers(cells)[0] * self.scale_us
            digits = -3 if self.is_wall_clock else 0  # a spreadsheet's day fraction is not exact
            times = np.where(abs(micros) < 2**62, micros.round(digits) + self.origin_us, NO_TIME)
            return times.astype(np.int64), np.full(len(cells), not self.is_wall_clock)
        text = cells.cast(pa.string())
        times = _strptime(text, self.formats[:1])
        is_utc = np.full(len(cells), "%z" in self.formats[0])
        for suffix in ("", "%z"):
            left = np.flatnonzero(times == NO_TIME)
            formats = [each + suffix for each in self.formats[1:]]
            if len(left) and formats:
                times[left], is_utc[left] = _strptime(_tidy(text.take(left)), formats), bool(suffix)
        return times, is_utc


def _integers(values: pa.Array) -> Ints:
    integers = values.cast(pa.int64())
    return (integers.fill_null(NO_TIME) if integers.null_count else integers).to_numpy()


def _tidy(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim(text, " \t\"'=")
    for pattern, replacement in TIDYING:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _strptime(text: pa.Array, formats: Iterable[str]) -> Ints:
    import duckdb  # ISO times never need it

    with duckdb.cursor() as cursor:
        cursor.register("cells", pa.table({"text": text}))
        try:
            query = "SELECT epoch_us(try_strptime(text, ?::VARCHAR[])) FROM cells"
            times = cursor.sql(query, params=[[*formats]]).to_arrow_table()
        except duckdb.InvalidInputException as error:
            raise Unreadable(f"--time-format is not a strptime format: {error}") from None
    return _integers(times.column(0).combine_chunks()).copy()


def find_spelling(
    sample: pa.Array,
    line: int,
    source: Source,
    options: ReadOptions,
    name: str,
    every_time: Callable[[], Iterable[pa.Array]],
) -> Spelling:
    """The spelling of a file's first times. The rest are read only if day and month could swap."""
    if pa.types.is_timestamp(sample.type):
        return Spelling()
    texts = [text.strip(" \t\"'=") for text in sample[:300].cast(pa.string()).to_pylist() if text]
    if options.time_format:
        day = re.split(r"[ T]?%[HI]", options.time_format)[0]
        return Spelling((options.time_format, *(day + clock for clock in CLOCKS)))
    numbers = to_numbers(pa.array(texts, pa.string()))[0]
    if np.isfinite(numbers).sum() > len(texts) / 2:
        return _numeric(numbers[np.isfinite(numbers)], line, options)
    days = Counter(
        template.format(match[1])
        for text in texts[:50]
        for pattern, template in DATES.items()
        if (match := re.match(pattern, text, re.IGNORECASE))
    )
    if not days:
        raise Unreadable(
            f"{(texts or [''])[0][:40]!r} is not a date and time. If it is, give its spelling with "
            "--time-format; if it is a clock with no date, export the file again with dates",
            line,
        )
    day = days.most_common(1)[0][0]
    if re.match("%d[-/]%m", day):
        day = _day_order(day, source, name, every_time(), line)
    formats = [day + clock for clock in CLOCKS]
    if not day.startswith(
        "%Y-"
    ):  # a spreadsheet leaves cells that it did not recognise as they were
        formats += ["%Y-%m-%d" + clock for clock in CLOCKS]
    head = pa.array(texts[-8:], pa.string())
    for arrow_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):  # ISO 8601, which the text parser reads by itself
            head.cast(arrow_type)
            return Spelling(
                (formats[1 if "." in texts[-1] else 0], *formats), arrow_type=arrow_type
            )
    usual = [day + clock + zone for clock in CLOCKS[:2] for zone in ("", " %z", "%z")]
    best = max(usual, key=lambda each: np.sum(_strptime(head, [each]) != NO_TIME))
    return Spelling((best, *formats))


def _numeric(numbers: np.ndarray, line: int, options: ReadOptions) -> Spelling:
    usual, real = float(np.median(numbers)), pa.float64()
    for per_second in (1, 1e3, 1e6, 1e9):
        if 6e8 < usual / per_second < 4.2e9:
            return Spelling(scale_us=1e6 / per_second, arrow_type=real)
    if options.start_us is not None:
        return Spelling(scale_us=1e6, origin_us=options.start_us, arrow_type=real)
    steps = np.abs(np.diff(numbers))
    if 33_000 < usual < 73_000 and len(steps) and np.median(steps) < 2e-5:
        origin = -SPREADSHEET_EPOCH_DAYS * 86_400 * 10**6
        return Spelling(scale_us=86_400e6, origin_us=origin, is_wall_clock=True, arrow_type=real)
    raise Unreadable(
        f"its times are plain numbers, such as {numbers[0]:g}. If they are seconds, say when "
        "second 0 was with --start, such as --start 2025-01-31T12:00:00",
        line,
    )


def _day_order(
    day_first: str, source: Source, name: str, times: Iterable[pa.Array], line: int
) -> str:
    """Day first or month first: settled by the file's name, by its dates, or by the user."""
    month_first = day_first.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
    named = re.search(r"(20\d\d)[-_ ]?(\d\d?)(?:[-_ ]?(\d\d))?(?!\d)", name)
    dates: dict[str, set[date]] = {day_first: set(), month_first: set()}
    for cells in times:
        found = pc.extract_regex(cells.cast(pa.string()), r"(?P<day>^\W*\d\d?[-/]\d\d?[-/]\d+)")
        texts = [
            text.strip(" \t\"'=") for text in pc.unique(found.flatten()[0]).to_pylist() if text
        ]
        for order, seen in dates.items():
            for text in texts:
                with suppress(ValueError):
                    seen.add(datetime.strptime(text, order).date())
        if len(dates[day_first]) != len(dates[month_first]):
            return max(dates, key=lambda order: len(dates[order]))
        if named:
            hint = (int(named[1]), int(named[2]))
            fits = [o for o, seen in dates.items() if hint in {(d.year, d.month) for d in seen}]
            if len(fits) == 1:
                return fits[0]
    readings = dates[day_first]
    if readings == dates[month_first] and all(day.day == day.month for day in readings):
        return day_first
    if source == "neso" and min(readings).year == 2014:  # NESO's own spelling in that year
        return day_first
    for order, seen in dates.items():
        if source != "labels" and 1 < len(seen) == (max(seen) - min(seen)).days + 1:
            return order
    example = min(readings)
    raise Unreadable(
        f"{example.strftime(day_first)} could be day first or month first. Say which with "
        f"--time-format '{day_first} %H:%M:%S' or '{month_first} %H:%M:%S'",
        line,
    )
