"""`frequency_quality` beside the same figures from pandas, straight from the files."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.signals.summaries.extremes import thin
from grid_pipeline.signals.summaries.quality import late_returns, percentiles
from grid_pipeline_tests.support import add, make, read, wander, write_series

PMU = ("time", "frequency")
GAPPY = st.lists(st.sampled_from([np.nan, -0.5, 0.0, 0.3, 0.5]), min_size=1, max_size=60)


def quality(lake):
    make(lake, "frequency_quality")
    return read(lake, "frequency_quality").set_index("month")


def plainly(hz, low, high, rate_hz=1):
    side = (hz > high).astype(int) - (hz < low)
    return {
        "seconds": len(hz) / rate_hz,
        "mean_hz": hz.mean(),
        "sd_hz": hz.std(ddof=0),
        **{f"p{p}_hz": hz.quantile(p / 100) for p in (1, 5, 10, 90, 95, 99)},
        "seconds_below": (hz < low).sum() / rate_hz,
        "seconds_above": (hz > high).sum() / rate_hz,
        "departures": ((side != 0) & (side != side.shift())).sum(),
    }


def assert_has(row, expected, tolerance=1e-9):
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=tolerance)


def test_the_real_week_and_the_blackout(lake, real_data):
    files = {"2026-06": "neso/fnew-2026-6.zip", "2019-08": "neso/f-2019-8.zip"}
    add(lake, "neso", *(real_data / name for name in files.values()))
    found = quality(lake)
    for month, name in files.items():
        assert_has(found.loc[month], plainly(pd.read_csv(real_data / name).f, 49.8, 50.2))
    assert_has(found.loc["2026-06"], {"seconds_below": 4311, "departures": 62})
    below = (pd.read_csv(real_data / files["2019-08"]).f < 49.2).sum()
    late = {"unrecovered_below": 1, "unrecovered_above": 0, "unrestored_below": 0}
    assert_has(found.loc["2019-08"], late | {"seconds_below_maximum": below})


def test_the_continental_day_is_judged_by_its_own_limits(lake, real_data):
    path = real_data / "other-grids/continental-2022-09-17.csv.gz"
    lake.change_setting("grid", "preset", "ce")
    add(lake, "neso", path, frequency_column="Hz")
    row = quality(lake).iloc[0]
    assert_has(row, plainly(pd.read_csv(path).Hz, 49.95, 50.05), 1e-5)
    assert pd.isna(row.unrecovered_below)


def test_fingrids_trip_stands_for_a_month_with_no_slow_series(lake, real_data):
    path = real_data / "pmu/fingrid_trip.csv"
    lake.change_setting("grid", "preset", "nordic")
    add(lake, "pmu", path, timezone="Europe/Helsinki")
    row = quality(lake).iloc[0]
    assert row.source == "sites_median"
    assert_has(row, plainly(pd.read_csv(path).Value, 49.9, 50.1, rate_hz=10))


def test_the_median_leaves_out_another_grids_sites_and_yields_to_the_slow_series(lake, tmp_path):
    sites = {name: wander(1200, seed) + 0.08 * seed for seed, name in enumerate("abcd")}
    start = "2024-01-10 23:59"
    for name, values in (sites | {"far": wander(1200, nominal=60)}).items():
        add(lake, "pmu", write_series(tmp_path / f"{name}.csv", start, values, "100ms", PMU))
    lake.change_setting("band", "high_hz", 50.1502)
    median = pd.DataFrame(sites).median(axis=1)
    assert_has(quality(lake).iloc[0], plainly(median, 49.8, 50.1502, rate_hz=10))
    add(lake, "neso", write_series(tmp_path / "slow.csv", "2024-01-20", wander(90)))
    assert_has(quality(lake).iloc[0], plainly(pd.Series(wander(90)), 49.8, 50.1502))


def test_a_late_return_across_a_months_end_is_one_event_in_the_month_it_began(lake, tmp_path):
    values = wander(3000) + np.interp(np.arange(3000), [300, 320, 1500, 1520], [0, 0.43, 0.43, 0])
    add(lake, "neso", write_series(tmp_path / "a.csv", "2024-01-31 23:45", values.round(3)))
    found = quality(lake)
    assert found.unrestored_above.tolist() == found.departures.tolist() == [1, 0]
    assert found.seconds_above.sum() == (values.round(3) > 50.2).sum()


def test_the_preset_other_cites_no_regulation(lake, tmp_path):
    lake.change_setting("grid", "preset", "other")
    add(lake, "neso", write_series(tmp_path / "a.csv", "2024-01-10", wander(100)))
    assert quality(lake).filter(regex="^un|maximum").isna().all(axis=None)


@given(st.lists(st.tuples(st.floats(49, 51), st.integers(1, 40)), min_size=1, max_size=20))
def test_percentiles_from_counts_are_those_of_the_samples(pairs):
    values, counts = map(np.array, zip(*pairs, strict=True))
    expected = np.percentile(np.repeat(values, counts), [0, 1, 50, 99, 100])
    assert percentiles(values, counts, [0, 1, 50, 99, 100]) == pytest.approx(expected)


@given(GAPPY)
def test_late_returns_are_those_that_a_clock_in_hand_would_find(values):
    expected, began = [], None
    for second, value in enumerate(values):
        if value <= 0.2:
            began = None
        if began is None and value > 0.4:
            began = second
        if began is not None and value > 0.2 and second - began >= 3 and began not in expected:
            expected.append(began)
    found = late_returns(np.array(values), beyond_hz=0.4, back_hz=0.2, within_s=3, rate_hz=1)
    assert found.tolist() == expected


@given(GAPPY, st.integers(1, 20))
def test_thinning_keeps_the_extremes_and_the_order_of_time(values, buckets):
    x, kept = thin(np.arange(len(values)), np.array(values), buckets)
    assert len(kept) <= 2 * buckets and (np.diff(x) > 0).all()
    for extreme in np.fmin.reduce, np.fmax.reduce:
        np.testing.assert_equal(extreme(kept), extreme(values))
