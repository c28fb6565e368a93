"""The table of disturbances, and the views of it by site."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.durations import HOUR
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import FLOAT, INT, TEXT, TIME, Column, Rows, Table, as_columns
from grid_pipeline.lake.step import Around, Check, IfCurrent, step
from grid_pipeline.lake.stored import Part, Stored, WithMargin, between, read_all
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.signals.disturbances.shapes import LABEL_OF_SHAPE
from grid_pipeline.steps.disturbances.columns import EXTENT, FIGURES, SITE_FIGURES, SPAN, WHERE, Row
from grid_pipeline.steps.disturbances.measures import site_views
from grid_pipeline.steps.disturbances.oscillations import with_oscillations
from grid_pipeline.steps.disturbances.people import falls_hz, response_mw_per_hz, said_of
from grid_pipeline.steps.neso.excursions import CUT_AFTER

DISTURBANCES = Table(
    *SPAN,
    Column("label", TEXT, "A person's class, or else the classifier's, or else its shape's."),
    Column("labelled_by", TEXT, "`person`, `model` or `measures`."),
    Column("confidence", FLOAT, "The model's, averaged over the sites. 1 for a person.", True),
    *WHERE,
    *FIGURES,
    *EXTENT,
    Column("amplitude_hz", FLOAT, "That swing's amplitude at the site where it is largest.", True),
    Column(
        "estimated_mw",
        FLOAT,
        "Response × (A − B): positive for lost generation. Null if another step lies in A or B.",
        is_nullable=True,
    ),
    Column("mw", FLOAT, "The true size, where a person has noted it.", True),
    Column("response_mw_per_0_1hz", FLOAT, "That size over A − B, in MW for each 0.1 Hz.", True),
    Column("note", TEXT, "A person's note.", True),
)
DISTURBANCE_SITES = Table(
    Column("start_time", TIME, "The disturbance's, from which these figures are measured."),
    Column("nominal_hz", FLOAT, "The site's nominal frequency."),
    *SITE_FIGURES,
)
PMU_EVENT_GROUPS = Table(
    Column("start_time", TIME, "The earliest onset, strays aside."),
    Column("last_start_time", TIME, "The latest onset."),
    Column("end_time", TIME, "The latest end."),
    Column("site_count", INT, "How many sites saw it: two or more."),
    Column("sites", pa.list_(TEXT), "Those sites, in the order in which it reached them."),
    Column("size_hz", FLOAT, "The size of the largest of their events.", is_nullable=True),
)
NOTES_USED = Check(
    "notes_used",
    "Every note, MW and label with no site is within a minute of a disturbance, or inside one.",
    lambda notes: not notes["unused_notes"],
    shows="unused_notes",
)

# A site's event that began this much sooner is named after something else.
_OLDER_EVENT = timedelta(seconds=5)
_SITE_ONSETS = pa.list_(pa.struct({"site": TEXT, "onset_time": TIME}))

Classes = dict[tuple[str, Any], tuple[str, float]]
"""The model's label and confidence, by site and onset."""


@step(DISTURBANCES, "report", "start_here", checks=[NOTES_USED], preview="extreme_hz")
def disturbances(
    disturbance_measures: WithMargin,
    neso_events: pa.Table | None,
    pmu_oscillations: Annotated[list[Stored] | None, Around(12)],
    pmu_oscillation_shapes: Annotated[list[Stored] | None, Around(12)],
    pmu_event_classes: Annotated[list[WithMargin] | None, IfCurrent()],
    pmu_labels: pa.Table | None,
    grid_response: pa.Table,
    band: BandSettings,
    part: Part,
    notes: Notes,
) -> Rows:
    """One row for each physical event, however many sites and series saw it: its kind, values A,
    B and C, rates of change, recovery, size in MW and origin."""
    start, stop = part.bounds
    measures = disturbance_measures.read()
    onsets = measures["site_figures"].cast(_SITE_ONSETS)
    rows = measures.drop_columns("site_figures").append_column("site_onsets", onsets).to_pylist()
    if neso_events is not None:
        _follow_long_excursions(rows, neso_events)
    if pmu_oscillations and pmu_oscillation_shapes:
        oscillations = between(read_all(pmu_oscillations), "start_time", None, stop + HOUR)
        oscillations = oscillations.filter(oscillations["end_time"].to_numpy() > start - HOUR)
        shapes = read_all(pmu_oscillation_shapes)
        shapes = shapes.filter(pc.is_in(shapes["start_time"], oscillations["start_time"]))
        rows = with_oscillations(rows, oscillations, shapes, band.nominal_hz)

    said: list[Row] = [{} for _ in rows]
    notes["unused_notes"] = []
    if pmu_labels is not None:
        said, unused = said_of(rows, between(pmu_labels, "time", start - HOUR, stop + HOUR))
        notes["unused_notes"] = [
            f"{label['file']}, line {label['line']}"
            for label in between(unused, "time", start, stop).to_pylist()
            if label["site"] is None or label["note"] or label["mw"]
        ]

    classes = _models_classes(pmu_event_classes or [])
    responses = {row["nominal_hz"]: row["response_mw_per_hz"] for row in grid_response.to_pylist()}
    for row, persons in zip(rows, said, strict=True):
        row |= _name(row, classes) | persons
        if "label" in persons:
            row |= {"labelled_by": "person", "confidence": 1}
    for row, fall_hz in zip(rows, falls_hz(rows), strict=True):
        if row["nominal_hz"] in responses and fall_hz is not None:
            row["estimated_mw"] = responses[row["nominal_hz"]] * fall_hz
        if response := response_mw_per_hz(row, fall_hz):
            row["response_mw_per_0_1hz"] = response / 10
    return as_columns(rows, DISTURBANCES)


