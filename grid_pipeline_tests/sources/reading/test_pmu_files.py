"""The layouts that PMU loggers write."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from grid_pipeline.errors import GridError
from grid_pipeline_tests.support import read_file, wander, write_series

T0 = pd.Timestamp("2022-06-20 10:00:00")


def test_openpmu_with_whole_seconds_and_a_restart(tmp_path):
    header = "Date,Time,Frame,Mag0,Angle0,Freq0,ROCOF0,Mag4,Angle4,Freq4,ROCOF4"
    times = pd.date_range(T0, periods=200, freq="20ms")
    lines = [
        f"{t.date()},{t.time()},1,230.5,12.5,50.0{i % 9},0,1,2,49.5,0" for i, t in enumerate(times)
    ]
    path = tmp_path / "2022-06-20_10-00-00.csv"
    path.write_text("\n".join([header, *lines[:70], header, *lines[70:]]))
    with pytest.raises(GridError, match="--site"):
        read_file(path, "pmu")
    rows = read_file(path, "pmu", site="Belfast")
    assert rows.time.tolist() == times.tolist()
    assert rows.iloc[1][["site", "frequency_hz", "voltage", "angle"]].tolist() == [
        "Belfast",
        50.01,
        230.5,
        12.5,
    ]
    path.write_text(header + "\n")
    assert read_file(path, "pmu", site="Belfast").empty


def test_sel_with_a_flag_called_freq_nans_and_stray_bytes(tmp_path):
    times = pd.date_range(T0, periods=200, freq="33ms")
    lines = [f"{t:%Y/%m/%d %H:%M:%S.%f}"[:-3].encode() + b",0,60.01,x" for t in times]
    lines[5] = lines[5].replace(b"60.01", b"#NaN")
    lines[7] = lines[7].replace(b"x", b"\xb5\xff")
    lines[9] = lines[9].replace(b"60.01", b"6\xb5")
    header = b"Timestamp,STATION_1:Over_Freq,STATION_1:Freq,STATION_1:Note"
    (tmp_path / "sel.csv").write_bytes(b"\r\n".join([header, *lines]))
    rows = read_file(tmp_path / "sel.csv", "pmu")
    assert rows.time.tolist() == times.delete([5, 9]).tolist()
    assert set(zip(rows.site, rows.frequency_hz, strict=True)) == {("STATION_1", 60.01)}
    assert rows.attrs["rejected"] == ["sel.csv, line 11"]


def test_a_wide_file_gives_a_site_for_each_column(tmp_path):
    wide = pd.DataFrame({"ES_Malaga:Frequency": wander(50), "DE Kiel:Frequency": wander(50, 1)})
    wide.iloc[10:20, 0] = np.nan
    wide.insert(0, "Timestamp", pd.date_range(T0, periods=50, freq="100ms"))
    wide.to_csv(tmp_path / "wide.csv", index=False)
    sites = dict(list(read_file(tmp_path / "wide.csv", "pmu").groupby("site")))
    assert sites["DE Kiel"].frequency_hz.tolist() == wander(50, 1).tolist()
    assert sites["ES_Malaga"].frequency_hz.tolist() == wide.iloc[:, 1].dropna().tolist()


def test_fnet_text_counts_tenths_from_one_to_the_next_second(tmp_path):
    lines = [
        f" 620  62022  9000{i // 10} {i % 10 + 1}  59.9  60.00{i % 7} 120.1 1.5" for i in range(40)
    ]
    (tmp_path / "unit.txt").write_text("\n".join(lines))
    rows = read_file(tmp_path / "unit.txt", "pmu")
    assert (
        rows.time.tolist()
        == pd.date_range("2022-06-20 09:00:00.1", periods=40, freq="100ms").tolist()
    )
    assert (rows.site[1], rows.frequency_hz[1]) == ("620", 60.001)


def test_relative_seconds_count_from_the_start_in_its_zone(tmp_path):
    (tmp_path / "a.csv").write_text("Time,Bus1.F,Bus2.F\n0,60,60.1\n0.1,60,60.1\n0.2,60,60.1\n")
    rows = read_file(
        tmp_path / "a.csv", "pmu", start="2022-06-20 12:00", timezone="Europe/Paris", site="x"
    )
    assert rows.time[1] == T0 + pd.Timedelta("100ms")
    assert set(rows.site) == {"x Bus1", "x Bus2"}


def test_named_columns_are_used(tmp_path):
    path = write_series(tmp_path / "lab.csv", T0, wander(30), "100ms", ("Zeit", "Netz Frequenz"))
    rows = read_file(path, "pmu", time_column="zeit", frequency_column="Netz Frequenz")
    assert rows.frequency_hz.tolist() == wander(30).tolist()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("night", ["2024-10-26 23:50", "2024-03-31 00:50"])
def test_fingrid_nights_of_changing_clocks_with_rows_written_twice(tmp_path, night, order):
    utc = pd.date_range(night, periods=84_000, freq="100ms")
    local = utc.tz_localize("UTC").tz_convert("Europe/Helsinki").tz_localize(None)
    rows = pd.DataFrame({"Time": local, "Value": wander(len(utc))})
    twice = pd.concat([rows, rows[7000:7003]]).sort_index(kind="stable")
    twice[::order].to_csv(tmp_path / "fi.csv", index=False)
    found = read_file(tmp_path / "fi.csv", "pmu", timezone="Europe/Helsinki")
    found = found.drop_duplicates().sort_values("time")
    assert (found.time.to_numpy() == utc.to_numpy()).all()
    assert (found.frequency_hz.to_numpy() == rows.Value).all()


def test_a_time_that_the_zone_skipped_is_refused(tmp_path):
    path = write_series(tmp_path / "a.csv", "2024-03-31 03:10", wander(30), "100ms")
    with pytest.raises(GridError, match=r"line 2.*does not exist in Europe/Helsinki"):
        read_file(path, "pmu", timezone="Europe/Helsinki")


def test_an_id_that_counts_the_rows_is_not_a_site(tmp_path):
    times = pd.date_range(T0, periods=50, freq="100ms")
    pd.DataFrame({"time": times, "f": wander(50)}).to_csv(
        tmp_path / "Leeds_2022-06-20.csv", index_label="id"
    )
    assert set(read_file(tmp_path / "Leeds_2022-06-20.csv", "pmu").site) == {"Leeds"}


def test_the_files_of_a_zip_are_sites_of_their_own_unless_only_dates_tell_them_apart(tmp_path):
    with zipfile.ZipFile(tmp_path / "Leeds.zip", "w") as archive:
        for name in ("north.csv", "south/2022-06-20.csv", "2022-06-20.csv"):
            archive.write(write_series(tmp_path / "part", T0, wander(50), "100ms"), name)
    assert set(read_file(tmp_path / "Leeds.zip", "pmu").site) == {"north", "south", "Leeds"}
