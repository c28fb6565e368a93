"""Times as people write them: dates in any order, offsets, epochs and seconds from a start."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.constants import DAY_US
from grid_pipeline.sources.options import ReadOptions, Unreadable
from grid_pipeline.sources.reading.batches import micros
from grid_pipeline.sources.reading.values import to_numbers

NO_TIME = np.iinfo(np.int64).min
CLOCKS = [" %H:%M:%S", " %H:%M:%S.%f", " %H:%M", "", " %I:%M:%S %p", " %I:%M:%S.%f %p", " %I:%M %p"]
CLOCKS += [" %H.%M.%S", " %H.%M.%S.%f", " %H%M%S", " %H%M%S.%f", "%H%M%S", "%H%M%S.%f"]
DATES = {
    r"\d{4}([-/.])\d\d?\1\d\d?(?!\d)": "%Y{0}%m{0}%d",
    r"\d\d?([-/.])\d\d?\1\d{4}": "%d{0}%m{0}%Y",
    r"\d\d?([-/.])\d\d?\1\d\d(?!\d)": "%d{0}%m{0}%y",
    r"\d\d?([-/ ])[a-z]{3}\1\d{4}": "%d{0}%b{0}%Y",
    r"\d\d?([-/ ])[a-z]{3}\1\d\d(?!\d)": "%d{0}%b{0}%y",
    r"\d\d?([-/ ])[a-z]{4,}\1\d{4}": "%d{0}%B{0}%Y",
    r"[a-z]{3} \d\d?(,?) \d{4}": "%b %d{0} %Y",
    r"[a-z]{4,} \d\d?(,?) \d{4}": "%B %d{0} %Y",
    r"(?:19|20)\d\d[01]\d[0-3]\d()(?=[t _]|(\d{6}(\.\d+)?)?$)": "%Y%m%d",
}
TIDYING = {
    r"\pZ+": " ",
    r"(\d)(?:[T_]|, )(\d)": r"\1 \2",
    r"( \d\d?:\d\d:\d\d):(\d{3})": r"\1.\2",
    r"(UTC|GMT)([-+])(\d)$": r"\1\20\3",
    r"(:\d\d)[.,](\d{1,6})\d*": r"\1.\2",
    r"(:\d\d(?:\.\d+)?)\s*(?:UTC|GMT)?([-+]\d)": r"\1\2",
}
ZONES = {"Z|UTC|GMT|WET": 0, "BST|WEST|CET|MEZ": 1, "CEST|MESZ|EET|SAST": 2, "EEST": 3, "JST": 9}
ZONES |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
ZONES |= {"EDT": -4, "EST|CDT": -5, "MDT": -6, "MST|PDT": -7, "PST": -8}
"""Letters that grids use for one offset only. CST and IST are not among them."""
MIDNIGHT = r"[ T]0?0:00(:00)?(\.0+)?$"
TICKS = r"^6[2-6]\d{16}$"
""".NET counts tenths of a microsecond from the year 1."""


@dataclass(frozen=True)
class TimeFormat:
    """How one file writes its times: as numbers if `scale_us` is set, otherwise in `formats`.

    The first format is tried on every field, and the others on what is left, once it is tidied.
    `arrow_type` is what the text parser can turn the fields into by itself.
    """

    formats: tuple[str, ...] = ()
    scale_us: float = 0
    origin_us: int = 0
    is_wall_clock: bool = False
    arrow_type: pa.DataType | None = None

    @property
    def has_plain_clock(self) -> bool:
        """Whether a stamp's first colon starts its minutes and seconds."""
        return bool(self.formats and re.fullmatch(r"[^:]*:%M:%S[^:]*", self.formats[0]))

    def parse(self, fields: pa.Array) -> tuple[Ints, Bools]:
        """Microseconds from 1970, or NO_TIME, and which of them are known to be UTC."""
        if self.formats and self.arrow_type and pa.types.is_string(fields.type):
            with suppress(pa.ArrowInvalid):
                fields = fields.cast(self.arrow_type)
        if pa.types.is_timestamp(fields.type):
            times = fields.cast(pa.timestamp("us", fields.type.tz), safe=False)
            return _integers(times), np.full(len(fields), fields.type.tz is not None)
        if self.scale_us == 0.1:  # too many digits for a float
            text = pc.utf8_trim_whitespace(fields.cast(pa.string()))
            ticks = _integers(pc.if_else(pc.match_substring_regex(text, TICKS), text, None))
            return (ticks + 5) // 10 + micros("0001"), np.ones(len(fields), bool)
        if self.scale_us:
            since = to_numbers(fields)[0] * self.scale_us
            digits = -3 if self.is_wall_clock else 0  # a spreadsheet's day fraction is not exact
            times = np.where(abs(since) < 2**62, since.round(digits) + self.origin_us, NO_TIME)
            return times.astype(np.int64), np.full(len(fields), not self.is_wall_clock)
        text = fields.cast(pa.string())
        times = _strptime(text, self.formats[:1])
        is_utc = np.full(len(fields), "%z" in self.formats[0])
        left = np.flatnonzero(times == NO_TIME)
        # Trying every format is slow, and empty rows may come by the million.
        has_digit = pc.match_substring_regex(text.take(left), r"\d").fill_null(False)
        if len(left := left[has_digit.to_numpy(zero_copy_only=False)]):
            text = self._tidy(text.take(left))
            wall, utc = (_strptime(text, [f + z for f in self.formats[1:]]) for z in ("", "%z"))
            times[left], is_utc[left] = np.maximum(wall, utc), wall == NO_TIME
        return times, is_utc

    def _tidy(self, text: pa.Array) -> pa.Array:
        text = pc.utf8_trim(text, " \t\"'=")
        found = pc.extract_regex(text, r"[\d ](?P<zone>Z|[A-Z]{3,4})$").flatten()[0]
        for letters in pc.unique(found).drop_null().to_pylist()[:20]:
            known = [f"{hours:+03}" for zone, hours in ZONES.items() if re.fullmatch(zone, letters)]
            if known or self.is_wall_clock:
                text = pc.replace_substring_regex(text, rf"\s*{letters}$", "".join(known))
        for pattern, replacement in TIDYING.items():
            text = pc.replace_substring_regex(text, pattern, replacement)
        return text