@step(DISTURBANCE_SITES, "report", "start_here", preview="extreme_hz")
def disturbance_sites(disturbance_measures: Stored, disturbances: Stored) -> Rows:
    """Each site's own figures for each disturbance that the screen found there."""
    measures = disturbance_measures.read()
    listed = set(_identities(disturbances.read(["start_time", "end_time", "sites"])))
    is_listed = [identity in listed for identity in _identities(measures)]
    return site_views(measures.filter(pa.array(is_listed, pa.bool_())), "start_time", "nominal_hz")


@step(PMU_EVENT_GROUPS, "ingest", "pmu", is_daily=True, preview="site_count")
def pmu_event_groups(pmu_events: list[Stored], disturbance_measures: pa.Table) -> Rows:
    """One row for each disturbance that two or more sites saw at once."""
    rows = [row for row in disturbance_measures.to_pylist() if row["site_count"] > 1]
    for row in rows:
        row["last_start_time"] = row["site_figures"][-1]["onset_time"]
    return as_columns(rows, PMU_EVENT_GROUPS)


def _identities(rows: pa.Table) -> Iterator[tuple[Any, ...]]:
    starts, ends = (rows[name].cast(INT).to_pylist() for name in ("start_time", "end_time"))
    return zip(starts, ends, map(tuple, rows["sites"].to_pylist()), strict=True)


def _follow_long_excursions(rows: list[Row], episodes: pa.Table) -> None:
    """A day's measures stop soon after its midnight, where an episode may go on."""
    is_long = episodes["end_time"].to_numpy() - episodes["start_time"].to_numpy() > CUT_AFTER
    for episode in episodes.filter(is_long).to_pylist():
        late = episode["start_time"] + CUT_AFTER.item()
        for row in rows:
            is_cut = row["start_time"] < late <= row["end_time"] < episode["end_time"]
            if is_cut and row["seconds_outside"]:
                followed = ("end_time", "extreme_hz", "extreme_time", "seconds_outside")
                row |= {name: episode[name] for name in followed} | {"recovery_s": None}
                if row["before_hz"] is not None:
                    row["size_hz"] = row["extreme_hz"] - row["before_hz"]


def _models_classes(sites: list[WithMargin]) -> Classes:
    return {
        (row["site"], row["start_time"]): (row["label"], row["confidence"])
        for site in sites
        for row in site.read(
            ["site", "start_time", "label", "confidence", "labelled_by"]
        ).to_pylist()
        if row["labelled_by"] == "model"
    }


def _name(row: Row, classes: Classes) -> Row:
    """The class that the sites' views favour, each by its confidence, or else the shape's."""
    since = row["start_time"] - _OLDER_EVENT
    keys = ((v["site"], v["onset_time"]) for v in row["site_onsets"] if v["onset_time"] >= since)
    views = [classes[key] for key in keys if key in classes]
    votes: dict[str, float] = defaultdict(float)
    for label, confidence in views:
        votes[label] += confidence
    if row["is_in_slow_series"]:
        votes.pop("normal", None)
    if not votes:
        return {"label": LABEL_OF_SHAPE[row["shape"]], "labelled_by": "measures"}
    label, total = max(votes.items(), key=lambda vote: vote[1])
    return {"label": label, "labelled_by": "model", "confidence": total / len(views)}
