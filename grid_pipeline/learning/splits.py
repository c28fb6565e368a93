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
    from sklearn.model_selection import StratifiedShuffleSplit

    if _rarer_count(labels) < 2:
        return [_untrainable("holdout", labels)]
    size = max(2, round(settings.test_share * len(labels)))
    splitter = StratifiedShuffleSplit(
        1, test_size=min(size, len(labels) - 2), random_state=settings.seed
    )
    return [Fold("holdout", 0, *map(np.sort, parts)) for parts in splitter.split(labels, labels)]


def stratified_cv(labels: Bools, settings: SplitSettings) -> list[Fold]:
    """Shuffled folds with the same share of each class, and no more folds than either has rows."""
    from sklearn.model_selection import StratifiedKFold

    if (count := min(settings.folds, _rarer_count(labels))) < 2:
        return [_untrainable("stratified_cv", labels)]
    parts = StratifiedKFold(count, shuffle=True, random_state=settings.seed).split(labels, labels)
    return [Fold("stratified_cv", number, *rows) for number, rows in enumerate(parts)]


def _rarer_count(labels: Bools) -> int:
    return int(np.bincount(labels, minlength=2).min())


def _untrainable(split: str, labels: Bools) -> Fold:
    """A class of one row cannot be on both sides. The rare row, if any, is tested."""
    is_test = labels == (2 * labels.sum() <= len(labels))
    return Fold(split, 0, np.flatnonzero(~is_test), np.flatnonzero(is_test))


def by_time(starts_s: Ints, length_s: int, settings: SplitSettings) -> list[Fold]:
    """Test each span of the later half, training on what ended a gap before it began.

    The first fold's training part lies inside every later one's, so an encoder fitted on it has
    seen no fold's test part. scikit-learn's TimeSeriesSplit counts its gap in rows, not in time.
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
    turns = np.arange(count) * golden
    return (turns - np.floor(turns)) * count < most
