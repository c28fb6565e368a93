"""The paper's protocol: a 7:1:2 split, a share of the training labels, and the test error."""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import confusion_matrix, zero_one_loss

from grid_pipeline.arrays import Bools, Floats, Ints, Snapshot, State
from grid_pipeline.learning.ssl.augment import Augmentation
from grid_pipeline.learning.ssl.training import predict, train
from grid_pipeline.settings.ssl import Method, SslSettings

PART_ENDS = (0.7, 0.8)
TREES = 300
CURVES = ("step", "loss", "accepted_share", "thresholds", "validation_loss")


class Examples(NamedTuple):
    """A labelled data set. `statistics` are what the feature trees see in place of the images."""

    images: np.ndarray
    labels: Ints
    classes: int
    augmentation: Augmentation
    statistics: Floats | None = None


class Split(NamedTuple):
    """Row numbers of each part, in a random order."""

    training: Ints
    validation: Ints
    test: Ints


def split_by_group(labels: Ints, groups: Ints, *, seed: int) -> Split:
    """Split each class 7:1:2. The rows of a group, one event's views from several sites, stay
    together, and count under the class of the first."""
    # StratifiedGroupKFold takes 2 s on 4,000 labels, and refuses classes of under ten each.
    rng = np.random.default_rng(seed)
    _, firsts, group_of, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    parts = np.empty(len(firsts), int)
    for label in np.unique(labels[firsts]):
        members = rng.permutation(np.flatnonzero(labels[firsts] == label))
        middles = sizes[members].cumsum() - sizes[members] / 2
        parts[members] = np.searchsorted(PART_ENDS, middles / sizes[members].sum())
    order = rng.permutation(len(labels))
    return Split(*(order[parts[group_of[order]] == part] for part in range(3)))


def split_keeping_test(is_test: Bools, *, seed: int) -> Split:
    """Keep a data set's official test part, and split the rest 7:1."""
    rest = np.random.default_rng(seed).permutation(np.flatnonzero(~is_test))
    training, validation = np.split(rest, [round(len(rest) * PART_ENDS[0] / PART_ENDS[1])])
    return Split(training, validation, np.flatnonzero(is_test))


def first_of_each_class(rows: Ints, labels: Ints, counts: Ints) -> Ints:
    """The first `counts[k]` of the rows of each class k, so a larger count keeps a smaller's."""
    return np.concatenate([rows[labels[rows] == k][:count] for k, count in enumerate(counts)])


def labelled_share(rows: Ints, labels: Ints, fraction: float) -> Ints:
    """That share of each class among the rows, and at least one."""
    counts = np.round(np.bincount(labels[rows]) * fraction).astype(int)
    return first_of_each_class(rows, labels, np.maximum(counts, 1))


def uneven_pool(rows: Ints, labels: Ints, *, common: int, share: float) -> Ints:
    """All rows of the common class, and so few of the others that it makes up `share`."""
    counts = np.bincount(labels[rows])
    others = counts[common] * (1 - share) / share / (len(counts) - 1)
    kept = np.where(np.arange(len(counts)) == common, counts, round(others))
    return first_of_each_class(rows, labels, kept)


def evaluate(
    examples: Examples,
    split: Split,
    labelled: Ints,
    *,
    method: Method,
    settings: SslSettings,
    seed: int,
    snapshot: Snapshot | None = None,
) -> State:
    """Train with the labels of `labelled` alone and `split.training` as the unlabelled pool.

    Returns `error_rate`, `validation_error_rate`, the test `confusion` (truth in rows) and, for a
    network, its curves. The last weights are scored, never the best.
    """
    images, labels, classes, augmentation, statistics = examples
    held_out = np.concatenate([split.validation, split.test])
    curves: State = {}
    if method == "trees":
        if statistics is None:
            raise ValueError("The feature trees need the screen's statistics.")
        trees = ExtraTreesClassifier(TREES, random_state=seed)
        guesses = trees.fit(statistics[labelled], labels[labelled]).predict(statistics[held_out])
    else:
        model = train(
            images[labelled],
            labels[labelled],
            images[split.training],
            classes=classes,
            method=method,
            augmentation=augmentation,
            settings=settings,
            seed=seed,
            validation=(images[split.validation], labels[split.validation]),
            snapshot=snapshot,
        )
        guesses = predict(model, images[held_out])[0].argmax(axis=1)
        curves = {name: model[name] for name in CURVES}
    of_validation, of_test = np.split(guesses, [len(split.validation)])
    return {
        "error_rate": np.asarray(zero_one_loss(labels[split.test], of_test)),
        "validation_error_rate": np.asarray(zero_one_loss(labels[split.validation], of_validation)),
        "confusion": confusion_matrix(labels[split.test], of_test, labels=range(classes)),
        **curves,
    }
