import numpy as np
import pandas as pd
import pytest

from grid_pipeline.sources.simulator.files import write_neso, write_pmu
from grid_pipeline.sources.simulator.sites import Simulation
from grid_pipeline_tests.support import add, make, read, write_series

SECOND = pd.Timedelta(seconds=1)


def at(text):
    return pd.Timestamp(text, tz="UTC")


def disturbances(lake):
    make(lake, "disturbance_sites")
    return read(lake, "disturbances")


def published(path, zone="UTC"):
    rows = pd.read_csv(path)
    times = pd.to_datetime(rows.iloc[:, 0], format="ISO8601")
    times = times.dt.tz_convert("UTC") if times.dt.tz else times.dt.tz_localize(zone)
    return pd.Series(rows.iloc[:, 1].to_numpy(), times)


def assert_figures_are_pandas(rows, series):
    for row in rows.itertuples():
        start = row.start_time
        before = series[start - 16 * SECOND : start].iloc[:-1]
        settled = series[start + 20 * SECOND : start + 52 * SECOND]
        is_covered = series.index[-1] >= start + 52 * SECOND
        during = series[start : row.end_time - SECOND / 100]
        is_fall = row.rocof_1s_hz_per_s < 0
        expected = before.mean(), settled.mean() if is_covered else np.nan
        assert (row.before_hz, row.settled_hz) == pytest.approx(expected, abs=1e-6, nan_ok=True)
        assert row.extreme_time == (during.idxmin() if is_fall else during.idxmax())
        assert row.extreme_hz == pytest.approx(series[row.extreme_time], abs=1e-6)


def test_the_real_weeks_trips_and_excursions_are_each_in_one_row(lake, real_data):
    add(lake, "neso", real_data / "neso/fnew-2026-6.zip")
    rows = disturbances(lake)
    assert_figures_are_pandas(rows, published(real_data / "neso/fnew-2026-6.zip"))
    assert (
        rows.start_time[rows["shape"] == "step"].tolist()
        == read(lake, "neso_trips").start_time.tolist()
    )
    assert rows.seconds_outside.sum() == 4311 + 175
    assert rows.rocof_500ms_hz_per_s.isna().all() and rows.estimated_mw.isna().all()
    rows = rows.set_index("start_time")
    assert rows.loc[at("2026-06-26 08:10:26"), ["shape", "label"]].tolist() == ["spike", "impulse"]
    step = rows.loc[at("2026-06-25 21:00:01")]
    assert (step.rocof_1s_hz_per_s, step.seconds_outside > 0) == (-0.034, True)
    assert at("2026-06-25 21:00:35") not in rows.index


def test_the_blackout_is_one_fall_and_its_noted_mw_gives_the_response(lake, real_data, tmp_path):
    add(lake, "neso", real_data / "neso/f-2019-8.zip")
    (tmp_path / "notes.csv").write_text(
        "time,note,mw\n2019-08-09 15:53:49,Lightning,1878\n2019-08-09 15:50:10,Nothing then,\n"
    )
    add(lake, "labels", tmp_path / "notes.csv")
    (outcome,) = make(lake, "disturbances")["disturbances"]
    assert outcome.stored.stamp.notes["unused_notes"] == ["notes.csv, line 3"]
    rows = read(lake, "disturbances")
    assert_figures_are_pandas(rows, published(real_data / "neso/f-2019-8.zip"))
    fall, overshoot = rows.itertuples()
    assert (fall.extreme_hz, fall.extreme_time) == (48.787, at("2019-08-09 15:53:49"))
    assert (fall.rocof_1s_hz_per_s, fall.seconds_outside) == (-0.151, 226)
    assert (fall.label, fall.labelled_by, fall.note) == ("rise_fall", "measures", "Lightning")
    lasting_hz = fall.before_hz - fall.settled_hz
    assert fall.response_mw_per_0_1hz == pytest.approx(187.8 / lasting_hz)
    assert (overshoot.shape, overshoot.seconds_outside) == ("drift", 27)


def test_the_continental_days_figures_equal_pandas(lake, real_data):
    path = real_data / "other-grids/continental-2022-09-17.csv.gz"
    lake.change_setting("grid", "preset", "ce")
    add(lake, "neso", path)
    rows = disturbances(lake)
    assert_figures_are_pandas(rows, published(path))
    assert rows.seconds_outside.sum() == ((published(path) - 50).abs() > 0.05).sum()


def test_fingrids_rate_of_change_leaves_out_the_spike(lake, real_data):
    path = real_data / "pmu/fingrid_trip.csv"
    add(lake, "pmu", path, site="FI", timezone="Europe/Helsinki")
    rows = disturbances(lake)
    assert_figures_are_pandas(rows, published(path, "Europe/Helsinki"))
    (trip,), (event,) = rows.itertuples(), read(lake, "pmu_events").itertuples()
    slopes = trip.rocof_500ms_hz_per_s, trip.rocof_1s_hz_per_s, -event.max_rocof_hz_per_s
    assert slopes == pytest.approx([-0.17] * 3, abs=0.01)
    assert (event.extreme_hz, event.extreme_time) == (trip.extreme_hz, trip.extreme_time)
    assert pd.isna(trip.origin_site)


