"""The lists of disturbances and oscillations: their rows, columns, filters and export."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd
from pydantic import BaseModel, Field

from grid_pipeline.api import GridLake
from grid_pipeline.errors import GridError
from grid_pipeline.explorer.labels import with_labels
from grid_pipeline.lake.formulas import guard
from grid_pipeline.lake.months import parse_time
from grid_pipeline.reports import disturbances as one
from grid_pipeline.reports import words
from grid_pipeline.sources.landing.folder import landed
from grid_pipeline.steps.graph import graph

PAGE_ROWS = 100
NAMERS = {"person": "a person", "model": "the model", "measures": "its measures"}
HELPERS = ["title", "colour", "magnitude", "length_s", "named_sites"]
"""The columns that both lists add to their table."""


class Choice(BaseModel):
    """A list's view, as its address holds it."""

    start: str | None = None
    end: str | None = None
    kind: str | None = None
    site: str | None = None
    least_mhz: float = 0
    named_by: Literal["person", "model", "measures"] | None = None
    note: str | None = None
    sort: str = "start_time"
    order: Literal["up", "down"] = "down"
    page: int = Field(1, ge=1)


class Shown(NamedTuple):
    heading: str
    text: Callable[[Any], str]
    """Of a row."""
    is_number: bool = True


@dataclass(frozen=True)
class Listing:
    noun: str
    read: Callable[[GridLake], pd.DataFrame]
    columns: Mapping[str, Shown]
    """By the column that each is sorted on. The time and the kind come before them."""

    def chosen(self, rows: pd.DataFrame, choice: Choice) -> pd.DataFrame:
        if choice.sort not in ("start_time", "title", *self.columns):
            raise GridError(f"The list cannot be sorted by {choice.sort}.")
        rows = overlapping(rows, choice.start, choice.end)
        if choice.kind:
            rows = rows[rows.title == choice.kind]
        if choice.site:
            rows = rows.loc[[choice.site in sites for sites in rows.named_sites]]
        if choice.least_mhz:
            rows = rows[1000 * rows.magnitude >= choice.least_mhz]
        if choice.named_by and "labelled_by" in rows:
            rows = rows[rows.labelled_by == choice.named_by]
        if choice.note and "note" in rows:
            rows = rows[
                rows.note.astype("string").str.contains(
                    choice.note, case=False, na=False, regex=False
                )
            ]
        key = abs if choice.sort.startswith("rocof") else None
        return rows.sort_values(choice.sort, ascending=choice.order == "up", kind="stable", key=key)


def overlapping(rows: pd.DataFrame, start: object, end: object) -> pd.DataFrame:
    if start:
        rows = rows[rows.end_time >= pd.Timestamp(parse_time(start), tz="UTC")]
    if end:
        rows = rows[rows.start_time < pd.Timestamp(parse_time(end), tz="UTC")]
    return rows


def as_csv(rows: pd.DataFrame) -> str:
    """The table's own columns. Text that a spreadsheet would run gets an apostrophe before it."""
    rows = rows.drop(columns=HELPERS)
    if "sites" in rows:
        rows["sites"] = rows.sites.map("; ".join)
    rows = rows.map(lambda value: guard(value) if isinstance(value, str) else value)
    return rows.to_csv(index=False, lineterminator="\n", date_format="%Y-%m-%dT%H:%M:%S.%fZ")


def disturbances(lake: GridLake) -> pd.DataFrame:
    """With every label that is landed. It is read again only once a file has changed."""
    opened = lake.opened()
    folders = (graph()[name].folder(opened) for name in ("disturbances", "pmu_labels"))
    tables = [(p, p.stat().st_ctime_ns) for folder in folders for p in folder.rglob("*.parquet")]
    labels = [file.digest for file in landed(opened, "labels")]
    return _disturbances(lake.root, (*tables, *labels))


@lru_cache(1)
def _disturbances(root: Path, _version: object) -> pd.DataFrame:
    lake = GridLake(root)
    rows = with_labels(lake.opened(), lake.disturbances())
    each = list(rows.itertuples())
    return rows.assign(
        title=list(map(one.kind, each)),
        colour=list(map(one.colour, each)),
        magnitude=rows.size_hz.abs(),
        length_s=(rows.end_time - rows.start_time).dt.total_seconds(),
        named_sites=rows.sites,
    )


def oscillations(lake: GridLake) -> pd.DataFrame:
    rows = lake.table("pmu_oscillations")
    return rows.assign(
        title=rows.kind.map(str.capitalize),
        colour=rows.kind.map({"ringdown": "green", "sustained": "orange", "growing": "red"}),
        magnitude=rows.amplitude_hz,
        length_s=(rows.end_time - rows.start_time).dt.total_seconds(),
        named_sites=rows[["largest_site", "source_site"]].to_numpy().tolist(),
    )


def seen_at(row: Any) -> str:
    names = [*row.sites[:3], *([f"{row.site_count - 3} more"] if row.site_count > 3 else [])]
    return ", ".join([*names, one.SLOW_SERIES] if row.is_in_slow_series else names)


def _text(value: str | None) -> str:
    return value if isinstance(value, str) else ""


_LASTED = Shown("Lasted", lambda row: words.duration(row.length_s))
LISTINGS = {
    "disturbances": Listing(
        "disturbance",
        disturbances,
        {
            "magnitude": Shown("Largest move", lambda row: words.millihertz(row.size_hz)),
            "extreme_hz": Shown("Extreme", lambda row: words.hertz(row.extreme_hz)),
            "rocof_1s_hz_per_s": Shown(
                "Steepest second", lambda row: words.slope(row.rocof_1s_hz_per_s)
            ),
            "length_s": _LASTED,
            "site_count": Shown("Seen at", seen_at, False),
            "labelled_by": Shown("Named by", lambda row: NAMERS[row.labelled_by], False),
            "note": Shown("Note", lambda row: _text(row.note), False),
        },
    ),
    "oscillations": Listing(
        "oscillation",
        oscillations,
        {
            "frequency_hz": Shown("Frequency", lambda row: words.hertz(row.frequency_hz)),
            "magnitude": Shown("Amplitude", lambda row: words.amplitude(row.amplitude_hz)),
            "damping_ratio": Shown("Damping", lambda row: words.percent(row.damping_ratio, 1)),
            "length_s": _LASTED,
            "largest_site": Shown("Largest at", lambda row: row.largest_site, False),
            "source_site": Shown("Source", lambda row: _text(row.source_site), False),
        },
    ),
}