def _integers(values: pa.Array) -> Ints:
    integers = values.cast(pa.int64())
    return (integers.fill_null(NO_TIME) if integers.null_count else integers).to_numpy()


def _strptime(text: pa.Array, formats: Iterable[str]) -> Ints:
    import duckdb  # ISO times never need it

    with duckdb.cursor() as cursor:
        cursor.register("fields", pa.table({"text": text}))
        try:
            query = "SELECT epoch_us(try_strptime(text, ?::VARCHAR[])) FROM fields"
            times = cursor.sql(query, params=[[*formats]]).to_arrow_table()
        except duckdb.InvalidInputException as error:
            raise Unreadable(f"--time-format is not a strptime format: {error}") from None
    return _integers(times.column(0).combine_chunks()).copy()


def join_stamps(date: list[pa.Array], clock: list[pa.Array]) -> pa.Array:
    """Stamps from the columns of a date and a clock, each of them whole or in three parts."""

    def text(columns: list[pa.Array], mark: str) -> pa.Array:
        parts = [pc.utf8_trim_whitespace(column.cast(pa.string())) for column in columns]
        if len(parts) == 1:  # a spreadsheet drops the leading zeros of HHMMSS and MMDDYY
            padded = pc.ascii_lpad(parts[0], 6, "0")
            return pc.if_else(pc.ascii_is_decimal(parts[0]), padded, parts[0])
        parts = [pc.replace_substring_regex(part, r"^(\d)\b", r"0\1") for part in parts]
        return pc.binary_join_element_wise(*parts, mark)

    days = pc.replace_substring_regex(text(date, "-"), MIDNIGHT, "")
    if len(date) == 3:
        days = pc.replace_substring_regex(days, r"^(\d\d-)", r"20\1")
    return pc.binary_join_element_wise(days, text(clock, ":"), " ")


def _day_format(text: str) -> str:
    matches = ((re.match(pattern, text, re.I), template) for pattern, template in DATES.items())
    return next((template.format(match[1]) for match, template in matches if match), "")


