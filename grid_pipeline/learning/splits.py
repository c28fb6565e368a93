"""The three ways of dividing windows into a training part and a test part."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.settings.tctss import SplitSettings


class Fold(NamedTuple):
    split: str
    number: int
    train: Ints
    test: Ints


def shuffled_classes(labels: Bools, seed: int) -> Iterator[Ints]:
    """The rows of each class, shuffled."""
    random = np.random.default_rng(seed)
    for label in (True, False):
        yield random.permutation(np.flatnonzero(labels == label))


def holdout(labels: Bools, settings: SplitSettings) -> list[Fold]:
    """One random test part with the same share of each class."""
    is_test = np.zeros(len(labels), bool)
    for rows in shuffled_classes(labels, settings.seed):
        is_test[rows[: round(len(rows) * settings.test_share)]] = True
    return [Fold("holdout", 0, np.flatnonzero(~is_test), np.flatnonzero(is_test))]


def stratified_cv(labels: Bools, settings: SplitSettings) -> list[Fold]:
    """Each class dealt evenly to the folds. A class may have fewer rows than there are folds."""
    dealt = np.concatenate(list(shuffled_classes(labels, settings.seed + 1)))
    fold_of = np.empty(len(labels), int)
    fold_of[dealt] = np.arange(len(labels)) % settings.folds
    return [
        Fold(
            "stratified_cv", fold, np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        )
        for fold in range(settings.folds)
    ]


def by_time(starts_s: Ints, length_s: int, settings: SplitSettings) -> list[Fold]:
    """Test each span of the later half, training on what ended a gap before it began.

    The first fold's training part lies inside every later one's, so an encoder fitted on it has
    seen no fold's test part.
    """
    order = np.argsort(starts_s, kind="stable")
    folds = []
    for number, test in enumerate(np.array_split(order[len(order) // 2 :], settings.time_folds)):
        latest_start = starts_s[test[0]] - settings.gap_s - length_s if len(test) else -np.inf
        folds.append(Fold("by_time", number, np.flatnonzero(starts_s <= latest_start), test))
    return folds


def spread_evenly(count: int, most: int) -> Bools:
    """Mark about `most` of `count` rows, by a step that never locks on to a period in the data."""
    golden = (np.sqrt(5) - 1) / 2
    return np.arange(count) * golden % 1 * count < most
