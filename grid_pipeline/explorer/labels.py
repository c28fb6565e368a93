"""Saving what people say as landed labels files, and showing it before a run has read them."""

import csv
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from grid_pipeline.api import GridLake
from grid_pipeline.errors import GridError
from grid_pipeline.lake.files import read_stamp
from grid_pipeline.lake.formulas import guard
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import parse_time
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.schema import as_columns
from grid_pipeline.lake.stored import read_rows
from grid_pipeline.signals.disturbances.shapes import LABEL_OF_SHAPE
from grid_pipeline.sources.landing.folder import Landed, landed
from grid_pipeline.sources.staging.cache import reader_for
from grid_pipeline.steps.disturbances.people import said_of
from grid_pipeline.steps.label_matching import FIELDS, MATCH_WITHIN, WITHDRAWN
from grid_pipeline.steps.pmu.labels import PMU_LABELS, pmu_labels, rows_in_order

_ROWS_OF_FILES: dict[str, list[dict[str, Any]]] = {}


class Label(BaseModel):
    """A line of a labels file. None leaves a field as it was."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    site: str | None = None
    time: str
    label: str | None = None
    note: Annotated[str, StringConstraints(strip_whitespace=True)] | None = Field(
        None, max_length=2000
    )
    mw: float | None = None

    def fields(self) -> list[Any]:
        """An emptied field is withdrawn."""
        label, note = (WITHDRAWN if text == "" else text for text in (self.label, self.note))
        site, label, note = (guard(text or "") for text in (self.site, label, note))
        return [site, f"{parse_time(self.time)}Z", label, note, self.mw]


def save(lake: GridLake, labels: list[Label]) -> None:
    """Land one new file, as `add labels` does. The reader refuses a class that is not declared."""
    lake.opened()
    name = f"explorer-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.csv"
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([list(Label.model_fields), *map(Label.fields, labels)])
        lake.add("labels", Path(folder, name))


def for_disturbance(said: Label, views: pd.DataFrame) -> list[Label]:
    """A class is given at each site that saw it too, since those labels teach the classifier."""
    return [said] + [
        Label(site=view.site, time=str(view.onset_time), label=said.label)
        for view in views.itertuples()
        if said.label is not None
    ]


def waiting_files(lake: Lake) -> list[Landed]:
    """The labels files that no run has read."""
    stamp = read_stamp(pmu_labels.path(lake, Part()))
    read = stamp.recipe.inputs if stamp else {}
    return [file for file in landed(lake, "labels") if f"the file {file.name}" not in read]


def with_labels(lake: Lake, disturbances: pd.DataFrame) -> pd.DataFrame:
    """The table as the next run will have it. A withdrawn class gives way to the shape's."""
    labels = _all_labels(lake)
    times = np.sort(labels["time"].to_numpy())
    starts, ends = (
        disturbances[end].to_numpy("datetime64[us]") for end in ("start_time", "end_time")
    )
    is_near = times.searchsorted(starts - MATCH_WITHIN) < times.searchsorted(
        ends + MATCH_WITHIN, "right"
    )
    near = disturbances.loc[is_near, ["start_time", "end_time", "sites"]]
    said = pd.DataFrame(
        said_of(near.to_dict("records"), labels)[0], near.index, list(FIELDS), object
    )
    said = said.reindex(disturbances.index)
    is_withdrawn = disturbances.labelled_by == "person"
    shapes_labels = disturbances["shape"].map(LABEL_OF_SHAPE)
    is_given = said.label.notna()
    return disturbances.assign(
        label=disturbances.label.mask(is_withdrawn, shapes_labels).mask(is_given, said.label),
        labelled_by=disturbances.labelled_by.mask(is_withdrawn, "measures").mask(
            is_given, "person"
        ),
        confidence=disturbances.confidence.mask(is_withdrawn).mask(is_given, 1.0),
        note=said.note,
        mw=said.mw.astype(float),
    )


def _all_labels(lake: Lake) -> pa.Table:
    path = pmu_labels.path(lake, Part())
    read = read_rows(path).cast(PMU_LABELS.schema) if path.exists() else None
    first = max(read["given"].to_pylist(), default=0) + 1 if read else 0
    waiting = [row for file in waiting_files(lake) for row in _rows_of(lake, file)]
    rows = [row | {"site": row["site"] or None, "given": n} for n, row in enumerate(waiting, first)]
    added = PMU_LABELS.conform(as_columns(rows, PMU_LABELS))
    return pa.concat_tables([read, added]) if read else added


def _rows_of(lake: Lake, file: Landed) -> list[dict[str, Any]]:
    if file.digest not in _ROWS_OF_FILES:
        with suppress(GridError):  # the run says what is wrong with a file dropped by hand
            _ROWS_OF_FILES[file.digest] = rows_in_order(reader_for(lake, file))
    return _ROWS_OF_FILES.get(file.digest, [])
