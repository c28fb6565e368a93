"""The page on one moment, and its CSV."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from grid_pipeline import open_lake
from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.queries.event import Event
from grid_pipeline_tests.pages import chart, number_in, table_after, words
from grid_pipeline_tests.support import add, cli, make, wander, write_series

PMU = ("time", "frequency")


def event(lake, time, site=None):
    make(lake, "disturbance_sites")
    return Event(Lake(lake.root), np.datetime64(time, "us"), site)


def fall(length, at, size_hz, rate_hz, seed=0):
    after_s = np.maximum(np.arange(length) - at, 0) / rate_hz
    ambient = np.random.default_rng(seed).normal(0, 2e-4, length).cumsum()
    return (50 + ambient - size_hz * (1 - np.exp(-after_s / 3))).round(5)


def test_the_command_writes_the_blackouts_page_from_a_file_that_was_only_added(lake, real_data):
    path = real_data / "neso/f-2019-8.zip"
    add(lake, "neso", path)
    result = cli(lake.root, "event", "2019-08-09T16:53:49+01:00")
    assert result.returncode == 0, result.stderr
    page, csv = (next((lake.reports / "events").glob(f"*.{kind}")) for kind in ("html", "csv"))
    assert str(page) in result.stdout and str(csv) in result.stdout
    text = words(page.read_text("utf-8"))
    for expected in (
        "Sudden fall, 9 August 2019",
        "to 48.787 Hz",
        "−0.151 Hz/s",
        "BST",
        "Energy SO",
    ):
        assert expected in text
    given = pd.read_csv(path, parse_dates=["dtm"]).set_index("dtm").f
    exported = pd.read_csv(csv, parse_dates=["time"])
    assert exported.frequency_hz.tolist() == given[exported.time].tolist()
    assert exported.frequency_hz.min() == 48.787
    (drawn,) = chart("Hz", page.read_text("utf-8")).lines.values()
    onset = pd.Timestamp(f"2019-08-09 {re.search('Seconds from (.*?) UTC', text)[1]}Z")
    times = onset + pd.to_timedelta(np.round(drawn.index), "s")
    assert len(drawn) > 300 and drawn.tolist() == pytest.approx(given[times].tolist(), abs=0.003)


def test_the_csv_has_every_frame_and_channel_of_both_buses(lake, real_data):
    path = real_data / "pmu/gmlc_events.csv"
    add(lake, "pmu", path, start="2024-03-01T12:00:00")
    found = event(lake, "2024-03-01T12:00:20", "bus2")
    assert list(found.traces) == ["Bus2", "Bus1"]
    page, csv = found.write()
    exported, given = pd.read_csv(csv).query("site == 'Bus2'"), pd.read_csv(path)
    assert len(exported) > 30 * 110
    for ours, theirs in ("frequency_hz", "Bus2.F"), ("voltage", "Bus2.V"):
        assert exported[ours].tolist() == given[theirs][: len(exported)].tolist()
    assert "National Energy" not in page.read_text("utf-8")
    assert open_lake(lake.root).event("2024-03-01 12:00:20 UTC").onset == found.onset
    # The recording's fall begins 43 s after this ringdown, inside the window of B.
    assert "so B may not be this one’s alone" in page.read_text("utf-8")
    assert "Another disturbance" not in event(lake, "2024-03-01T12:01:10").page()


def test_the_iberian_blackouts_page_says_that_supply_was_lost(lake, real_data):
    path = real_data / "pmu/iberia_blackout_2s.csv"
    add(lake, "neso", path, timezone="Europe/Madrid")
    text = words(event(lake, "2025-04-28T10:33:20").page())
    assert re.search("Supply was lost.*? from 10:33:2[34]", text)
    assert "A sample every 2 s" in text and "Spectrogram" not in text


def test_a_moment_with_no_event_is_measured_from_the_time_given(lake, tmp_path):
    values = wander(600)
    add(lake, "neso", write_series(tmp_path / "a.csv", "2024-01-10", values))
    text = words(event(lake, "2024-01-10T00:05:00").page())
    assert "No disturbance begins here" in text
    assert f"A, before {values[284:300].mean():.3f} Hz" in text
    assert f"B, afterwards {values[320:353].mean():.3f} Hz" in text


def test_an_event_at_a_months_end_is_whole_and_a_sites_name_stays_text(lake, tmp_path):
    name = "=1+1<script>"
    for seed, site in enumerate([name, "South"]):
        values = fall(3000, 1150, 0.2, 10, seed)
        path = write_series(tmp_path / f"{seed}.csv", "2024-01-31 23:58", values, "100ms", PMU)
        add(lake, "pmu", path, site=site)
    found = event(lake, "2024-02-01T00:00:10")
    assert abs(found.onset - np.datetime64("2024-01-31T23:59:55")) < np.timedelta64(1, "s")
    page, csv = found.write()
    assert "<script>" not in page.read_text("utf-8") and name in words(page.read_text("utf-8"))
    exported = pd.read_csv(csv, parse_dates=["time"])
    assert set(exported.site) == {f"'{name}", "South"}
    assert set(exported.groupby("site").time.diff().dropna()) == {pd.Timedelta("100ms")}
    assert set(exported.time.dt.month) == {1, 2}


def test_with_no_model_the_precedents_are_earlier_falls_nearest_in_size(lake, tmp_path):
    for day, size_hz in enumerate([0.09, 0.16, -0.15, 0.15, 0.15], 1):
        values = fall(900, 420, size_hz, 1, day)
        add(lake, "neso", write_series(tmp_path / f"{day}.csv", f"2024-01-0{day} 10:00", values))
    similar = words(event(lake, "2024-01-04T10:07:00").page()).split("Similar past events")[1]
    assert 0 < similar.index("Tue 2 Jan") < similar.index("Mon 1 Jan")
    assert "3 Jan" not in similar and "5 Jan" not in similar


def test_a_growing_oscillations_page_shows_each_sites_size_and_phase(lake, tmp_path):
    seconds = np.arange(15_000) / 10
    envelope_mhz = 2 * 10 ** ((seconds - 300) / 900) * ((seconds > 300) & (seconds < 1200))
    shape = {"North": (1, 0), "South": (0.5, 120)}
    for seed, (site, (share, phase_deg)) in enumerate(shape.items()):
        wave = np.cos(2 * np.pi * 0.7 * seconds + np.radians(phase_deg))
        values = (fall(15_000, 0, 0, 10, seed) + share * envelope_mhz / 1000 * wave).round(5)
        add(
            lake,
            "pmu",
            write_series(tmp_path / f"{site}.csv", "2024-01-10 12:00", values, "100ms", PMU),
        )
    page = event(lake, "2024-01-10T12:12:00").page()
    assert "Growing oscillation at 0.70 Hz" in page
    lines, sites = chart("Amplitude at 0.70 Hz", page).named, table_after("The source is", page)
    for site, (share, phase_deg) in shape.items():
        at_s = np.array([200, 450, 750, 1100, 1300])
        drawn = np.interp(12 * 3600 + at_s, lines[site].index, lines[site])
        assert drawn == pytest.approx(share * envelope_mhz[10 * at_s], abs=0.5)
        assert number_in(sites.Phase[site]) == pytest.approx(phase_deg, abs=5)
        arrow = re.search(rf'<title>{site}</title>\s*<path d="M0 0L(\S+) ([^"]+)', page)
        tip = complex(float(arrow[1]), -float(arrow[2])) / 100
        assert tip == pytest.approx(share * np.exp(1j * np.radians(phase_deg)), abs=0.05)


def test_what_is_published_is_shown_while_the_landed_files_wait_to_be_read_again(lake, tmp_path):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2024-01-10", fall(900, 420, 0.15, 1)))
    assert "Out of date" not in event(lake, "2024-01-10T00:07:00").page()
    shutil.rmtree(lake.cache)
    text = words(Event(Lake(lake.root), np.datetime64("2024-01-10T00:07:00", "us")).page())
    assert "Sudden fall, 10 January 2024" in text and "Out of date" in text


@pytest.mark.parametrize(
    ("time", "site", "cause"),
    [
        ("yesterday", None, "is not a time"),
        ("2021-01-01", None, "no usable samples at 2021-01-01"),
        ("2024-01-10T09:00", None, "no usable samples at"),
        ("2024-01-10T00:01", "Derry", "These have: Cork"),
    ],
)
def test_a_moment_that_cannot_be_shown_says_why(lake, tmp_path, time, site, cause):
    add(lake, "pmu", write_series(tmp_path / "Cork.csv", "2024-01-10", wander(900), "100ms", PMU))
    make(lake, "disturbance_sites")
    with pytest.raises(GridError, match=cause):
        open_lake(lake.root).event(time, site)
