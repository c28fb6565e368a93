import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.signals.summaries.excursions import find_excursions, is_outside, sliding_windows


def test_a_sample_on_a_limit_is_inside_even_after_arithmetic():
    assert not is_outside(np.array([49.8, 50.2, 50.1 + 0.1, 49.9 - 0.1]), 49.8, 50.2).any()
    assert is_outside(np.array([49.799, 50.201]), 49.8, 50.2).all()


def test_runs_a_few_seconds_apart_are_one_episode():
    found = find_excursions(np.array([50, 49.7, 49.4, 49.85, np.nan, 49.75, 50, 50.3]))
    assert {name: values.tolist() for name, values in found.items()} == {
        "start": [1, 7],
        "stop": [6, 8],
        "sign": [-1, 1],
        "extreme_at": [2, 7],
        "extreme_hz": [49.4, 50.3],
        "seconds_outside": [3, 1],
        "seconds_outside_statutory": [1, 0],
        "max_rocof_hz_per_s": [0.45, 0.45],
    }


@given(
    st.lists(st.sampled_from([49.7, 49.8, 50, 50, 50.3, np.nan]), max_size=80), st.integers(0, 6)
)
def test_episodes_account_for_every_second_outside_and_lie_apart(values, join):
    found = find_excursions(np.array(values, float), join_within_s=join)
    for sign, level in ((-1, 49.7), (1, 50.3)):
        side = found["sign"] == sign
        assert found["seconds_outside"][side].sum() == values.count(level)
        assert (found["start"][side][1:] - found["stop"][side][:-1] > join).all()


@given(st.integers(0, 50), st.integers(1, 9), st.integers(1, 9))
def test_windows_are_every_whole_slice_at_the_stride(count, length, stride):
    values = list(range(count))
    expected = [values[i : i + length] for i in range(0, count - length + 1, stride)]
    assert sliding_windows(np.arange(count), length=length, stride=stride).tolist() == expected
