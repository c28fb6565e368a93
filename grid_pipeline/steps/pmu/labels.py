"""People's labels for PMU events."""

from typing import Annotated

import numpy as np

from grid_pipeline.constants import LABELS
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import TEXT, TIME, Column, Rows, Table
from grid_pipeline.lake.step import Check, step
from grid_pipeline.sources.feeds import LandedLabels
from grid_pipeline.sources.reading.reader import Reader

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


@step(PMU_LABELS, "collate", "pmu_learning", checks=[AGREE])
def pmu_labels(files: Annotated[list[Reader], LandedLabels("labels")], notes: Notes) -> Rows:
    """The labels from every landed labels file, checked, one for each site and time."""
    labels: dict[tuple[str, int], str] = {}
    notes["conflicting_labels"] = 0
    for site, rows in (batch for reader in files for batch in reader.batches()):
        for time, label in zip(rows["time"].tolist(), rows["label"], strict=True):
            if label not in LABELS:
                continue
            notes["conflicting_labels"] += labels.get((site, time), label) != label
            labels[site, time] = label
    keys = sorted(labels)
    notes |= {f"{label}_labels": list(labels.values()).count(label) for label in LABELS}
    return {
        "site": [site for site, _ in keys],
        "time": np.array([time for _, time in keys]),
        "label": [labels[key] for key in keys],
    }
