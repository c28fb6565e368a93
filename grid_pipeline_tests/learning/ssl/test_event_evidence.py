import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.constants import LABELS
from grid_pipeline.learning.ssl.event_evidence import weigh_evidence


def weighed(probabilities, shape, sites=1, is_undamped=False):
    return weigh_evidence(
        *(np.array([each]) for each in (probabilities, shape, sites, is_undamped))
    )[0]


@given(st.integers(0, 999), st.sampled_from([("step", False), ("unclear", True)]))
def test_a_lasting_step_or_undamped_mode_is_never_normal(seed, measured):
    probabilities = np.random.default_rng(seed).dirichlet([5, 0.01, 0.01, 0.01, 0.1])
    result = weighed(probabilities, measured[0], is_undamped=measured[1])
    assert (result[0], result[4], result.sum()) == pytest.approx((0, probabilities[4], 1))


@pytest.mark.parametrize(("sites", "label"), [(1, "transient"), (2, "rise_fall")])
def test_a_step_overrules_a_sure_model_only_where_several_sites_saw_it(sites, label):
    assert LABELS[weighed([0, 0, 0.999, 0.001], "step", sites).argmax()] == label