def test_a_loss_at_a_months_end_is_one_row_for_all_series_but_another_grids(lake, tmp_path):
    grid, other = Simulation("ABC", 1200, seed=1), Simulation("X", 1200, seed=1, nominal_hz=60)
    for simulation, machine in ((grid, 1), (other, 0)):
        simulation.add_loss(5998, machine=machine, share=0.06)
    start = "2024-01-31T23:50"
    add(lake, "pmu", *write_pmu(tmp_path, grid.frequency_hz() | other.frequency_hz(), start=start))
    add(lake, "neso", *write_neso(tmp_path, grid.common_hz[::10].round(3), start=start))
    lake.change_setting("grid", "response_mw_per_hz", 9000)
    own, foreign = disturbances(lake).sort_values("nominal_hz").itertuples()
    assert (sorted(own.sites), own.origin_site, own.is_in_slow_series) == (
        ["A", "B", "C"],
        "B",
        True,
    )
    assert (own.month, own.label, own.seconds_outside > 0) == ("2024-01", "rise_fall", True)
    assert own.estimated_mw == pytest.approx(9000 * (own.before_hz - own.settled_hz))
    assert (list(foreign.sites), foreign.is_own_grid, foreign.is_in_slow_series) == (
        ["X"],
        False,
        False,
    )
    assert np.isnan(foreign.estimated_mw)

    views = read(lake, "disturbance_sites").set_index("site")
    onset = 6000 + round((own.start_time - at("2024-02-01")) / SECOND * 10)
    for site, series in grid.frequency_hz().items():
        assert views.extreme_hz[site] == pytest.approx(series.min(), abs=1e-4)
        assert views.before_hz[site] == pytest.approx(series[onset - 160 : onset].mean(), abs=1e-4)


def test_one_noted_mw_calibrates_another_month_and_a_declared_class_is_shown(lake, tmp_path):
    lake.change_setting("classes", "extra", ["islanding"])
    for start, size_hz in (("2024-01-10", 0.1), ("2024-03-10", -0.15)):
        series = 50 - size_hz * np.clip((np.arange(600) - 300) / 5, 0, 1)
        series += np.random.default_rng(0).normal(0, 5e-4, 600)
        add(lake, "neso", write_series(tmp_path / f"{start}.csv", start, series.round(4)))
    assert disturbances(lake).estimated_mw.isna().all()
    (tmp_path / "labels.csv").write_text("time,label,mw\n2024-01-10 00:05:20,islanding,800\n")
    add(lake, "labels", tmp_path / "labels.csv")
    rows = disturbances(lake)
    assert rows.label.tolist() == ["islanding", "rise_fall"]
    assert rows.labelled_by.tolist() == ["person", "measures"]
    assert rows.estimated_mw.tolist() == pytest.approx([800, -1200], rel=0.01)


@pytest.mark.parametrize("second_hz", [-0.15, 0.15])
def test_a_second_step_inside_value_b_is_not_counted_as_the_firsts_mw(lake, tmp_path, second_hz):
    knots = [100, 105, 400, 405, 440, 445]
    series = 50.1 + np.interp(np.arange(700), knots, [0, -0.1, -0.1, -0.2, -0.2, second_hz - 0.2])
    series += np.random.default_rng(0).normal(0, 5e-4, 700)
    add(lake, "neso", write_series(tmp_path / "f.csv", "2024-01-10", series.round(4)))
    (tmp_path / "labels.csv").write_text(
        "time,mw\n2024-01-10 00:01:40,800\n2024-01-10 00:06:40,800"
    )
    add(lake, "labels", tmp_path / "labels.csv")
    rows = disturbances(lake)
    expected = [800, np.nan, -8000 * second_hz]
    assert rows.estimated_mw.tolist() == pytest.approx(expected, rel=0.02, nan_ok=True)
    assert read(lake, "grid_response").noted_events.tolist() == [1]


def test_a_forced_oscillation_is_one_row_and_a_loss_during_it_another(lake, tmp_path):
    grid = Simulation("ABC", 2400, seed=2)
    grid.add_forced_oscillation(900, 1800, machine=1, size_hz=0.02)
    grid.add_loss(13_000, machine=2, share=0.02)
    series, power_mw = grid.frequency_hz(), grid.power_mw()
    add(lake, "pmu", *write_pmu(tmp_path, series, start="2024-01-31T23:40", power_mw=power_mw))
    forced, loss = disturbances(lake).itertuples()
    assert (forced.label, forced.origin_site) == ("transient", "B")
    assert forced.oscillation_hz == pytest.approx(1.04 * grid.network.modes_hz[0], rel=0.01)
    assert (forced.end_time - forced.start_time) / SECOND == pytest.approx(900, abs=60)
    assert (loss.label, loss.origin_site) == ("rise_fall", "C")
    assert read(lake, "pmu_events").start_time.min() < loss.start_time - 60 * SECOND
    assert loss.site_count == 3
    assert set(read(lake, "disturbance_sites").start_time) == {loss.start_time}


def test_an_excursion_that_goes_on_for_hours_past_midnight_is_one_whole_row(lake, tmp_path):
    hours = np.arange(8 * 3600) / 3600
    series = np.interp(hours, [0, 1, 6, 7], [50, 49.75, 49.7, 50]) + 0.001 * np.sin(3600 * hours)
    add(lake, "neso", write_series(tmp_path / "f.csv", "2024-01-10 22:30", series.round(4)))
    (row,) = disturbances(lake).itertuples()
    assert (row.shape, row.extreme_hz) == ("drift", series.round(4).min())
    assert row.seconds_outside == (series.round(4) < 49.8).sum()


def test_a_sample_every_15_s_gives_a_nadir_but_no_slope_and_no_spike(lake, tmp_path):
    series = 50 + np.random.default_rng(0).normal(0, 0.005, 60).round(3)
    series[30:33] = 49.95, 49.76, 49.94
    add(lake, "neso", write_series(tmp_path / "f.csv", "2024-01-10", series, "15s"))
    rows = disturbances(lake)
    assert rows[["shape", "extreme_hz"]].to_numpy().tolist() == [["unclear", 49.76]]
    assert rows.filter(like="rocof").isna().all(axis=None)
