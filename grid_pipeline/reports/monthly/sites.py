"""The tables with a row for each source: what it recorded, and what was found there."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from grid_pipeline.lake.parts import Recording
from grid_pipeline.reports.words import class_name, duration, hertz, number
from grid_pipeline.signals.cleaning.cleaner import QUALITIES

LABEL_SOURCES = {
    "people": "people’s labels",
    "planted": "simulated events planted in calm recordings",
}


class Recorded(NamedTuple):
    """A month of a site or, with none named, of the slow series."""

    site: str | None
    recording: Recording
    coverage: float
    notes: Mapping[str, Any]
    """Those of its raw and clean tables."""


def label_source(classes: pd.DataFrame | None) -> str | None:
    """What the classifier learned from, or None if no event has a class."""
    if classes is None or classes.empty:
        return None
    return " and ".join(LABEL_SOURCES[kind] for kind in classes.label_source[0].split(" and "))


def site_rows(
    sources: Sequence[Recorded], events: Mapping[str | None, int], classes: pd.DataFrame | None
) -> list[dict[str, str]]:
    """`events` counts each site's rows in `pmu_events`."""
    counts: Counter[tuple[str, str]] = Counter()
    if classes is not None:
        counts.update(zip(classes.site, map(class_name, classes.label), strict=True))
    names = sorted({name for _, name in counts})
    if classes is not None and (classes.labelled_by == "person").any():
        names.append("Labelled by a person")
        counts.update((site, names[-1]) for site in classes.site[classes.labelled_by == "person"])
    rows = []
    for site, recording, *_ in sources:
        if site is None:
            continue
        hours, total = 24 * recording.days, events.get(site, 0)
        rows.append(
            {
                "Site": site,
                "Nominal": hertz(recording.nominal_hz, 0),
                "Recorded": duration(3600 * hours),
                "Events": f"{total:,}",
                # A rate from a few minutes would be an extrapolation.
                "An hour": number(total / hours if hours >= 1 else None, 2),
                **{name: f"{counts[site, name]:,}" for name in names},
            }
        )
    return rows


def quality_rows(sources: Sequence[Recorded], slow_name: str) -> list[dict[str, str]]:
    seen = [name for name in QUALITIES if any(each.notes[f"{name}_samples"] for each in sources)]
    rows = []
    for site, recording, coverage, notes in sources:
        row = {"Source": site or slow_name, "Of the month": f"{100 * coverage:.3g}%"}
        for name in seen:
            seconds = notes[f"{name}_samples"] / recording.rate_hz
            row[name.replace("_", " ").capitalize()] = duration(seconds)
        row["Rejected rows"] = number(notes.get("rejected_rows"), 0)
        row["Conflicting rows"] = number(notes.get("conflicting_rows"), 0)
        rows.append(row)
    return rows
