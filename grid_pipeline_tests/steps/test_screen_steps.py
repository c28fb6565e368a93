import numpy as np
import pandas as pd
import pytest
from scipy import signal
from statsmodels.regression.linear_model import yule_walker

from grid_pipeline.sources.simulator.files import write_pmu
from grid_pipeline_tests.support import add, make, read, write_series


def at(text):
    return pd.Timestamp(text, tz="UTC")


def calm(samples, seed=0):
    rng = np.random.default_rng(seed)
    return np.round(50 + np.cumsum(rng.normal(0, 3e-4, samples)) + rng.normal(0, 5e-4, samples), 4)


def with_fall(series, onset):
    since_s = np.maximum(np.arange(len(series)) - onset + 1, 0) / 10
    return series - 0.2 * (1 - np.exp(-since_s / 4))


def land(lake, tmp_path, start, **series):
    add(lake, "pmu", *write_pmu(tmp_path, series, start=start))


def test_stored_spectra_equal_statsmodels_across_midnight(lake, tmp_path):
    series = calm(1201)
    land(lake, tmp_path, "2024-03-05T23:59", A=series)
    make(lake, "pmu_spectra")
    rows = read(lake, "pmu_spectra")
    assert list(rows.start_time) == list(
        pd.date_range(at("2024-03-05 23:59"), periods=23, freq="5s")
    )
    window = np.diff(series[550:651])
    phi, sigma = yule_walker(window, 10, method="mle", result_object=False)
    response = np.abs(np.fft.rfft([1, *-phi], 50)) ** 2
    np.testing.assert_allclose(rows.psd_db[11], 10 * np.log10(sigma**2 / 10 / response), atol=0.501)
    assert rows.fft_peak[11] == pytest.approx(np.abs(np.fft.rfft(window)).max())


def test_each_site_is_told_the_order_that_its_steps_have(lake, tmp_path):
    noise = np.random.default_rng(0).normal(0, 2e-3, 6001)
    resonant = 50 + np.cumsum(signal.lfilter([1], [1, -0.6, 0.7], noise))
    land(lake, tmp_path, "2024-03-05T10:00", A=50 + np.cumsum(noise), B=resonant, C=calm(50))
    make(lake, "pmu_ar_orders")
    rows = read(lake, "pmu_ar_orders")
    assert dict(zip(rows.site, rows.aic_order_median, strict=True)) == {"A": 0, "B": 2}
    assert (rows.white_share > 0.7).all()


def test_a_fall_at_a_months_end_is_one_event_a_site_and_one_group(lake, tmp_path):
    series = {"A": with_fall(calm(12_000, 1), 5990), "B": with_fall(calm(12_000, 2), 6005)}
    land(lake, tmp_path, "2024-01-31T23:50", **series, C=calm(12_000, 3))
    make(lake, "pmu_event_groups", "pmu_screen")
    events = read(lake, "pmu_events")
    assert events[["site", "month"]].to_numpy().tolist() == [["A", "2024-01"], ["B", "2024-02"]]
    seconds = (events.start_time - at("2024-02-01")).dt.total_seconds()
    assert seconds.tolist() == pytest.approx([-1, 0.5], abs=0.25)
    assert events.size_hz.tolist() == pytest.approx([-0.2, -0.2], abs=0.02)
    (group,) = read(lake, "pmu_event_groups").itertuples()
    assert (list(group.sites), group.start_time) == (["A", "B"], events.start_time[0])

    screen = read(lake, "pmu_screen").merge(events, on="site", suffixes=("", "_event"))
    window_ends = screen.start_time + pd.Timedelta(seconds=10)
    overlaps = (window_ends > screen.start_time_event) & (screen.start_time < screen.end_time)
    assert screen.is_flagged.equals(overlaps)


def test_an_event_between_two_dropouts_is_listed_though_no_window_has_a_spectrum(lake, tmp_path):
    series = calm(6000)
    series[3025] += 0.1
    series[2950:3000] = series[3050:3100] = np.nan
    land(lake, tmp_path, "2024-03-05T10:00", A=series)
    make(lake, "pmu_events", "pmu_screen")
    assert read(lake, "pmu_events").start_time.tolist() == [at("2024-03-05 10:05:02.5")]
    assert read(lake, "pmu_screen").query("is_flagged").fft_peak.isna().all()


@pytest.mark.parametrize("series", [calm(30), calm(1000), np.full(2000, 50.0)])
def test_a_tiny_calm_or_stuck_recording_gives_empty_tables(lake, tmp_path, series):
    land(lake, tmp_path, "2024-03-05T10:00", A=series)
    make(lake, "pmu_event_groups")
    assert read(lake, "pmu_events").empty
    assert read(lake, "pmu_event_groups").empty


def test_the_real_events_reach_the_table_at_their_times(lake, real_data):
    add(lake, "pmu", real_data / "pmu/oklahoma.csv", site="ok")
    add(lake, "pmu", real_data / "pmu/fingrid_trip.csv", site="fi", timezone="Europe/Helsinki")
    add(lake, "pmu", real_data / "pmu/gmlc_events.csv", start="2020-01-01T00:00:00")
    make(lake, "pmu_event_groups")
    events = read(lake, "pmu_events")
    known = {
        "ok": ["2010-10-30 05:27:53.8", "2010-10-30 05:29:04.5", "2010-10-30 05:30:49.5"],
        "fi": ["2026-06-01 14:44:06"],
        "Bus1": ["2020-01-01 00:00:20", "2020-01-01 00:01:03"],
    }
    for site, times in known.items():
        found = [time.timestamp() for time in events.start_time[events.site == site]]
        assert found == pytest.approx([at(time).timestamp() for time in times], abs=1.5)
    assert read(lake, "pmu_event_groups").site_count.tolist() == [2, 2]


def test_trips_inside_the_band_are_listed_and_one_on_the_half_hour_is_marked(lake, tmp_path):
    seconds = np.arange(7200)
    series = 50 + np.cumsum(np.random.default_rng(0).normal(0, 4e-4, 7200))
    series += 0.12 * np.clip((seconds - 1800) / 5, 0, 1) - 0.15 * np.clip(
        (seconds - 4000) / 5, 0, 1
    )
    series -= 0.1 * np.clip((seconds - 6000) / 120, 0, 1)
    add(lake, "neso", write_series(tmp_path / "f.csv", "2024-03-05 10:00", series.round(3)))
    make(lake, "neso_days")
    trips = read(lake, "neso_trips")
    assert trips.start_time.tolist() == [at("2024-03-05 10:30:01"), at("2024-03-05 11:06:41")]
    assert trips.size_hz.tolist() == pytest.approx([0.12, -0.15], abs=0.005)
    assert trips.is_on_half_hour.tolist() == [True, False]
    assert not trips.leaves_band.any()
    assert read(lake, "neso_days").trips.tolist() == [1]


def test_the_days_and_the_blackouts_trip_give_the_known_answers(lake, real_data):
    add(lake, "neso", real_data / "neso/f-2019-8.zip", real_data / "neso/fnew-2026-6.zip")
    make(lake, "neso_days")
    days = read(lake, "neso_days").groupby("month", observed=True)
    totals = days[["seconds_below", "seconds_above", "seconds_outside_statutory"]].sum()
    assert totals.to_numpy().tolist() == [[226, 27, 142], [4311, 175, 0]]
    assert days.get_group("2026-06").level_counts.sum().sum() == 604_800
    (trip,) = read(lake, "neso_trips").query("month == '2019-08'").itertuples()
    assert (trip.extreme_hz, trip.max_rocof_hz_per_s, trip.leaves_band) == (48.787, 0.151, True)
