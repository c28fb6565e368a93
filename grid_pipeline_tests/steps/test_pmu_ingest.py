import numpy as np
import pandas as pd
import pytest

from grid_pipeline_tests.support import add, make, read, wander, write_series, written


def test_a_new_sites_file_rebuilds_no_other_site(lake, tmp_path):
    add(lake, "pmu", write_series(tmp_path / "north.csv", "2023-01-10", wander(600), "100ms"))
    make(lake, "pmu_clean")
    before = written(lake)
    add(lake, "pmu", write_series(tmp_path / "south.csv", "2023-01-10", wander(600, 1), "100ms"))
    make(lake, "pmu_clean")
    assert before.items() < written(lake).items()


@pytest.mark.parametrize("start", ["2023-01-10 23:59", "2023-01-31 23:59"])
def test_the_filter_does_not_notice_the_end_of_a_day_or_a_month(lake, tmp_path, start):
    values = 60 + 0.1 * np.sin(np.arange(6000) / 50 * 2 * np.pi * 0.7 + 1)
    add(lake, "pmu", write_series(tmp_path / "site.csv", start, values, "20ms"))
    make(lake, "pmu_clean")
    clean = read(lake, "pmu_clean")
    assert (clean.time.diff().dropna() == pd.Timedelta("100ms")).all()
    np.testing.assert_allclose(clean.frequency_hz[10:1190], values[::5][10:1190], atol=3e-4)


def test_site_names_stay_text_and_stay_apart(lake, tmp_path):
    names = ["../up", "a/b", "a_b", 'it\'s "x"', "<b>", "=1+1", "007", "Åland", "NA"]
    times = pd.date_range("2023-01-10", periods=30, freq="100ms")
    rows = pd.concat(pd.DataFrame({"site": n, "time": times, "f": wander(30)}) for n in names)
    rows.sort_values("time").to_csv(tmp_path / "all.csv", index=False)
    add(lake, "pmu", tmp_path / "all.csv")
    make(lake, "pmu_clean")
    assert read(lake, "pmu_clean").groupby("site").size().to_dict() == dict.fromkeys(names, 30)
    assert len(list(lake.tables.glob("pmu_clean/month=2023-01/*.parquet"))) == len(names)


def test_overlapping_files_with_other_stamps_are_not_interleaved(lake, tmp_path):
    add(
        lake,
        "pmu",
        write_series(tmp_path / "1.csv", "2023-01-10", wander(200) + 1, "100ms"),
        site="A",
    )
    add(
        lake,
        "pmu",
        write_series(tmp_path / "2.csv", "2023-01-10 00:00:05.01", wander(50), "100ms"),
        site="A",
    )
    notes = make(lake, "pmu_raw")["pmu_raw"][0].stored.stamp.notes
    is_later_file = read(lake, "pmu_raw").frequency_hz < 50.5
    assert (is_later_file.sum(), is_later_file.diff().sum(), notes["conflicting_rows"]) == (
        50,
        2,
        49,
    )


def test_the_real_export_keeps_its_gaps_and_its_dip(lake, real_data):
    add(lake, "pmu", real_data / "pmu/oklahoma.csv", site="ok")
    make(lake, "pmu_clean")
    raw, clean = read(lake, "pmu_raw"), read(lake, "pmu_clean")
    assert len(raw) == 11_173
    assert raw.voltage[0] == 200274.9
    lowest = clean.time[clean.frequency_hz.idxmin()]
    assert abs(lowest - pd.Timestamp("2010-10-30 05:27:53.8Z")) <= pd.Timedelta("200ms")
    longest = (
        (clean.quality == "missing").groupby((clean.quality != "missing").cumsum()).sum().max()
    )
    assert longest == pytest.approx(162, abs=2)


def test_labels_in_any_spelling_merge_and_the_last_word_wins(lake, tmp_path):
    (tmp_path / "1.csv").write_text(
        "site,time,label\nA,2023-01-10 10:00,Rise/Fall\nB,2023-01-10 11:00,normal\n"
    )
    (tmp_path / "2.csv").write_text("site,time,label\nB,2023-01-10T12:00+01:00, IMPULSE\n")
    add(lake, "labels", tmp_path / "1.csv", tmp_path / "2.csv")
    notes = make(lake, "pmu_labels")["pmu_labels"][0].stored.stamp.notes
    assert read(lake, "pmu_labels").label.tolist() == ["rise_fall", "impulse"]
    assert notes["conflicting_labels"] == 1
