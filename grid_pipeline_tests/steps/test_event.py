"""The page on one moment, and its CSV."""

import numpy as np
import pandas as pd
import pytest

from grid_pipeline import open_lake
from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.queries.event import Event
from grid_pipeline_tests.pages import words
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


def test_with_no_model_the_likenesses_are_earlier_falls_nearest_in_size(lake, tmp_path):
    for day, size_hz in enumerate([0.09, 0.16, -0.15, 0.15, 0.15], 1):
        values = fall(900, 420, size_hz, 1, day)
        add(lake, "neso", write_series(tmp_path / f"{day}.csv", f"2024-01-0{day} 10:00", values))
    similar = words(event(lake, "2024-01-04T10:07:00").page()).split("Similar past events")[1]
    assert 0 < similar.index("Tue 2 Jan") < similar.index("Mon 1 Jan")
    assert "3 Jan" not in similar and "5 Jan" not in similar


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
