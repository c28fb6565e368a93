"""The classifier that names events: taught by planted examples, and by people as labels arrive."""

from collections.abc import Sequence

import numpy as np

from grid_pipeline.arrays import Floats, Ints, Snapshot, State
from grid_pipeline.constants import LABELS
from grid_pipeline.learning.ssl.augment import EVENT_AUGMENTATION
from grid_pipeline.learning.ssl.training import train
from grid_pipeline.settings.ssl import SslSettings

EVEN_AT_LABELS = 20
"""With this many labels from people, they and the planted examples each fill half of a batch."""
MOST_PEOPLES_SHARE = 0.8
"""Planted examples keep a share, for the kinds of event that nobody has labelled yet."""


def peoples_share(labels: int) -> float:
    return min(labels / (labels + EVEN_AT_LABELS), MOST_PEOPLES_SHARE)


def train_event_classifier(
    events: Floats,
    *,
    planted: tuple[Floats, Ints],
    settings: SslSettings,
    people: tuple[Floats, Ints] | None = None,
    names: Sequence[str] = LABELS,
    snapshot: Snapshot | None = None,
) -> State:
    """Train on both kinds of (images, indices in `names`), either of which may be empty.

    The unlabelled pool is the images of `events` and the planted ones, which keep it even however
    few or one-sided the real events are.
    """
    people = people or (planted[0][:0], planted[1][:0])
    counts = np.array([len(people[1]), len(planted[1])])
    share = peoples_share(counts[0])
    model = train(
        np.concatenate([people[0], planted[0]]),
        np.concatenate([people[1], planted[1]]),
        np.concatenate([events, planted[0]]),
        classes=len(names),
        method=settings.method,
        augmentation=EVENT_AUGMENTATION,
        settings=settings,
        seed=settings.seed,
        label_weights=np.repeat([share, 1 - share] / np.maximum(counts, 1), counts),
        snapshot=snapshot,
    )
    return model | {"class_names": np.frombuffer(" ".join(names).encode(), np.uint8)}


def class_names(model: State) -> tuple[str, ...]:
    """What the model's probabilities are of: LABELS, then any declared classes that it learned."""
    if "class_names" not in model:
        return LABELS
    return tuple(model["class_names"].tobytes().decode().split())
