import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.learning.review import doubt, review_order


def test_doubt_is_one_less_the_lead_of_the_likeliest_class():
    probabilities = np.array([[0.5, 0, 0.5], [0, 1, 0], [0.2, 0.1, 0.7]])
    assert doubt(probabilities) == pytest.approx([1, 0, 0.5])


def test_a_copy_of_a_picked_event_waits_behind_a_less_doubtful_one_of_another_kind():
    embeddings = np.array([[0, 1.0], [1, 0], [3, 0.01], [1, 1]])
    doubts = np.array([0.4, 0.9, 0.8, 0.3])
    assert review_order(doubts, embeddings, 4).tolist() == [1, 0, 3, 2]


@given(st.integers(0, 60), st.integers(1, 70), st.sampled_from([0.0, 1.0]), st.integers(0, 99))
def test_picks_are_distinct_and_as_many_as_can_be_even_if_all_events_are_alike(
    events, count, spread, seed
):
    rng = np.random.default_rng(seed)
    doubts, embeddings = spread * rng.random(events), spread * rng.normal(size=(events, 3))
    picks = review_order(doubts, embeddings, count).tolist()
    assert len(set(picks)) == len(picks) == min(events, count)
    assert set(picks) <= set(range(events))
