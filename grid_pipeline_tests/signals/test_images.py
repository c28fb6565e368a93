import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.signals.images import (
    BEFORE,
    SHAPE,
    SIGNED_CHANNELS,
    ambient_step_hz,
    column_edges,
    event_images,
    published_images,
    screen_statistics,
)

MINUTE = 600


def wander(samples, step_hz=4e-4):
    return np.random.default_rng(0).normal(0, step_hz, samples).cumsum()


def test_the_ambient_step_of_a_random_walk_is_its_half_second_spread():
    scale = ambient_step_hz(50 + wander(60 * MINUTE), np.array([30 * MINUTE]))
    assert scale == pytest.approx(4e-4 * 5**0.5, rel=0.08)


def test_a_spike_shows_at_its_own_column_with_its_sign():
    frequency = 50 + wander(5 * MINUTE)
    frequency[1500] -= 0.1
    level = event_images(frequency, np.array([1500]))[0, 0, 0]
    assert column_edges()[level.argmin()] == BEFORE
    assert level.min() < -5 * level.max()


def test_nominal_and_site_gain_change_nothing_and_sign_only_the_signed_channels():
    deviation, onsets = wander(5 * MINUTE), np.array([1500])
    expected = event_images(50 + deviation, onsets)
    expected[:, :SIGNED_CHANNELS] *= -1
    np.testing.assert_allclose(event_images(60 - 3 * deviation, onsets), expected, atol=1e-5)


def test_an_image_ignores_samples_over_45_minutes_away():
    frequency = 50 + wander(120 * MINUTE)
    whole = event_images(frequency, np.array([60 * MINUTE]))
    part = event_images(frequency[15 * MINUTE : 105 * MINUTE], np.array([45 * MINUTE]))
    np.testing.assert_array_equal(part, whole)


@given(
    samples=st.integers(0, 1000),
    gap=st.tuples(st.integers(0, 1000), st.integers(0, 1000)),
    onsets=st.lists(st.integers(-2000, 2000), max_size=3),
)
def test_gaps_and_ends_give_finite_images_that_look_calm(samples, gap, onsets):
    frequency = 50 + wander(samples)
    frequency[gap[0] : gap[1]] = np.nan
    centres = np.array(onsets, dtype=int)
    images = event_images(frequency, centres)
    assert images.shape == (len(onsets), *SHAPE)
    assert (np.abs(images) < 6).all()
    assert np.isfinite(screen_statistics(frequency, centres)).all()


def test_a_published_image_shows_a_tone_at_its_frequency_and_time():
    frequency = 50 + wander(30 * MINUTE)
    frequency[4500:4800] += 0.05 * np.sin(2 * np.pi * 1.3 * np.arange(300) / 10)
    frequency[15 * MINUTE :] = np.nan
    toned, empty = published_images(frequency, np.array([0, 15 * MINUTE]))[:, 0]
    assert np.unravel_index(toned.argmax(), toned.shape) == (round(1.3 / 5 * 32), 16)
    assert not empty.any()
