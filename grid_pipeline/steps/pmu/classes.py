"""What the event classifier says of each month's events."""

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Ints, State
from grid_pipeline.constants import LABELS
from grid_pipeline.lake.schema import FLOAT, SITE, TEXT, TIME, VECTOR, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, Stored, WithMargin
from grid_pipeline.learning.ssl.event_evidence import UNDAMPED_BELOW, weigh_evidence
from grid_pipeline.steps.disturbances.measures import site_views
from grid_pipeline.steps.pmu.classifier import Provenance
from grid_pipeline.steps.pmu.images import images_of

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
        Column(name, FLOAT, f"The model's probability of `{label}`, given the measures.")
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
    pmu_images: Stored,
    satssl_model: Stored,
    pmu_events: Stored,
    disturbance_measures: WithMargin,
    pmu_label_images: Stored | None,
    part: Part,
) -> Rows:
    """The kind of each event, given what all sites saw. A person's label outranks the model's."""
    from grid_pipeline.learning.ssl.event_classifier import class_names
    from grid_pipeline.learning.ssl.training import predict

    events = pmu_images.read(["start_time", "image"])
    onsets = events["start_time"].to_numpy()
    model = satssl_model.state()
    damping_ratios = pmu_events.read(["damping_ratio"])["damping_ratio"].to_numpy()
    probabilities = weigh_evidence(
        predict(model, images_of(events))[0],
        *_measured(disturbance_measures.read(), str(part.site), onsets),
        is_undamped=damping_ratios < UNDAMPED_BELOW,
    )
    labels = np.array(class_names(model), object)[probabilities.argmax(axis=1)]
    is_persons = np.zeros(len(events), bool)
    if pmu_label_images:
        given = pmu_label_images.read(["start_time", "label"])
        _, rows, theirs = np.intersect1d(
            onsets, given["start_time"].to_numpy(), return_indices=True
        )
        labels[rows], is_persons[rows] = given["label"].to_numpy()[theirs], True
    return {
        "start_time": onsets,
        "label": labels,
        "confidence": np.where(is_persons, 1, probabilities.max(axis=1)),
        "labelled_by": np.where(is_persons, "person", "model"),
        "label_source": Provenance.of(satssl_model).label_source,
        **dict(zip(PROBABILITIES, probabilities.T, strict=False)),
    }


def _measured(measures: pa.Table, site: str, onsets: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The shape of each event's disturbance, and how many series saw that."""
    views = site_views(measures, "shape", "site_count", "is_in_slow_series")
    views = views.filter(views["site"].to_numpy() == site)
    _, rows, theirs = np.intersect1d(onsets, views["onset_time"].to_numpy(), return_indices=True)
    shapes, counts = np.full(len(onsets), "unclear", object), np.ones(len(onsets), int)
    shapes[rows] = views["shape"].to_numpy()[theirs]
    counts[rows] = (views["site_count"].to_numpy() + views["is_in_slow_series"].to_numpy())[theirs]
    return shapes, counts
