import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.learning.tctss.augment import augment
from grid_pipeline.settings.tctss import EncoderSettings

OFF = {"noise_hz": 0, "scaling": 0, "permutation": 0, "shift": 0}


def views(length=60, seed=0, **strengths):
    ramps = torch.arange(float(length)).repeat(400, 1)
    settings = EncoderSettings(**OFF | strengths)
    return ramps, augment(ramps, settings, torch.Generator().manual_seed(seed))


def test_with_every_strength_at_zero_a_view_is_its_window():
    assert torch.equal(*views())


@given(st.integers(16, 130), st.integers(1, 5), st.integers(0, 99))
def test_permutation_keeps_every_sample_and_moves_none_too_far(length, places, seed):
    ramps, mixed = views(length, seed, permutation=places)
    assert torch.equal(mixed.sort().values, ramps)
    assert 0 < (mixed - ramps).abs().max() <= 3 * places


def test_each_window_gets_its_own_shift_and_no_step_is_invented():
    _, shifted = views(shift=0.1)
    assert set((30 - shifted[:, 30]).tolist()) == set(range(-6, 7))
    assert set(shifted.diff().unique().tolist()) == {0, 1}


def test_scaling_multiplies_each_deviation_by_one_factor():
    ramps, scaled = views(scaling=0.2)
    factors = scaled[:, 1:] / ramps[:, 1:]
    assert factors.std(dim=1).max() < 1e-5
    assert [factors.min(), factors.max()] == pytest.approx([0.8, 1.2], abs=0.01)


def test_noise_has_the_set_spread():
    ramps, noisy = views(noise_hz=0.05)
    assert (noisy - ramps).std() == pytest.approx(0.05, rel=0.03)


def test_warping_keeps_the_ends_and_the_order_of_time():
    ramps, warped = views(warp=0.5)
    assert torch.allclose(warped[:, [0, -1]], ramps[:, [0, -1]])
    assert [warped.diff().min(), warped.diff().max()] == pytest.approx([0.5, 1.5], abs=0.03)
