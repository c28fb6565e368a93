import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.learning.splits import by_time, holdout, spread_evenly, stratified_cv
from grid_pipeline.settings.tctss import SplitSettings


@given(st.integers(2, 9), st.integers(2, 60), st.sampled_from([0.05, 0.2, 0.5]))
def test_cross_validation_tests_each_row_once_and_every_fold_has_both_classes(rare, calm, share):
    labels = np.arange(rare + calm) < rare
    folds = stratified_cv(labels, SplitSettings())
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(labels)))
    assert all(set(labels[fold.test]) == set(labels[fold.train]) == {0, 1} for fold in folds)
    for fold in folds + holdout(labels, SplitSettings(test_share=share)):
        assert sorted([*fold.train, *fold.test]) == list(range(len(labels)))


@pytest.mark.parametrize("split", [holdout, stratified_cv])
@pytest.mark.parametrize("labels", [[0, 0], [1, 1, 1], [0, 1], [0, 0, 1, 0], [1, 1, 0]])
def test_a_class_of_one_row_or_none_is_not_trained_on(split, labels):
    (fold,) = split(np.array(labels, bool), SplitSettings())
    assert len({labels[row] for row in fold.train}) == 1


def test_the_holdout_takes_a_fifth_of_each_class():
    labels = np.arange(1000) < 50
    (fold,) = holdout(labels, SplitSettings())
    assert np.bincount(labels[fold.test]).tolist() == [190, 10]
    assert not set(fold.train) & set(fold.test)


@given(
    st.lists(st.integers(0, 20_000), min_size=6, unique=True).map(np.array), st.integers(0, 4000)
)
def test_by_time_leaves_the_gap_and_no_fold_tests_what_the_encoder_saw(starts_s, gap_s):
    folds = by_time(starts_s, 60, SplitSettings(gap_s=gap_s))
    for fold in folds:
        assert (starts_s[fold.train] + 60 + gap_s <= starts_s[fold.test].min()).all()
        assert set(folds[0].train) <= set(fold.train)


def test_thinning_keeps_all_under_the_cap_and_favours_no_minute_of_the_half_hour():
    assert spread_evenly(500, 500).all()
    by_minute = spread_evenly(30_000, 1000).reshape(-1, 30).sum(axis=0)
    assert abs(by_minute - 1000 / 30).max() < 6
