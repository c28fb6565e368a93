import numpy as np
import pandas as pd

from grid_pipeline_tests.support import add, make, read, write_series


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
