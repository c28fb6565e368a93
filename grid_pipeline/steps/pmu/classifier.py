"""The event classifier, and what it says of each month's events."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Floats, Ints, Snapshot, State
from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.schema import FLOAT, SITE, TEXT, TIME, VECTOR, Column, Rows, Table
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.settings.ssl import SslSettings
from grid_pipeline.sources.options import LABELS
from grid_pipeline.steps.pmu.images import PMU_LABEL_IMAGES, classes_of, images_of
from grid_pipeline.steps.series import DAY, HOUR, Series, days_between, read_series

PLANTED_EXAMPLES = 2000
CALM_DAYS = 24
"""The most days, over all sites, whose calm is used for planting."""
MOST_UNLABELLED = 20_000
FEWEST_LABELS_TO_JUDGE = 20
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
LABELS_USED = Check(
    "labels_used",
    "Every label has data at its site and time in the training months, and an event of its own.",
    lambda notes: notes["unused_labels"] == 0,
)


def _thin(count: int, most: int) -> Ints:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def _calm_days(clean: list[Stored], since: Time | None) -> Iterator[tuple[Stored, Series]]:
    """Days spread evenly over each site's recordings. A site's first and last always hold data."""
    ordered = sorted(clean, key=lambda stored: (stored.part.site, stored.part.month))
    sites = [list(months) for _, months in groupby(ordered, lambda stored: stored.part.site)]
    for site in _thin(len(sites), CALM_DAYS):
        spans = []
        for stored in sites[site]:
            first, last = (np.datetime64(stored.stamp.notes[key], "h") for key in ("first", "last"))
            first = first if since is None else max(first, since.astype("datetime64[s]"))
            last = last + HOUR if stored.until is None else min(last + HOUR, stored.until)
            if first < last:
                days = days_between(first, last)
                spans += [(stored, max(day, first), min(day + DAY, last)) for day in days]
        for index in _thin(len(spans), max(1, CALM_DAYS // len(sites))):
            series = read_series(*spans[index])
            if np.isfinite(series.frequency_hz).any():
                yield spans[index][0], series


def plant_examples(
    clean: list[Stored],
    events: list[Stored],
    screen: ScreenSettings,
    seed: int,
    since: Time | None = None,
) -> tuple[Floats, Ints]:
    from grid_pipeline.signals.images import SHAPE
    from grid_pipeline.signals.planting import planted_images

    events_of = {stored.part: stored for stored in events}
    days = [day for day in _calm_days(clean, since) if day[0].part in events_of]
    examples: list[tuple[Floats, Ints]] = [(np.empty((0, *SHAPE), np.float32), np.empty(0, int))]
    for number, (stored, series) in enumerate(days):
        bounds = events_of[stored.part].read(["start_time", "end_time"]).columns
        onsets, stops = (series.indices(times.to_numpy()) for times in bounds)
        examples.append(
            planted_images(
                series.frequency_hz,
                onsets,
                stops,
                count=PLANTED_EXAMPLES // len(days),
                seed=seed * CALM_DAYS + number,
                screen=screen,
            )
        )
    images, labels = zip(*examples, strict=True)
    return np.concatenate(images), np.concatenate(labels)


def _people(label_images: list[Stored] | None, since: Time | None = None) -> tuple[Floats, Ints]:
    columns = ["image", "label"]
    tables = [stored.read(columns, since) for stored in label_images or []]
    rows = pa.concat_tables(tables or [PMU_LABEL_IMAGES.schema.empty_table()])
    return images_of(rows), classes_of(rows)


def _unlabelled(images: list[Stored]) -> Floats:
    share = MOST_UNLABELLED / max(1, sum(stored.stamp.rows for stored in images))
    tables = (stored.read(["image"]) for stored in images)
    thinned = [rows.take(_thin(len(rows), int(np.ceil(share * len(rows))))) for rows in tables]
    return images_of(pa.concat_tables(thinned))


def held_out_accuracy(
    model: State,
    since: Time,
    pmu_clean: list[Stored],
    pmu_events: list[Stored],
    pmu_label_images: list[Stored] | None,
    screen: ScreenSettings,
) -> float:
    """Accuracy on people's labels from `since` on or, with few of them, on events planted there."""
    from grid_pipeline.learning.ssl.training import predict

    images, labels = _people(pmu_label_images, since)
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
    pmu_labels: Stored | None,
    pmu_label_images: list[Stored] | None,
    settings: SslSettings,
    screen: ScreenSettings,
    snapshot: Snapshot,
    notes: Notes,
) -> State:
    """A Wide ResNet that names events. It learns from simulated events planted in the sites' own
    calm, from people's labels, which count for more, and from the unlabelled events."""
    from grid_pipeline.learning.ssl.event_classifier import train_event_classifier

    planted = plant_examples(pmu_clean, pmu_events, screen, settings.seed)
    people, events = _people(pmu_label_images), _unlabelled(pmu_images)
    if len({*planted[1], *people[1]}) < 2:
        raise Absent(
            "The PMU recordings hold too little calm to plant examples in. "
            "Add a few minutes more with `grid-pipeline add pmu`."
        )
    counts = {"people": len(people[1]), "planted": len(planted[1])}
    notes |= {
        "method": settings.method,
        "label_source": " and ".join(kind for kind, count in counts.items() if count),
        "peoples_labels": counts["people"],
        "planted_examples": counts["planted"],
        "unlabelled_events": len(events),
        "unused_labels": (pmu_labels.stamp.rows if pmu_labels else 0) - counts["people"],
    }
    return train_event_classifier(
        events, planted=planted, people=people, settings=settings, snapshot=snapshot
    )


@step(PMU_EMBEDDINGS, "score", "pmu_learning", is_per_site=True)
def pmu_embeddings(pmu_images: Stored, satssl_model: State) -> Rows:
    """Each event as the classifier's features, in which similar events lie close."""
    from grid_pipeline.learning.ssl.training import predict

    events = pmu_images.read(["start_time", "image"])
    _, embeddings = predict(satssl_model, images_of(events))
    return {"start_time": events["start_time"], "embedding": embeddings}


@step(PMU_EVENT_CLASSES, "score", "pmu_learning", is_per_site=True, preview="confidence")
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
