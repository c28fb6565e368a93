"""People's labels, and those of them that match nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.constants import LABELS, SECOND_US
from grid_pipeline.durations import DAY
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.schema import FLOAT, INT, TEXT, TIME, Column, Rows, Table, as_columns
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.ssl import ClassSettings
from grid_pipeline.sources.reading.reader import Reader
from grid_pipeline.sources.staging.inputs import LandedLabels, LandedRows, ReadFiles
from grid_pipeline.steps.label_matching import (
    FIELDS,
    MATCH_WITHIN,
    WITHDRAWN,
    nearest_onsets,
    standing,
)

_CLASSES = ", ".join(f"`{label}`" for label in LABELS)
ORIGIN = Column("file", TEXT, "The labels file."), Column("line", INT, "The line in that file.")
PMU_LABELS = Table(
    Column("site", TEXT, "The PMU site, as the lake names it. Null for the slow series.", True),
    Column("time", TIME, "Roughly when the event began."),
    Column(
        "label",
        TEXT,
        f"{_CLASSES}, or a declared class. `{WITHDRAWN}` withdraws a label at a time close by.",
        is_nullable=True,
    ),
    Column("note", TEXT, "What the person wrote. `none` withdraws a note.", is_nullable=True),
    Column("mw", FLOAT, "The power that was lost, if known. 0 withdraws it.", is_nullable=True),
    Column("given", INT, "Higher for a later label. Of those for one event, the latest wins."),
    *ORIGIN,
)
UNMATCHED_LABELS = Table(
    Column("site", TEXT, "The site that it names."),
    Column("time", TIME, "The time that it gives."),
    Column("label", TEXT, "Its label.", is_nullable=True),
    *ORIGIN,
    Column("reason", TEXT, "What the lake lacks for it, and what is nearest."),
)
AGREE = Check(
    "labels_agree",
    "No site and time has two different labels. The last one given is kept.",
    lambda notes: notes["conflicting_labels"] == 0,
)
MATCH = Check(
    "labels_match",
    "Every label has a site, data at its time and, unless it is `normal`, an event.",
    lambda notes: not notes["unmatched"],
    shows="unmatched",
)
_MOST_NAMED = 9
# An image of a moment needs some sample from 6 s before it to 30 s after.
_IMAGE_SPAN = np.array([-6, 30], "timedelta64[s]")


class SiteNames(ReadFiles):
    """The lake's PMU sites."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], list[str]]:
        self.check_all_are_read(lake)
        sites = sorted(
            {str(part.site) for part in LandedRows("pmu").parts(lake, None) if part.site}
        )
        return {"the lake's sites": digest_of(sites)}, sites


@step(PMU_LABELS, "collate", "pmu_learning", checks=[AGREE])
def pmu_labels(
    files: Annotated[list[Reader], LandedLabels("labels")],
    sites: Annotated[list[str], SiteNames("pmu")],
    classes: ClassSettings,
    notes: Notes,
) -> Rows:
    """The labels from every landed labels file, checked, one for each site and time."""
    names = {site.casefold(): site for site in sites}
    by_site: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    notes["conflicting_labels"] = 0
    for given, row in enumerate(row for reader in files for row in rows_in_order(reader)):
        site = names.setdefault(row["site"].casefold(), row["site"])
        kept = by_site[site].setdefault(row["time"], {"given": given})
        if "label" in row:
            labels = {row["label"], kept.get("label", WITHDRAWN)} - {WITHDRAWN}
            notes["conflicting_labels"] += len(labels) > 1
            kept["given"] = given
        kept |= row | {"site": site or None}

    rows, notes["standing_labels"] = [], 0
    for site, by_time in sorted(by_site.items()):
        for group in _close_in_time(by_time, 2 * MATCH_WITHIN):
            if len(group) == 1:  # there is nothing left for it to withdraw
                for name in (FIELDS.keys() & group[0].keys()) - standing(group[0]).keys():
                    del group[0][name]
            rows += [row for row in group if FIELDS.keys() & row.keys()]
        for group in _close_in_time(by_time, MATCH_WITHIN) if site else ():
            said = sorted((row["given"], row["label"]) for row in group if "label" in row)
            notes["standing_labels"] += bool(said) and said[-1][1] != WITHDRAWN
    counts = Counter(row.get("label") for row in rows)
    notes |= {f"{label}_labels": counts[label] for label in classes.names}
    return as_columns(rows, PMU_LABELS)


