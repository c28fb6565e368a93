import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.learning.ssl.protocol import (
    labelled_share,
    split_by_group,
    split_keeping_test,
    uneven_pool,
)

LABELS = np.arange(4000) % 4
TRAINING = split_by_group(LABELS, np.arange(4000), seed=0).training


def test_each_class_is_split_seven_one_two():
    split = split_by_group(LABELS, np.arange(4000), seed=3)
    assert [np.bincount(LABELS[part]).tolist() for part in split] == [
        [n] * 4 for n in (700, 100, 200)
    ]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20)), min_size=1), st.integers(0, 9))
def test_every_row_is_in_one_part_and_no_group_in_two(rows, seed):
    labels, groups = np.array(rows).T
    split = split_by_group(labels, groups, seed=seed)
    assert sorted(np.concatenate(split)) == list(range(len(rows)))
    assert sum(len(set(groups[part])) for part in split) == len(set(groups))


def test_an_official_test_part_is_kept():
    split = split_keeping_test(np.arange(100) >= 80, seed=0)
    assert (len(split.training), len(split.validation)) == (70, 10)
    assert split.test.tolist() == list(range(80, 100))


def test_a_larger_share_of_labels_holds_the_smaller():
    few, more = (labelled_share(TRAINING, LABELS, share) for share in (0.02, 0.05))
    assert np.bincount(LABELS[few]).tolist() == [14] * 4
    assert len(more) == 140
    assert set(few) < set(more) < set(TRAINING)


def test_an_uneven_pool_is_nine_tenths_one_class():
    pool = uneven_pool(TRAINING, LABELS, common=0, share=0.9)
    assert np.bincount(LABELS[pool]).tolist() == [700, 26, 26, 26]
