"""People's labels for PMU events."""

from typing import Annotated

import numpy as np
import pyarrow.parquet as pq

from grid_pipeline.constants import LABELS
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import TEXT, TIME, Column, Rows, Table
from grid_pipeline.lake.step import Check, step
from grid_pipeline.sources.feeds import LandedLabels
from grid_pipeline.sources.parsed import Parsed

PMU_LABELS = Table(
    Column("site", TEXT, "The PMU site."),
    Column("time", TIME, "Roughly when the event began."),
    Column("label", TEXT, "One of " + ", ".join(f"`{label}`" for label in LABELS) + "."),
)
AGREE = Check(
    "labels_agree",
    "No site and time has two different labels. The last one given is kept.",
    lambda notes: notes["conflicting_labels"] == 0,
)


@step(PMU_LABELS, "train", "pmu_learning", checks=[AGREE])
def pmu_labels(files: Annotated[list[Parsed], LandedLabels()], notes: Notes) -> Rows:
    """The labels from every landed labels file, checked, one for each site and time."""
    labels: dict[tuple[str, int], str] = {}
    notes["conflicting_labels"] = 0
    for parsed in files:
        with pq.ParquetFile(parsed.path) as file:
            for group, (site, *_) in enumerate(parsed.notes["groups"]):
                times, codes = (column.to_numpy() for column in file.read_row_group(group).columns)
                for time, code in zip(times.view(np.int64).tolist(), codes, strict=True):
                    label = LABELS[int(code)]
                    notes["conflicting_labels"] += labels.get((site, time), label) != label
                    labels[site, time] = label
    keys = sorted(labels)
    notes |= {f"{label}_labels": list(labels.values()).count(label) for label in LABELS}
    return {
        "site": [site for site, _ in keys],
        "time": np.array([time for _, time in keys]),
        "label": [labels[key] for key in keys],
    }
