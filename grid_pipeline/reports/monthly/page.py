"""The monthly report's page, and the index of all pages."""

from collections.abc import Mapping, Sequence
from typing import Any

from grid_pipeline.reports.monthly.national import NationalMonth
from grid_pipeline.reports.monthly.notable import LISTED
from grid_pipeline.reports.monthly.sites import SitesMonth
from grid_pipeline.reports.pages import render
from grid_pipeline.reports.words import counted, duration, moment, month_name, number
from grid_pipeline.signals.cleaning import QUALITIES

WORDS = {"counted": counted, "duration": duration, "moment": moment, "month_name": month_name}


def monthly_page(
    month: str,
    national: NationalMonth | None,
    sites: SitesMonth | None,
    quality: Sequence[tuple[str, Mapping[str, Any]]],
    *,
    is_simulated: bool,
    **context: Any,
) -> str:
    """`quality` holds each source's name and the notes of its raw and clean tables."""
    return render(
        "monthly.html",
        title=f"Grid frequency, {month_name(month)}",
        is_simulated=is_simulated,
        month=month,
        national=national,
        sites=sites,
        quality=_quality_rows(quality),
        listed=LISTED,
        **WORDS,
        **context,
    )


def index_page(
    months: Mapping[str, Mapping[str, Any]], pages: Mapping[str, str], *, is_simulated: bool
) -> str:
    """`months` holds each monthly report's notes, and `pages` the other pages' descriptions."""
    return render(
        "index.html",
        title="Grid frequency reports",
        is_simulated=is_simulated,
        months=dict(sorted(months.items(), reverse=True)),
        pages=pages,
        **WORDS,
    )


def _quality_rows(quality: Sequence[tuple[str, Mapping[str, Any]]]) -> list[dict[str, str]]:
    seen = [name for name in QUALITIES if any(notes[f"{name}_samples"] for _, notes in quality)]
    rows = []
    for source, notes in quality:
        row = {"Source": source, "Of the month": f"{100 * notes['coverage']:.3g}%"}
        for name in seen:
            seconds = notes[f"{name}_samples"] / notes["rate_hz"]
            heading = name.replace("_", " ").capitalize()
            row[heading] = f"{seconds:g} s" if seconds < 10 else duration(seconds)
        row["Rejected rows"] = number(notes.get("rejected_rows"), 0)
        row["Conflicting rows"] = number(notes.get("conflicting_rows"), 0)
        rows.append(row)
    return rows