def rows_in_order(reader: Reader) -> list[dict[str, Any]]:
    """A file's rows by line, less their empty fields."""
    rows = []
    for site, batch in reader.batches():
        columns = {name: pa.array(values, from_pandas=True) for name, values in batch.items()}
        for row in pa.table(columns).to_pylist():
            said = {name: value for name, value in row.items() if value not in (None, "")}
            rows.append(said | {"site": site, "file": reader.name})
    return sorted(rows, key=lambda row: row["line"])


def _close_in_time(by_time: dict[int, Any], within: np.timedelta64) -> Iterator[list[Any]]:
    times = np.array(sorted(by_time))
    breaks = np.flatnonzero(np.diff(times) > within / np.timedelta64(1, "us")) + 1
    return ([by_time[time] for time in group.tolist()] for group in np.split(times, breaks))


@step(UNMATCHED_LABELS, "collate", "pmu_learning", checks=[MATCH])
def unmatched_labels(
    pmu_labels: pa.Table,
    pmu_clean: list[Stored] | None,
    pmu_events: list[Stored] | None,
    notes: Notes,
) -> Rows:
    """Each label for which the lake has no such site, no data at that time, or no event."""
    sites = sorted({str(stored.part.site) for stored in pmu_clean or []})
    does_say = np.array([bool(standing(row)) for row in pmu_labels.to_pylist()], bool)
    labels, rows = pmu_labels.filter(does_say), []
    for site in pc.unique(labels["site"]).drop_null().to_pylist():
        own = labels.filter(pc.equal(labels["site"], site))
        if site in sites:
            clean, events = (
                [stored for stored in table or [] if stored.part.site == site]
                for table in (pmu_clean, pmu_events)
            )
            reasons = list(_lacking(own, clean, events))
        else:
            reasons = [_no_such_site(site, sites)] * len(own)
        pairs = zip(own.to_pylist(), reasons, strict=True)
        rows += [row | {"reason": reason} for row, reason in pairs if reason]
    rows.sort(key=lambda row: row["given"])
    named = "{file}, line {line} ({site}, {time:%Y-%m-%d %H:%M:%S}): {reason}"
    notes["unmatched"] = [named.format(**row) for row in rows[:_MOST_NAMED]]
    if rows[_MOST_NAMED:]:
        notes["unmatched"].append(f"and {len(rows) - _MOST_NAMED:,} more, in unmatched_labels")
    return as_columns(rows, UNMATCHED_LABELS)


def _no_such_site(site: str, sites: list[str]) -> str:
    names = {each.casefold(): each for each in sites}
    for nearest in get_close_matches(site.casefold(), names, n=1, cutoff=0):
        return f"unused, as there is no such site. The nearest is {names[nearest]}"
    return "unused, as the lake has no PMU site"


def _lacking(labels: pa.Table, clean: list[Stored], events: list[Stored]) -> Iterator[str]:
    """For each of a site's labels, why it matches nothing, or an empty text."""
    times = labels["time"].to_numpy()
    days = np.unique(np.r_[times - MATCH_WITHIN, times + MATCH_WITHIN].astype("datetime64[D]"))
    onsets = [
        stored.read(["start_time"], day, day + DAY)["start_time"].to_numpy()
        for stored in events
        for day in days[days.astype("datetime64[M]") == np.datetime64(stored.part.month)]
    ]
    has_event = ~np.isnat(nearest_onsets(times, np.sort(np.concatenate([times[:0], *onsets]))))
    for time, label, is_event in zip(times, labels["label"].to_pylist(), has_event, strict=True):
        if is_event:
            yield ""
        elif not any(_has_data(stored, time) for stored in clean):
            ends = min(s.recording.first for s in clean), max(s.recording.last for s in clean)
            first, last = (str(end)[:16].replace("T", " ") for end in ends)
            yield f"unused, as the site has no data then. Its data runs from {first} to {last}"
        elif label == "normal":
            yield ""
        elif label not in (None, WITHDRAWN):
            yield "no event within 60 s, so it only teaches the classifier"
        else:
            yield "unused, as there is no event within 60 s"


def _has_data(clean: Stored, time: Time) -> bool:
    """Samples are read only in a day that has holes."""
    start, stop = time + _IMAGE_SPAN
    for day in (file.stamp.recording for file in clean.files):
        if day.days and day.first < stop and start <= day.last:
            if day.last_us - day.first_us - day.days * 86_400 * SECOND_US < 30 * SECOND_US:
                return True
            frequency_hz = clean.read(["frequency_hz"], start, stop)["frequency_hz"]
            return frequency_hz.null_count < len(frequency_hz)
    return False
