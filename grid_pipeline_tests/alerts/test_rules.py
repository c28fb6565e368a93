"""From landed files to what a webhook hears."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from grid_pipeline.alerts.announce import announce
from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.simulator.files import write_pmu
from grid_pipeline_tests import machines
from grid_pipeline_tests.support import add, make, read_file, wander, write_series

EVENTS = ("neso_events", "disturbance_measures")
START = pd.Timestamp("2023-02-10 12:00")


@pytest.fixture
def feed(lake, tmp_path):
    """Lands values that begin some seconds after START, builds the tables and announces."""

    def land(values, at_s=0, site=None, tables=EVENTS, start=START):
        start += pd.Timedelta(seconds=at_s)
        path = tmp_path / f"{site}-{start:%Y%m%d%H%M%S}.csv"
        write_series(path, start, values, "100ms" if site else "1s")
        add(lake, "pmu" if site else "neso", path, site=site, timezone="UTC")
        if tables:
            make(lake, *tables)
        announce(Lake(lake.root))

    return land


def calm(seconds, rate_hz=1, seed=0):
    return 50 + np.random.default_rng(seed).normal(0, 0.001, seconds * rate_hz).round(4)


def trip(seconds, at_s, depth_hz, rate_hz=1, seed=0):
    """A fall that takes 8 s, and a recovery that takes two minutes more."""
    time = np.arange(seconds * rate_hz) / rate_hz - at_s
    return (calm(seconds, rate_hz, seed) - np.interp(time, [0, 8, 128], [0, depth_hz, 0])).round(4)


def test_the_blackout_fed_by_the_minute_is_one_alert_that_ends_with_the_truth(
    hook, feed, real_data
):
    rows = read_file(real_data / "neso/f-2019-8.zip", "neso")
    for _, minute in rows.groupby(rows.time.dt.floor("min")):
        feed(minute.frequency_hz.to_numpy(), start=minute.time.iloc[0])
    assert hook.events == ["statutory_excursion", "alert_updated", "alert_closed"]
    first, _, last = hook.posts
    assert (first["extreme_hz"], first["state"]) == (49.083, "open")
    assert "may not be over" in first["text"]
    assert "48.787 Hz at 2019-08-09 15:53:49" in last["text"]
    assert "for 142 s" in last["text"]
    assert len({post["alert_id"] for post in hook.posts}) == 1
    assert last["text"].endswith(f"/event?time={last['start_time'][:19]}.000")


def test_a_fall_that_later_passes_the_limit_stays_one_alert(hook, feed):
    values = calm(900) - np.interp(np.arange(900), [600, 605, 660, 680, 720], [0, 0.3, 0.3, 0.6, 0])
    for start, stop in ((0, 640), (640, 700), (700, 900)):
        feed(values[start:stop].round(3), start)
    assert hook.events == ["disturbance", "statutory_excursion", "alert_closed"]
    assert len({post["alert_id"] for post in hook.posts}) == 1


@pytest.mark.parametrize("seed", range(3))
def test_wherever_files_cut_a_trip_it_is_one_alert_that_ends_with_its_nadir(hook, feed, seed):
    values = trip(1000, 700, 0.4, 10, seed)
    cuts = np.sort(np.random.default_rng(seed).integers(7000, 7400, 3))
    for start, stop in pairwise([0, *cuts, len(values)]):
        feed(values[start:stop], start / 10, site="Cork")
    assert len({post["alert_id"] for post in hook.posts}) == 1
    assert [post["state"] for post in hook.posts].index("closed") == len(hook.posts) - 1
    assert hook.posts[-1]["extreme_hz"] == pytest.approx(49.6, abs=0.01)


def test_a_site_that_reports_late_and_saw_it_sooner_adds_no_alert(hook, feed):
    feed(trip(900, 700, 0.3, 10)[:7300], site="Cork")
    feed(trip(900, 699, 0.3, 10, seed=1), site="Derry")
    feed(trip(900, 700, 0.3, 10)[7300:], 730, site="Cork")
    assert hook.events == ["disturbance", "alert_closed"]
    assert hook.posts[-1]["extreme_hz"] == pytest.approx(49.7, abs=0.01)
    assert hook.posts[-1]["sites"] == ["Derry", "Cork"]


@pytest.mark.parametrize("site", [None, "Cork"])
@pytest.mark.parametrize("samples_after", [0, 1, 15])
def test_a_lone_spike_is_no_alert_even_as_a_files_last_row(hook, feed, site, samples_after):
    rate_hz = 10 if site else 1
    values, cut = calm(900, rate_hz), 700 * rate_hz + 1 + samples_after
    values[700 * rate_hz] = 49.3
    feed(values[:cut], site=site)
    feed(values[cut:], cut / rate_hz, site=site)
    assert hook.posts == []


@pytest.mark.parametrize(
    ("settings", "events"),
    [
        ([], []),
        ([("grid", "preset", "ce")], ["disturbance"]),
        ([("alerts", "rocof_hz_per_s", 0.01)], ["disturbance"]),
        ([("alerts", "size_hz", 0.1), ("alerts", "rules", ["run_failed"])], []),
    ],
)
def test_what_is_large_follows_the_preset_and_the_settings(lake, hook, feed, settings, events):
    for setting in settings:
        lake.change_setting(*setting)
    feed(trip(1200, 700, 0.15))
    assert hook.events == events


def test_many_past_events_are_one_summary_and_are_not_told_again(lake, hook, feed):
    depths = [0.3, 0.6, 0.45, 0.7, 0.8, 0.35, 0.9]
    feed(np.concatenate([trip(1200, 700, depth_hz) for depth_hz in depths]))
    feed(wander(100), 86_400)
    (post,) = hook.posts
    assert post["text"].startswith("Summary: 4 statutory excursions, 3 disturbances.")
    worst_first = [50 - depth_hz for depth_hz in sorted(depths, reverse=True)]
    assert [each["extreme_hz"] for each in post["alerts"]] == pytest.approx(worst_first, abs=0.01)


def test_what_a_lake_of_format_1_has_posted_is_not_sent_again(lake, hook, feed):
    values = np.concatenate([trip(1200, 700, 0.8), trip(1200, 700, 0.6)])
    left_band = START + pd.Timedelta(seconds=int(np.argmax(values < 49.8)))
    lake.write_json(lake.root / f"alerts/{left_band:%Y%m%dT%H%M%S}.json", "Frequency reached")
    feed(values)
    assert [(post["event"], round(post["extreme_hz"], 1)) for post in hook.posts] == [
        ("statutory_excursion", 49.4)
    ]


def test_a_stale_table_is_not_read_and_an_event_that_is_corrected_away_closes(lake, hook, feed):
    feed(trip(730, 700, 0.3))
    lake.change_setting("trips", "min_size_hz", 0.06)
    lake.change_setting("alerts", "size_hz", 0.01)
    feed(calm(730), tables=())
    assert hook.events == ["disturbance"]
    feed(calm(10), 730)
    assert hook.events == ["disturbance", "alert_closed"]
    assert "no longer show" in hook.posts[-1]["text"]


def record(lake, folder, values, start):
    add(lake, "pmu", *write_pmu(folder, values, start=str(start.to_datetime64())))
    make(lake, "pmu_mode_estimates", *EVENTS)
    announce(Lake(lake.root))


def test_an_oscillation_across_a_months_end_opens_and_closes_once(lake, hook, tmp_path):
    hz, size_hz = 1.3, 0.02
    drive = machines.tone(hz, size_hz / np.abs(machines.response(hz, 2)).max(), 600, 1500)
    sites = machines.record(2100, drive=drive, site=2)
    start = pd.Timestamp("2023-01-31 23:43")
    for first, stop in ((0, 900), (900, 1300), (1300, 2100)):
        values = {
            name: each["frequency_hz"][10 * first : 10 * stop] for name, each in sites.items()
        }
        record(lake, tmp_path / str(first), values, start + pd.Timedelta(seconds=first))
    assert hook.events == ["oscillation", "alert_closed"]
    last = hook.posts[-1]
    assert (last["frequency_hz"], last["amplitude_hz"]) == pytest.approx((hz, size_hz), rel=0.15)
    assert pd.Timestamp(last["start_time"]).minute in (52, 53)


def test_each_poorly_damped_mode_is_one_alert_however_many_windows_show_it(lake, hook, tmp_path):
    values = {name: each["frequency_hz"] for name, each in machines.record(7200).items()}
    lake.change_setting("alerts", "damping_ratio", 0.035)
    record(lake, tmp_path, values, START)
    low = [hz for hz, damping, _ in machines.modes() if damping < 0.03]
    assert set(hook.events) == {"low_damping"}
    assert sorted(post["frequency_hz"] for post in hook.posts) == pytest.approx(low, abs=0.02)


def test_a_fed_site_goes_silent_by_the_clock_and_comes_back(lake, hook, feed, wait):
    read = {"site": "Cork", "tables": ["landed_files"]}
    for minute in range(4):
        feed(calm(60, 10), 60 * minute, **read)
        wait(60)
    wait(400)
    feed(calm(60, 10), -86_400, **read)
    assert hook.posts == []
    wait(200)
    for _ in range(2):
        announce(Lake(lake.root), [])
    assert [(post["event"], post["site"]) for post in hook.posts] == [("site_silent", "Cork")]
    feed(calm(60, 10), 900, **read)
    assert hook.posts[-1]["text"].startswith("Closed: Cork is no longer silent.")


@pytest.mark.parametrize(("apart_s", "pause_s"), [(60, 0), (86_400, 30)])
def test_an_import_of_old_recordings_is_no_silent_site(lake, hook, feed, wait, apart_s, pause_s):
    for number in range(4):
        feed(calm(60, 10), apart_s * number, site="Cork", tables=["landed_files"])
        wait(pause_s)
    wait(30 * 86_400)
    announce(Lake(lake.root))
    assert hook.posts == []
