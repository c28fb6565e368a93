"""What the timeline is sent, against the recording's own rows."""

import shutil
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.explorer.watching import SETTLED_NS
from grid_pipeline_tests.explorer.recording import FALL_S, GAP_S, NORTH, ODD, START, at, frames
from grid_pipeline_tests.support import add, make, read, wander, write_series

ROWS = frames(NORTH).set_index("time")
YEAR_S = 365 * 86_400


def view(client, start_s, end_s, site=NORTH, channel=("recorded_hz", "voltage", "frequency_hz")):
    query = {"start": at(start_s), "end": at(end_s), "site": site, "channel": channel}
    return client.get("/api/timeline", params=query).raise_for_status().json()


def points(line):
    """A line's values by time, and how far from its true time one may be drawn."""
    if "x" in line:
        return pd.Series(line["y"], pd.to_datetime(line["x"]), float).dropna(), pd.Timedelta(0)
    step = pd.Timedelta(milliseconds=line["dx"])
    times = pd.date_range(line["x0"], periods=len(line["y"]), freq=step)
    return pd.Series(line["y"], times, float).dropna(), 2 * step


@given(st.integers(0, 700), st.floats(0, 7.5), st.floats(0, 1))
def test_at_any_zoom_the_extremes_are_drawn_where_they_are(reader, held_s, decades, share):
    length_s = round(10**decades)
    start_s = held_s - round(share * length_s)
    lines = view(reader, start_s, start_s + length_s)["series"][NORTH]["lines"]
    inside = ROWS[(ROWS.index >= at(start_s)) & (ROWS.index < at(start_s + length_s))]
    for channel, column in (("recorded_hz", "frequency"), ("voltage", "voltage")):
        drawn, slack = points(lines[channel])
        assert len(lines[channel]["y"]) <= 2010 and drawn.isin(ROWS[column]).all()
        assert slack <= pd.Timedelta(seconds=max(0.1, length_s / 500))
        for sign in (1, -1) if len(inside) else ():
            when = (sign * inside[column]).idxmax()
            near = drawn[abs(drawn.index - when) <= slack]
            assert (sign * near).max() >= sign * inside[column][when]


def test_a_close_view_has_every_frame_and_no_line_across_a_gap(reader):
    line = view(reader, GAP_S[0] - 2, GAP_S[1] + 2)["series"][NORTH]["lines"]["voltage"]
    expected = ROWS.voltage[(ROWS.index >= at(GAP_S[0] - 2)) & (ROWS.index < at(GAP_S[1] + 2.1))]
    assert points(line)[0].to_dict() == expected.to_dict()
    assert line["y"].index(None) == 100


@pytest.mark.parametrize("length_s", [60, 3000, 86_400, YEAR_S])
def test_a_short_gap_is_marked_at_any_zoom(reader, length_s):
    series = view(reader, 336 - length_s / 2, 336 + length_s / 2, [NORTH, ODD])["series"]
    gaps = pd.DataFrame(series[NORTH]["gaps"])
    assert gaps.start.min() <= at(GAP_S[0] + 0.5) and gaps.end.max() >= at(GAP_S[1] - 0.5)
    assert gaps.is_whole.any() == (length_s <= 3000)
    assert gaps.missing_s.sum() == pytest.approx(GAP_S[1] - GAP_S[0], abs=1)
    assert series[ODD]["gaps"] == [] and "voltage" not in series[ODD]["lines"]


def test_a_year_of_the_slow_series_keeps_its_extremes_and_shows_its_empty_months(reader, built):
    found = view(reader, -340 * 86_400, 25 * 86_400, "neso")["series"]["neso"]
    drawn, clean = points(found["lines"]["frequency_hz"])[0], read(built, "neso_clean").frequency_hz
    assert (drawn.min(), drawn.max()) == (clean.min(), clean.max())
    days = [round(gap["missing_s"] / 86_400) for gap in found["gaps"] if gap["is_whole"]]
    assert days == pytest.approx([249, 97], abs=1)


def test_days_without_an_overview_are_drawn_from_their_samples(client, reader, lake):
    shutil.rmtree(lake.tables / "pmu_overview" / "month=2025-02")
    for length_s in (86_400, YEAR_S):
        assert view(client, -length_s, length_s) == view(reader, -length_s, length_s)


def test_new_data_appears_without_a_restart(client, lake, tmp_path):
    view(client, -YEAR_S, YEAR_S)
    hz = 50.4 + 0.001 * np.sin(np.arange(600))
    later = START + pd.Timedelta(hours=2)
    write_series(tmp_path / "more.csv", later, hz, "100ms", ("time", "f"))
    add(lake, "pmu", tmp_path / "more.csv", site=ODD)
    make(lake, "pmu_overview")
    line = view(client, -YEAR_S, YEAR_S, ODD)["series"][ODD]["lines"]["recorded_hz"]
    assert points(line)[0].max() == pytest.approx(hz.max())


def test_an_event_page_follows_the_lake_though_the_explorer_keeps_it_open(client, lake, tmp_path):
    def is_out_of_date():
        time.sleep(2 * SETTLED_NS / 1e9)
        return "Out of date" in client.get("/event", params={"time": at(FALL_S)}).text

    assert not is_out_of_date()
    more = write_series(tmp_path / "more.csv", "2025-01-31 12:00", wander(60))
    for change in (
        lambda: lake.change_setting("band", "low_hz", 49.9),
        lambda: add(lake, "neso", more),
    ):
        change()
        assert is_out_of_date()
        make(lake, "disturbance_sites")
        assert not is_out_of_date()


def test_of_marks_that_would_cover_each_other_the_largest_is_kept(reader):
    close, far = view(reader, 0, 720), view(reader, -86_400 * 9, 86_400 * 8)
    assert len(close["events"]) == close["count"] == far["count"] == 3
    assert [event["text"].split(",")[0] for event in far["events"]] == ["Sudden fall"]
