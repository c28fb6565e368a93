"""Bad samples and slower series, from the file to the tables."""

import numpy as np
import pandas as pd
import pytest

from grid_pipeline.alerts.announce import announce
from grid_pipeline.lake.layout import Lake
from grid_pipeline_tests.support import add, make, read, wander, write_series


def land_pmu(lake, path, start, **columns):
    times = pd.date_range(start, periods=len(columns["frequency"]), freq="100ms")
    pd.DataFrame({"time": times, **columns}).to_parquet(path)
    add(lake, "pmu", path, site="A")


def qualities(lake, table):
    return read(lake, table).quality.astype(str).value_counts().to_dict()


def test_flagged_frames_make_no_event_unless_their_bits_are_allowed(lake, tmp_path):
    frequency, status = wander(2400), np.zeros(2400, int)
    frequency[1000:1030], status[1000:1030] = frequency[1000:1030] - 1, 0x2000
    land_pmu(lake, tmp_path / "a.parquet", "2026-03-05", frequency=frequency, status=status)
    make(lake, "pmu_events")
    assert qualities(lake, "pmu_clean") == {"measured": 2370, "flagged": 30}
    assert read(lake, "pmu_events").empty
    lake.change_setting("pmu_clean", "unusable_status", 0xC000)
    make(lake, "pmu_events")
    assert len(read(lake, "pmu_events")) == 1


def test_a_bus_that_died_hours_before_midnight_is_still_dead_after_it(lake, tmp_path):
    dead = 4 * 36_000
    frequency = np.append(wander(600), np.random.default_rng(0).uniform(48, 52, dead))
    voltage = np.repeat([230, 0.4], [600, dead])
    land_pmu(lake, tmp_path / "a.parquet", "2026-03-05 20:30", frequency=frequency, voltage=voltage)
    make(lake, "pmu_clean")
    assert qualities(lake, "pmu_clean") == {"measured": 600, "dead_bus": dead}


@pytest.mark.parametrize(("later", "quality"), [(0.4, "dead_bus"), (230e-3, "measured")])
def test_a_low_voltage_days_after_the_last_live_one_is_dead_unless_in_another_unit(
    lake, tmp_path, later, quality
):
    for day, voltage in ((8, later), (7, later), (5, 230)):  # the live day lands last
        start, path = f"2026-03-0{day} 12:00", tmp_path / f"a_2026-03-0{day}.parquet"
        land_pmu(lake, path, start, frequency=wander(600, day), voltage=voltage)
        make(lake, "pmu_clean")
    assert [*read(lake, "pmu_clean").quality] == ["measured"] * 600 + [quality] * 1200


def test_lone_spikes_even_at_midnight_are_no_excursion_and_no_alert(lake, portal, tmp_path):
    values = wander(1200)
    values[[300, 600]] = 49.0, 45.5
    add(lake, "neso", write_series(tmp_path / "a.csv", "2026-01-31 23:50", values))
    make(lake, "neso_events", "disturbance_measures")
    announce(Lake(lake.root))
    assert qualities(lake, "neso_clean") == {"measured": 1198, "spike": 2}
    assert read(lake, "neso_events").empty and not portal.posts


@pytest.mark.parametrize("step_s", [2, 15])
def test_a_slower_series_has_excursions_and_a_report_and_says_what_it_lacks(lake, tmp_path, step_s):
    seconds = np.arange(0, 3600, step_s)
    values = wander(len(seconds)) - np.interp(seconds, [1790, 1800, 1830, 1900], [0, 0.4, 0.4, 0])
    path = write_series(tmp_path / "a.csv", "2026-01-10 23:30", values.round(3), f"{step_s}s")
    add(lake, "neso", path)
    outcomes = make(lake, "monthly_report", "neso_trips", "warning_model", "tctss_encoder")

    assert qualities(lake, "neso_clean") == {
        "measured": len(seconds),
        "interpolated": seconds[-1] + 1 - len(seconds),
    }
    (excursion,) = read(lake, "neso_events").itertuples()
    assert excursion.extreme_hz == values.round(3).min()
    assert np.isnan(excursion.max_rocof_hz_per_s)
    assert read(lake, "frequency_quality").seconds_below.tolist() == [excursion.seconds_outside]
    assert read(lake, "neso_trips").empty and read(lake, "neso_windows").empty
    assert (
        f"A sample every {step_s} s" in (lake.reports / "monthly_report/2026-01.html").read_text()
    )
    assert "each second" in outcomes["neso_trips"][0].stored.stamp.notes["not_searched"][0]
    for model in ("warning_model", "tctss_encoder"):
        assert "a slower series does not count" in outcomes[model][0].verdict.reason


def test_iberias_blackout_ends_where_its_voltage_did(lake, real_data):
    add(lake, "neso", real_data / "pmu/iberia_blackout_2s.csv", timezone="Europe/Madrid")
    make(lake, "neso_events")
    (excursion,) = read(lake, "neso_events").itertuples()
    assert excursion.extreme_hz == 47.476
    assert excursion.extreme_time == pd.Timestamp("2025-04-28 10:33:22Z")


@pytest.mark.parametrize(
    ("start", "hours"),
    [("2026-01-10 20:00", 5), ("2026-01-10 20:00", 60), ("2026-01-31 10:00", 30)],
)
def test_an_episode_of_many_hours_is_one_row_with_all_its_seconds(lake, tmp_path, start, hours):
    values = wander(3600 * hours + 1200)
    values[600:-600] -= 0.3
    values[-700:-697] = 49.55, 49.45, 49.55
    values[600 + 6 * 3600 - 5 :][:10] = 49.81  # briefly back in the band
    first = pd.Timestamp(start, tz="UTC")
    add(lake, "neso", write_series(tmp_path / "a.csv", first - pd.Timedelta("600s"), values))
    make(lake, "neso_events")
    (episode,) = read(lake, "neso_events").itertuples()
    assert (episode.start_time, episode.end_time) == (first, first + pd.Timedelta(hours=hours))
    assert episode.seconds_outside == np.count_nonzero(values < 49.8)
    assert (episode.extreme_hz, episode.seconds_outside_statutory) == (49.45, 1)
