"""What the event classifier says of each month's events."""

import numpy as np

from grid_pipeline.arrays import State
from grid_pipeline.constants import LABELS
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import FLOAT, SITE, TEXT, TIME, VECTOR, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.steps.pmu.images import classes_of, images_of

PROBABILITIES = [f"{label}_probability" for label in LABELS]

ONSET = Column("start_time", TIME, "The event's onset, as in `pmu_events`.")
PMU_EMBEDDINGS = Table(SITE, ONSET, Column("embedding", VECTOR, "The network's pooled features."))
PMU_EVENT_CLASSES = Table(
    SITE,
    ONSET,
    Column("label", TEXT, "A person's label where there is one, or else the likeliest class."),
    Column(
        "confidence", FLOAT, "The model's probability of that class, or 1 for a person's label."
    ),
    Column("labelled_by", TEXT, "`person` or `model`."),
    Column(
        "label_source", TEXT, "The model's labels: `planted`, `people` or `people and planted`."
    ),
    *(
        Column(name, FLOAT, f"The model's probability of `{label}`.")
        for name, label in zip(PROBABILITIES, LABELS, strict=True)
    ),
)


@step(PMU_EMBEDDINGS, "score", "pmu_learning", is_daily=True, is_per_site=True)
def pmu_embeddings(pmu_images: Stored, satssl_model: State) -> Rows:
    """Each event as the classifier's features, in which similar events lie close."""
    from grid_pipeline.learning.ssl.training import predict

    events = pmu_images.read(["start_time", "image"])
    _, embeddings = predict(satssl_model, images_of(events))
    return {"start_time": events["start_time"], "embedding": embeddings}


@step(
    PMU_EVENT_CLASSES,
    "score",
    "pmu_learning",
    is_daily=True,
    is_per_site=True,
    preview="confidence",
)
def pmu_event_classes(
    pmu_images: Stored, satssl_model: Stored, pmu_label_images: Stored | None, notes: Notes
) -> Rows:
    """The kind of each event. A person's label outranks the model's."""
    from grid_pipeline.learning.ssl.training import predict

    events = pmu_images.read(["start_time", "image"])
    onsets = events["start_time"].to_numpy()
    probabilities, _ = predict(satssl_model.state(), images_of(events))
    classes = probabilities.argmax(axis=1)
    is_persons = np.zeros(len(events), bool)
    if pmu_label_images:
        given = pmu_label_images.read(["start_time", "label"])
        _, rows, theirs = np.intersect1d(
            onsets, given["start_time"].to_numpy(), return_indices=True
        )
        classes[rows], is_persons[rows] = classes_of(given)[theirs], True
    notes["label_source"] = satssl_model.stamp.notes["label_source"]
    return {
        "start_time": onsets,
        "label": np.array(LABELS)[classes],
        "confidence": np.where(is_persons, 1, probabilities.max(axis=1)),
        "labelled_by": np.where(is_persons, "person", "model"),
        "label_source": notes["label_source"],
        **dict(zip(PROBABILITIES, probabilities.T, strict=True)),
    }