def time_shape(fields: list[str]) -> str:
    """Whether a column holds a `date`, a `clock`, both (a `stamp`), or none of them."""

    def shape(text: str) -> str:
        if _day_format(text := re.sub(MIDNIGHT, "", text)):
            return "stamp" if re.search(r"\d:\d|\d[ T_]\d\d\.?\d\d\.?\d\d|\d{14}", text) else "date"
        if re.fullmatch(r"1\d{9}(\d{3}){0,3}([.,]\d+)?", text) or re.match(TICKS, text):
            return "stamp" if len(set(fields)) > 1 else ""
        return "clock" if re.match(r"\d\d?:\d\d", text) else ""

    shapes = Counter(shape(text.strip("\"'=")) for text in fields[:: len(fields) // 9 + 1] if text)
    return max(shapes, key=shapes.__getitem__, default="")


def find_format(
    sample: pa.Array,
    line: int,
    options: ReadOptions,
    named: str | None,
    order: Callable[[str], str],
) -> TimeFormat:
    """The format of a file's first times. `named` is the start that its name gives.

    `order` is asked if day and month could be swapped.
    """
    if pa.types.is_timestamp(sample.type):
        return TimeFormat()
    texts = [text.strip(" \t\"'=") for text in sample.cast(pa.string()).to_pylist() if text]
    if options.time_format:
        day = re.split(r"[ T]?%[HI]", options.time_format)[0]
        return TimeFormat((options.time_format, *(day + clock for clock in CLOCKS)))
    days = Counter(filter(None, map(_day_format, texts[:50])))
    if not days:
        numbers = to_numbers(pa.array(texts, pa.string()))[0]
        if np.isfinite(numbers).sum() > len(texts) / 2:
            return _numeric(numbers[np.isfinite(numbers)], line, options, named)
        raise Unreadable(
            f"{(texts or [''])[0][:40]!r} is not a date and time. If it is, give its format with "
            "--time-format; if it is a clock with no date, export the file again with dates",
            line,
        )
    day = days.most_common(1)[0][0]
    if re.match("%d[-/]%m", day):
        day = order(day)
    # A spreadsheet leaves the fields that it did not recognise as they were.
    formats = [each + clock for each in dict.fromkeys([day, "%Y-%m-%d"]) for clock in CLOCKS]
    last = pa.array(texts[-8:], pa.string())
    likeliest = day + (" %H:%M:%S.%f" if "." in texts[-1] else " %H:%M:%S")
    found = TimeFormat((likeliest, *formats), is_wall_clock=bool(options.timezone))
    for arrow_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):  # ISO 8601, which the text parser reads by itself
            return replace(found, arrow_type=last.cast(arrow_type).type)
    usual = [day + clock + zone for clock in CLOCKS[:2] for zone in ("", " %z", "%z")]
    best = max(usual, key=lambda each: np.sum(_strptime(last, [each]) != NO_TIME))
    return replace(found, formats=(best, *formats))


def _numeric(numbers: np.ndarray, line: int, options: ReadOptions, named: str | None) -> TimeFormat:
    usual, start, real = float(np.median(numbers)), options.start, pa.float64()
    if re.match(TICKS, f"{usual:.0f}"):
        return TimeFormat(scale_us=0.1)
    for per_second in (1, 1e3, 1e6, 1e9):
        if 6e8 < usual / per_second < 4.2e9:
            return TimeFormat(scale_us=1e6 / per_second, arrow_type=real)
    if not start and 33_000 < usual < 73_000 and np.median(abs(np.diff(numbers, append=0))) < 2e-4:
        return TimeFormat((), DAY_US, micros("1899-12-30"), is_wall_clock=True, arrow_type=real)
    with suppress(ValueError):
        start = start or datetime.strptime(named or "", "%Y%m%d_%H%M%S")
    if start:
        zone = start.tzinfo or (ZoneInfo(options.timezone) if options.timezone else UTC)
        origin = round(start.replace(tzinfo=zone).timestamp() * 1e6)
        return TimeFormat(scale_us=1e6, origin_us=origin, arrow_type=real)
    raise Unreadable(
        f"its times are plain numbers, such as {numbers[0]:g}. If they are seconds, say when "
        "second 0 was with --start, such as --start 2025-01-31T12:00:00",
        line,
    )


def day_order(
    day_first: str, name: str, times: Iterable[pa.Array], line: int, is_steady: bool, is_known: bool
) -> str:
    """Day first or month first: settled by the file's name, by its dates, or by the user."""
    month_first = day_first.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
    named = re.search(r"(20\d\d)[-_ ]?(\d\d?)(?:[-_ ]?(\d\d))?(?!\d)", name)
    hint = named and (int(named[1]), int(named[2]))
    dates: dict[str, set[date]] = {day_first: set(), month_first: set()}
    for fields in times:
        found = pc.extract_regex(fields.cast(pa.string()), r"^\W*(?P<day>\d\d?[-/]\d\d?[-/]\d+)")
        for text in pc.unique(found.flatten()[0]).drop_null().to_pylist():
            for order, seen in dates.items():
                with suppress(ValueError):
                    seen.add(datetime.strptime(text, order).date())
        if len(dates[day_first]) != len(dates[month_first]):
            return max(dates, key=lambda order: len(dates[order]))
        fits = [order for order, seen in dates.items() if hint in {(d.year, d.month) for d in seen}]
        if len(fits) == 1:
            return fits[0]
    for order, seen in dates.items():
        is_daily = is_steady and 1 < len(seen) == (max(seen) - min(seen)).days + 1
        if is_known or is_daily or all(day.day == day.month for day in seen):
            return order
    raise Unreadable(
        f"{min(dates[day_first]).strftime(day_first)} could be day first or month first. Say which "
        f"with --time-format '{day_first} %H:%M:%S' or '{month_first} %H:%M:%S'",
        line,
    )
