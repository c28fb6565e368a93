import numpy as np
import pandas as pd

from grid_pipeline.steps.pmu.images import match_labels
from grid_pipeline_tests.support import add, make, read, write_series

START = np.datetime64("2025-01-01", "us")


def at(*seconds):
    return START + np.array(seconds, "timedelta64[s]")


def test_a_label_moves_to_the_nearest_onset_within_a_minute_and_the_nearer_of_two_wins():
    centres, chosen = match_labels(at(40, 95, 161, 1030, 1010), at(100, 1000, 1050))
    assert centres.tolist() == at(100, 161, 1000, 1050).tolist()
    assert chosen.tolist() == [1, 2, 4, 3]


def test_with_no_events_labels_keep_their_times():
    assert match_labels(at(5, 9), at())[0].tolist() == at(5, 9).tolist()


def test_a_label_just_after_a_months_end_has_the_image_of_its_event_before_it(lake, tmp_path):
    frequency = 50 + np.random.default_rng(0).normal(0, 4e-4, 12_000).cumsum()
    frequency[5950] += 0.1
    path = write_series(tmp_path / "a.csv", "2025-01-31 23:50", frequency, "100ms", ("time", "f"))
    add(lake, "pmu", path, site="A")
    (tmp_path / "labels.csv").write_text(
        "site,time,label\n"
        "A,2025-02-01 00:00:08,impulse\n"
        "A,2025-02-01 00:05:00,normal\n"
        "A,2025-02-01 00:30:00,normal\n"
        "B,2025-02-01 00:05:00,normal\n"
    )
    add(lake, "labels", tmp_path / "labels.csv")
    make(lake, "pmu_images", "pmu_label_images")

    (event,) = read(lake, "pmu_images").itertuples()
    impulse, normal = read(lake, "pmu_label_images").itertuples()
    assert impulse.start_time == event.start_time == pd.Timestamp("2025-01-31 23:59:55Z")
    assert np.array_equal(impulse.image, event.image)
    assert np.array_equal(impulse.published_image, event.published_image)
    assert (normal.start_time, normal.is_event) == (pd.Timestamp("2025-02-01 00:05Z"), False)
