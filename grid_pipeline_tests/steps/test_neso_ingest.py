import numpy as np
import pandas as pd
import pytest

from grid_pipeline.errors import GridError
from grid_pipeline_tests.support import add, make, read, wander, write_series, written


def utc(text):
    return pd.Timestamp(text, tz="UTC")


def test_the_real_week_gives_its_known_answers(lake, real_data):
    lake.change_setting("excursions", "join_within_s", 0)
    add(lake, "neso", real_data / "neso/fnew-2026-6.zip")
    outcomes = make(lake, "neso_windows", "neso_events")
    clean, windows, events = (read(lake, f"neso_{name}") for name in ("clean", "windows", "events"))
    assert (len(clean), set(clean.quality)) == (604_800, {"measured"})
    assert outcomes["neso_clean"][0].stored.coverage == pytest.approx(7 / 30)
    assert (len(windows), windows.is_disturbance.sum()) == (10_080, 101)
    assert len(events) == 62
    assert events.groupby("direction").seconds_outside.sum().to_dict() == {"high": 175, "low": 4311}
    lowest = events.loc[events.extreme_hz.idxmin()]
    assert (lowest.extreme_hz, lowest.extreme_time) == (49.657, utc("2026-06-23 19:00:17"))
    assert events.extreme_hz.max() == 50.234


def test_the_2019_blackout_gives_its_known_answers(lake, real_data):
    add(lake, "neso", real_data / "neso/f-2019-8.zip")
    make(lake, "neso_events")
    low, high = read(lake, "neso_events").itertuples()
    assert (low.extreme_hz, low.extreme_time) == (48.787, utc("2019-08-09 15:53:49"))
    assert (low.seconds_outside, low.seconds_outside_statutory) == (226, 142)
    assert (low.max_rocof_hz_per_s, high.seconds_outside) == (0.151, 27)


def test_every_eras_spelling_is_read_on_its_own_clock(lake, real_data):
    add(lake, "neso", *(real_data / "neso/spellings").iterdir())
    make(lake, "neso_clean")
    clean = read(lake, "neso_clean")
    measured = clean[clean.quality == "measured"].set_index("time").frequency_hz
    expected = {
        "2014-01-01 00:00:04": 50,
        "2014-10-01 00:00:00": 50.008,
        "2014-10-26 00:00:00": 50.029,
        "2014-10-26 01:00:00": 49.94,
        "2015-03-29 00:59:59": 50.06,
        "2015-03-29 01:00:00": 50.053,
        "2019-12-01 00:00:00": 50.118,
        "2020-01-01 00:00:00": 50.115,
        "2023-10-01 00:00:00": 50.101,
        "2026-08-01 00:00:00": 49.931,
        "2026-10-01 00:00:00": 50.048,
    }
    assert {time: measured[utc(time)] for time in expected} == expected
    assert len(measured) == 41


def test_the_2025_hour_is_taken_off_and_the_earlier_month_keeps_its_own_rows(lake, tmp_path):
    march = write_series(tmp_path / "fnew-2025-3.csv", "2025-03-31 22:00", wander(7200))
    april = write_series(tmp_path / "fnew-2025-4.csv", "2025-04-01", wander(9000, 1))
    add(lake, "neso", march, april)
    outcomes = make(lake, "neso_clean")
    assert read(lake, "neso_clean").frequency_hz.tolist() == [
        *wander(7200),
        *wander(9000, 1)[3600:],
    ]
    differing = np.sum(wander(7200)[3600:] != wander(9000, 1)[:3600])
    assert outcomes["neso_raw"][0].stored.stamp.notes["conflicting_rows"] == differing
    lake.change_setting("neso_clock", "hour_ahead_months", [])
    make(lake, "neso_clean")
    assert len(read(lake, "neso_clean")) == 16_200


def test_a_stuck_run_across_a_months_end_is_never_an_excursion(lake, tmp_path):
    values = wander(600)
    values[260:340] = 49.7
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-31 23:55", values))
    make(lake, "neso_events", "neso_windows")
    assert (read(lake, "neso_clean").quality == "stuck").sum() == 80
    assert read(lake, "neso_events").empty
    windows = read(lake, "neso_windows")
    assert (windows.is_disturbance.sum(), (~windows.is_complete).sum()) == (0, 2)


@pytest.mark.parametrize("order", [1, -1])
def test_an_excursion_across_a_months_end_is_one_event_whichever_file_came_first(
    lake, tmp_path, order
):
    values = wander(1200)
    values[590:630] -= 0.35
    paths = [
        write_series(tmp_path / "january.csv", "2023-01-31 23:50", values[:600]),
        write_series(tmp_path / "february.csv", "2023-02-01", values[600:]),
    ]
    for path in paths[::order]:
        add(lake, "neso", path)
        make(lake, "neso_events")
    (event,) = read(lake, "neso_events").itertuples()
    assert (event.start_time, event.end_time) == (
        utc("2023-01-31 23:59:50"),
        utc("2023-02-01 00:00:30"),
    )
    assert (event.seconds_outside, event.month) == (40, "2023-01")


def test_duplicates_and_disorder_are_mended_and_counted(lake, tmp_path):
    path = write_series(tmp_path / "a.csv", "2023-01-10", wander(100))
    lines = path.read_text().splitlines()
    lines[20], lines[21] = lines[21], lines[20]
    path.write_text("\n".join([*lines, lines[5], "2023-01-10 00:00:07,49.1"]))
    add(lake, "neso", path)
    notes = make(lake, "neso_clean")["neso_raw"][0].stored.stamp.notes
    assert read(lake, "neso_clean").frequency_hz.tolist() == wander(100).tolist()
    assert (notes["duplicate_rows"], notes["conflicting_rows"]) == (1, 1)


def test_a_change_to_one_months_rows_builds_nothing_from_the_others(lake, tmp_path):
    values = wander(40_000)
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-31 23:00", values))
    make(lake, "neso_windows")
    before = written(lake)
    values[-5] += 0.01
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-31 23:00", values))
    make(lake, "neso_windows")
    changed = {name for name, _ in written(lake).items() - before.items()}
    assert changed == {name for name in before if "2023-02" in name or "_raw" in name}


def test_a_file_spoiled_by_hand_fails_its_month_and_leaves_the_tables(lake, tmp_path):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-10", wander(100)))
    make(lake, "neso_clean")
    before = written(lake)
    (lake.landing / "neso/a.csv").write_text("nonsense")
    with pytest.raises(GridError, match=r"a\.csv, line 1"):
        make(lake, "neso_clean")
    assert written(lake) == before
