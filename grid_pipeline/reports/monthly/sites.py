"""The tables with a row for each source: what it recorded, and what was found there."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from grid_pipeline.reports.words import class_name, duration, number
from grid_pipeline.signals.cleaning import QUALITIES

LABEL_SOURCES = {
    "people": "people’s labels",
    "planted": "simulated events planted in calm recordings",
}


def label_source(classes: pd.DataFrame | None) -> str | None:
    """What the classifier learned from, or None if no event has a class."""
    if classes is None or classes.empty:
        return None
    return " and ".join(LABEL_SOURCES[kind] for kind in classes.label_source[0].split(" and "))


def site_rows(
    notes: Mapping[str, Mapping[str, Any]], events: Mapping[str, int], classes: pd.DataFrame | None
) -> list[dict[str, str]]:
    """`notes` are those of each site's clean table, and `events` its rows in `pmu_events`."""
    counts: Counter[tuple[str, str]] = Counter()
    if classes is not None:
        counts.update(zip(classes.site, map(class_name, classes.label), strict=True))
    names = sorted({name for _, name in counts})
    if classes is not None and (classes.labelled_by == "person").any():
        names.append("Labelled by a person")
        counts.update((site, names[-1]) for site in classes.site[classes.labelled_by == "person"])
    rows = []
    for site, clean in notes.items():
        hours, total = 24 * clean["days"], events.get(site, 0)
        rows.append(
            {
                "Site": site,
                "Nominal": f"{clean['nominal_hz']:g} Hz",
                "Recorded": duration(3600 * hours),
                "Events": f"{total:,}",
                # A rate from a few minutes would be an extrapolation.
                "An hour": number(total / hours if hours >= 1 else None, 2),
                **{name: f"{counts[site, name]:,}" for name in names},
            }
        )
    return rows


def quality_rows(sources: Sequence[tuple[str, Mapping[str, Any]]]) -> list[dict[str, str]]:
    """`sources` holds each one's name, and the notes of its raw and clean tables."""
    seen = [name for name in QUALITIES if any(notes[f"{name}_samples"] for _, notes in sources)]
    rows = []
    for source, notes in sources:
        row = {"Source": source, "Of the month": f"{100 * notes['coverage']:.3g}%"}
        for name in seen:
            seconds = notes[f"{name}_samples"] / notes["rate_hz"]
            row[name.replace("_", " ").capitalize()] = duration(seconds)
        row["Rejected rows"] = number(notes.get("rejected_rows"), 0)
        row["Conflicting rows"] = number(notes.get("conflicting_rows"), 0)
        rows.append(row)
    return rows
