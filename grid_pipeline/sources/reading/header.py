"""Finding a table's header among its first lines, and columns by their names."""

import re
from dataclasses import dataclass
from itertools import takewhile, zip_longest

from grid_pipeline.sources.options import SERIES, ReadOptions, Source, Stray
from grid_pipeline.sources.reading import limits
from grid_pipeline.sources.reading.columns import frequency_name, squeeze
from grid_pipeline.sources.reading.exporters import EXPORTERS, UNKNOWN, Exporter

ZONE = r"(?:utc|gmt|z|local)?"
STAMP = rf"dtm|{ZONE}(?:datetime|timestamp|dateandtime|starttime|epoch|unixtime|unix|ts){ZONE}"
CLOCK = rf"{ZONE}(?:time|t|seconds|secs?){ZONE}(?:s|ms|secs?|seconds)?"
DATE_PARTS = ("year|yr|yy(?:yy)?", "month|mon?|mm", "day|dd")
CLOCK_PARTS = ("hours?|hr|hh", "minutes?|min?", "seconds?|secs?|ss")
LABELS = {"label": "label|class|eventtype", "note": "notes?|comments?", "mw": "(size|lost)?mw"}
Rows = list[list[str]]


@dataclass
class Header:
    """The fields of a file's first rows by column, and where they begin."""

    names: list[str]
    sample: Rows
    delimiter: str = ""
    lines_above: int = 0


def find_column(names: list[str], *patterns: str) -> list[int]:
    """The first column of the first pattern that fits one, or none."""
    plain = [squeeze(name.split(" | ")[0]) for name in names]
    return [i for each in patterns for i, name in enumerate(plain) if re.fullmatch(each, name)][:1]


def find_each(names: list[str], patterns: tuple[str, ...]) -> list[int]:
    """A column for every pattern, or none."""
    found = [index for pattern in patterns for index in find_column(names, pattern)]
    return found if len(found) == len(patterns) else []


def time_columns(names: list[str]) -> list[int]:
    """A stamp's column, or those of the date and then the clock, each whole or in three parts."""
    date = find_column(names, f"(?:date|day){ZONE}")
    clock = find_column(names, f"{ZONE}time{ZONE}") or find_each(names, CLOCK_PARTS)
    if clock:
        date = find_each(names, DATE_PARTS) or date
    if not (date and clock):
        clock = find_column(names, CLOCK)
    # SOC comes last, since it is also a battery's state of charge.
    return find_column(names, STAMP) or date + clock or find_column(names, "soc")


def find_exporter(header: str, source: Source) -> Exporter:
    for exporter in EXPORTERS.values():
        is_it = header == exporter.names or re.search(exporter.header, header, re.IGNORECASE)
        if header.strip(",") and is_it and exporter.source in (None, source):
            return exporter
    return UNKNOWN


def find_header(splits: dict[str, Rows], source: Source, options: ReadOptions) -> Header:
    """Given the first lines split at each delimiter: the line that names the columns, if any."""

    def is_header(row: list[str]) -> bool:
        if len(row) < 2 or not (time_columns(row) or options.time_column in row):
            return False
        if not SERIES[source].steps_s:
            return bool(find_column(row, *LABELS.values()))
        return options.frequency_column in row or any(map(frequency_name, row))

    def header(rows: Rows, names: list[str], delimiter: str, start: int) -> Header:
        body = [row for row in rows[start : start + 300] if any(row)]
        usual = sorted(body, key=len)[len(body) // 2] if body else names
        if not any(usual[len(names) :] + names[len(usual) :]) or not names:  # a last separator
            names = (names + [""] * len(usual))[: len(usual)]
        sample = [[row[i] for row in body if len(row) == len(names)] for i in range(len(names))]
        return Header(names, sample, delimiter, start)

    for number in range(limits.TITLE_LINES):
        for delimiter, rows in splits.items():
            row = rows[number] if number < len(rows) else []
            if not (is_header(row) or time_columns(row[:1])):
                continue
            below = list(takewhile(lambda each: not _numeric(each), rows[number + 1 :][:4]))
            fields = [field for each in below if len(each) == len(row) for field in each]
            if any(re.fullmatch(r"(?i)\W*m?hz\W*", field) for field in fields):  # a row of units
                stacked = zip_longest(row, *below, fillvalue="")
                names = [" | ".join(filter(None, parts)) for parts in stacked]
                return header(rows, names, delimiter, number + 1 + len(below))
            if is_header(row) and not any(map(is_header, below)):
                return header(rows, row, delimiter, number + 1)
    if not SERIES[source].steps_s:
        raise Stray("it needs the columns site, time and label", 1)
    delimiter = next((d for d, rows in splits.items() if _is_table(rows)), ",")
    rows = splits[delimiter]
    start = next((n for n, row in enumerate(rows[: limits.TITLE_LINES]) if _numeric(row) > 1), 1)
    first = [field for row in rows[start : start + 1] for field in row]
    above = [row for row in rows[:start] if any(row) and len(row) >= len(first) - first.count("")]
    above = [row for row in above if not _numeric(row)] or above
    declared = find_exporter(",".join(first), source).names
    if declared and delimiter == " ":
        return header(rows, declared.split(","), delimiter, start)
    return header(rows, above[-1] if above else [], delimiter, start)


def _numeric(row: list[str]) -> int:
    return sum(bool(re.match(r"[-+'=\"]*\d|[A-Za-z]{3,9},? \d\d?,? \d{4}", field)) for field in row)


def _is_table(rows: Rows) -> bool:
    counts = [_numeric(row) > 1 for row in rows if _numeric(row)]
    return 2 * sum(counts) > len(counts)
