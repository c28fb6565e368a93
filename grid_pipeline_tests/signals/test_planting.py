import numpy as np

from grid_pipeline.signals.planting import calm_series, planted_images

NO_EVENTS = np.empty(0, int), np.empty(0, int)


def recording(samples):
    return 50 + np.random.default_rng(0).normal(0, 4e-4, samples).cumsum()


def test_calm_leaves_out_events_and_the_jump_across_a_gap():
    frequency = recording(1000)
    frequency[300:] -= 0.3
    frequency[600:620] = np.nan
    frequency[620:] += 0.2
    rng = np.random.default_rng(0)
    calm = calm_series(frequency, np.array([300]), np.array([310]), slots=5, rng=rng)
    assert len(calm) == 15_000
    assert np.abs(np.diff(calm)).max() < 0.003


def test_a_minute_of_calm_gives_examples_of_every_class():
    images, labels = planted_images(recording(600), *NO_EVENTS, count=40, seed=0)
    assert np.bincount(labels).min() >= 7
    assert np.abs(images[labels == 0]).max() < np.median(images[labels > 0].max(axis=(1, 2, 3)))


def test_five_seconds_of_calm_give_none():
    images, labels = planted_images(recording(50), *NO_EVENTS, count=40, seed=0)
    assert len(images) == len(labels) == 0
