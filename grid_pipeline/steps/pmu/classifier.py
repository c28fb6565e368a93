"""Training the event classifier, and judging a new one against the old."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from grid_pipeline.arrays import Floats, Ints, Snapshot, State
from grid_pipeline.constants import LABELS
from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.step import Check, EveryDay, step
from grid_pipeline.lake.stored import Stored, WithNotes
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.settings.ssl import ClassSettings, NetworkMethod, SslSettings
from grid_pipeline.steps.pmu.images import PMU_LABEL_IMAGES, images_of
from grid_pipeline.steps.pmu.planted import evenly_spaced, plant_examples

MOST_UNLABELLED = 20_000
FEWEST_LABELS_TO_JUDGE = 20
LABELS_USED = Check(
    "labels_used",
    "Every label has data at its site and time in the training months, and an event of its own.",
    lambda notes: notes["unused_labels"] == 0,
)


class Provenance(BaseModel, frozen=True, defer_build=True):
    """How a classifier was taught. Its footer keeps this for the steps that apply it."""

    method: NetworkMethod
    peoples_labels: int
    planted_examples: int

    @classmethod
    def of(cls, model: Stored) -> Provenance:
        return cls.model_validate(model.stamp.notes)

    @property
    def label_source(self) -> str:
        counts = {"people": self.peoples_labels, "planted": self.planted_examples}
        return " and ".join(kind for kind, count in counts.items() if count)


def _people(label_images: list[Stored] | None, since: Time | None = None) -> pa.Table:
    columns = ["image", "label"]
    tables = [stored.read(columns, since) for stored in label_images or []]
    return pa.concat_tables(tables or [PMU_LABEL_IMAGES.schema.empty_table()])


def _examples(rows: pa.Table, names: Sequence[str]) -> tuple[Floats, Ints]:
    """The images that have one of these classes, and their indices in it."""
    indices = pc.index_in(rows["label"], pa.array(names))
    return images_of(rows.filter(indices.is_valid())), indices.drop_null().to_numpy().astype(int)


def _unlabelled(images: list[Stored]) -> Floats:
    share = MOST_UNLABELLED / max(1, sum(stored.stamp.rows for stored in images))
    tables = (stored.read(["image"]) for stored in images)
    kept = [rows.take(evenly_spaced(len(rows), math.ceil(share * len(rows)))) for rows in tables]
    return images_of(pa.concat_tables(kept))


def held_out_accuracy(
    model: State,
    since: Time,
    pmu_clean: list[Stored],
    pmu_events: list[Stored],
    pmu_label_images: list[Stored] | None,
    screen: ScreenSettings,
) -> float:
    """Accuracy on people's labels from `since` on or, with few of them, on events planted there."""
    from grid_pipeline.learning.ssl.event_classifier import class_names
    from grid_pipeline.learning.ssl.training import predict

    rows = _people(pmu_label_images, since)
    # A class that the model has not learned counts against it.
    names = list(dict.fromkeys([*class_names(model), *rows["label"].to_pylist()]))
    images, labels = _examples(rows, names)
    if len(labels) < FEWEST_LABELS_TO_JUDGE:
        images, labels = plant_examples(pmu_clean, pmu_events, screen, seed=2**32, since=since)
    if len(labels) == 0:
        raise Absent("The held-out time has no calm PMU recording to judge a model on.")
    return float(np.mean(predict(model, images)[0].argmax(axis=1) == labels))


@step(
    "model",
    "train",
    "pmu_learning",
    is_trained=True,
    judge=held_out_accuracy,
    checks=[LABELS_USED],
    preview="loss",
)
def satssl_model(
    pmu_images: list[Stored],
    pmu_clean: list[Stored],
    pmu_events: list[Stored],
    pmu_labels: WithNotes | None,
    pmu_label_images: Annotated[list[Stored] | None, EveryDay()],
    settings: SslSettings,
    classes: ClassSettings,
    screen: ScreenSettings,
    snapshot: Snapshot,
    notes: Notes,
) -> State:
    """A Wide ResNet that names events. It learns from simulated events planted in the sites' own
    calm, from people's labels, which count for more, and from the unlabelled events."""
    from grid_pipeline.learning.ssl.event_classifier import train_event_classifier

    planted = plant_examples(pmu_clean, pmu_events, screen, settings.seed)
    labelled = _people(pmu_label_images)
    given = Counter(labelled["label"].to_pylist())
    names = [n for n in classes.names if n in LABELS or given[n] >= classes.min_examples]
    people, events = _examples(labelled, names), _unlabelled(pmu_images)
    if len({*planted[1], *people[1]}) < 2:
        raise Absent(
            "The PMU recordings hold too little calm to plant examples in. "
            "Add a few minutes more with `grid-pipeline add pmu`."
        )
    standing = pmu_labels.stamp.notes["standing_labels"] if pmu_labels else 0
    taught = Provenance(
        method=settings.method, peoples_labels=len(people[1]), planted_examples=len(planted[1])
    )
    notes |= taught.model_dump() | {
        "unlabelled_events": len(events),
        "unused_labels": max(0, standing - len(labelled)),
        "classes": names,
    }
    return train_event_classifier(
        events, planted=planted, people=people, names=names, settings=settings, snapshot=snapshot
    )
