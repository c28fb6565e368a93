"""Files as people save them give the rows of the clean file."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.sources.reading import text
from grid_pipeline_tests.support import read_file, wander

RATES = {"neso": "1s", "pmu": "100ms", "labels": "97s"}


def frame(source, length=400):
    times = pd.date_range("2023-07-25 23:59:40", periods=length, freq=RATES[source], unit="us")
    if source == "labels":
        return pd.DataFrame({"site": "A", "time": times, "label": "rise_fall"})
    if source == "neso":
        return pd.DataFrame({"dtm": times, "f": wander(length)})
    return pd.DataFrame({"pmu_id": "A", "timestamp": times, "frequency": wander(length)})


def time_name(rows):
    return rows.select_dtypes("datetime").columns[0]


def csv(rows, **options):
    return rows.to_csv(**{"index": False} | options).encode()


def spelled(spelling):
    return lambda rows: csv(rows, date_format=spelling)


def retimed(change):
    return lambda rows: csv(rows.assign(**{time_name(rows): change(rows[time_name(rows)])}))


def zipped(rows, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("__MACOSX/._data.csv", b"\0\5")
        archive.writestr("folder/data.csv", csv(rows))
    return path.read_bytes()


def split_date(rows):
    times = rows[time_name(rows)]
    rest = rows.drop(columns=time_name(rows))
    return csv(rest.assign(Date=times.dt.date, Time=times.dt.time))


SAVES = {
    "semicolons and decimal commas": lambda rows: csv(rows, sep=";", decimal=","),
    "quoted decimal commas": lambda rows: csv(rows, decimal=",", quoting=1),
    "tabs": lambda rows: csv(rows, sep="\t"),
    "spaces after commas": lambda rows: csv(rows).replace(b",", b", "),
    "BOM and CRLF": lambda rows: b"\xef\xbb\xbf" + csv(rows, lineterminator="\r\n"),
    "old Mac line ends": lambda rows: csv(rows, lineterminator="\r"),
    "no last line end": lambda rows: csv(rows).rstrip(),
    "shouting header": lambda rows: csv(rows.rename(columns=lambda name: f" {name.upper()} ")),
    "title": lambda rows: b"Frequency, over time\nsep=,\n\n" + csv(rows),
    "empty rows": lambda rows: csv(rows).replace(
        b"\n", b"\n\n" + b"," * (rows.shape[1] - 1) + b"\n", 9
    ),
    "rows of spaces": lambda rows: csv(rows).replace(b"\n", b"\n  \n"),
    "trailing separators": lambda rows: csv(rows).replace(b"\n", b",\n").replace(b",\n", b"\n", 1),
    "header again": lambda rows: csv(rows[:200]) + csv(rows[200:]),
    "index column": lambda rows: csv(rows, index=True),
    "newest first": lambda rows: csv(rows[::-1]),
    "shuffled": lambda rows: csv(rows.sample(frac=1, random_state=0)),
    "columns swapped": lambda rows: csv(rows.iloc[:, ::-1]),
    "day first": spelled("%d/%m/%Y %H:%M:%S.%f"),
    "month first": spelled("%m/%d/%Y %I:%M:%S.%f %p"),
    "dots": spelled("%d.%m.%Y %H:%M:%S,%f"),
    "short year": spelled("%d/%m/%y %H:%M:%S.%f"),
    "month name": spelled("%d-%b-%Y %H:%M:%S.%f"),
    "slashes": spelled("%Y/%m/%d %H:%M:%S.%f"),
    "ISO with Z": spelled("%Y-%m-%dT%H:%M:%S.%fZ"),
    "seven decimals": spelled("%Y-%m-%d %H:%M:%S.%f0"),
    "UTC suffix": spelled("%Y-%m-%d %H:%M:%S.%f UTC"),
    "offsets": retimed(lambda times: times.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")),
    "epoch seconds": retimed(lambda times: times.astype("int64") / 1e6),
    "epoch milliseconds": retimed(lambda times: times.astype("int64") // 1000),
    "date and time apart": split_date,
    "gzip": lambda rows: gzip.compress(csv(rows)),
    "Parquet": lambda rows: rows.to_parquet(),
    "float32 Parquet": lambda rows: rows.astype(
        dict.fromkeys(rows.select_dtypes("float"), "float32")
    ).to_parquet(),
}


def assert_reads_as(path, source, rows, **options):
    found = read_file(path, source, **options).sort_values("time")
    assert found.time.tolist() == rows[time_name(rows)].tolist()
    assert set(found.site) == {"" if source == "neso" else "A"}
    if source == "labels":
        assert set(found.label) == {"rise_fall"}
    else:
        assert found.frequency_hz.tolist() == rows.iloc[:, -1].tolist()
    assert found.attrs["rejected"] == []


@pytest.mark.parametrize("source", RATES)
@pytest.mark.parametrize("save", SAVES)
def test_a_saved_file_reads_as_the_clean_one(tmp_path, source, save):
    rows, path = frame(source), tmp_path / "data.csv"
    path.write_bytes(SAVES[save](rows))
    assert_reads_as(path, source, rows)


@pytest.mark.parametrize("source", RATES)
def test_a_zip_reads_as_the_file_in_it(tmp_path, source):
    zipped(frame(source), tmp_path / "data.zip")
    assert_reads_as(tmp_path / "data.zip", source, frame(source))


@given(
    block=st.integers(300, 5000), end=st.sampled_from(["\n", "\r\n", "\r"]), bad=st.integers(0, 399)
)
def test_rows_and_line_numbers_do_not_depend_on_where_blocks_end(tmp_path_factory, block, end, bad):
    rows, path = frame("neso"), tmp_path_factory.getbasetemp() / "blocks.csv"
    lines = csv(rows).decode().splitlines()
    lines[bad + 1] = "not,a,row"
    path.write_bytes(end.join(lines).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block)
        found = read_file(path, "neso")
    assert found.frequency_hz.tolist() == rows.f.drop(bad).tolist()
    assert found.attrs["rejected"] == [f"blocks.csv, line {bad + 2}"]


@pytest.mark.parametrize(
    ("name", "start", "options"),
    [
        ("fnew-2023-10.csv", "2023-10-02 12:00", {}),
        ("export.csv", "2023-10-02 23:59", {}),
        ("export.csv", "2023-10-02 12:00", {"time_format": "%d/%m/%Y %H:%M:%S"}),
    ],
)
@pytest.mark.parametrize("swap", [False, True])
def test_day_and_month_are_told_apart_by_name_by_the_next_day_or_by_option(
    tmp_path, name, start, options, swap
):
    rows = frame("neso").assign(dtm=pd.date_range(start, periods=400, freq="1s"))
    spelling = "%m/%d/%Y %H:%M:%S" if swap else "%d/%m/%Y %H:%M:%S"
    (tmp_path / name).write_bytes(csv(rows, date_format=spelling))
    assert_reads_as(tmp_path / name, "neso", rows, **dict.fromkeys(options, spelling))


def test_a_deviation_in_millihertz_is_read_when_declared(tmp_path):
    rows = frame("pmu")
    (tmp_path / "a.csv").write_bytes(
        csv(rows.assign(frequency=np.round((rows.frequency - 50) * 1000)))
    )
    assert_reads_as(tmp_path / "a.csv", "pmu", rows, unit="mhz-deviation", nominal=50)


@pytest.mark.parametrize(
    ("source", "rate", "spoil"),
    [
        ("pmu", 10, lambda times: times.dt.floor("s")),
        ("pmu", 10, lambda times: times.dt.floor("s") + (times - times.dt.floor("s")) / 4),
        ("neso", 1, lambda times: times.dt.floor("min")),
    ],
)
def test_cut_or_bunched_times_are_placed_by_order_when_the_rate_is_given(
    tmp_path, source, rate, spoil
):
    rows = frame(source, 620)[20:]
    (tmp_path / "a.csv").write_bytes(retimed(spoil)(rows))
    assert_reads_as(tmp_path / "a.csv", source, rows, rate=rate)


@pytest.mark.parametrize("wild", ["1970-01-01", "2062-07-26", "9999-12-31", "0001-01-01"])
def test_one_wild_time_is_rejected_with_its_line(tmp_path, wild):
    lines = csv(frame("neso")).decode().splitlines()
    lines[100] = f"{wild} 00:00:00,50.0"
    (tmp_path / "a.csv").write_text("\n".join(lines))
    found = read_file(tmp_path / "a.csv", "neso")
    assert (len(found), found.attrs["rejected"]) == (399, ["a.csv, line 101"])


@pytest.mark.parametrize(("last", "is_kept"), [("4", 0), ("49.", 0), ("49.9", 0), ("49.995", 1)])
def test_a_last_row_cut_off_as_it_was_written_is_rejected(tmp_path, last, is_kept):
    rows = frame("neso", 50).assign(f=49.99 + np.arange(50) % 3 / 1000)
    (tmp_path / "a.csv").write_bytes(csv(rows) + f"2023-07-26 00:00:30,{last}".encode())
    found = read_file(tmp_path / "a.csv", "neso")
    assert len(found) == 50 + is_kept
    assert found.attrs["rejected"] == ([] if is_kept else ["a.csv, line 52"])


@pytest.mark.parametrize(("source", "step"), [("neso", 1), ("neso", 2), ("neso", 15), ("pmu", 0.1)])
def test_steady_rates_are_read_through_jitter_and_far_from_nominal(tmp_path, source, step):
    seconds = step * (np.arange(400) + np.random.default_rng(0).uniform(-0.2, 0.2, 400))
    times = pd.Timestamp("2023-07-25") + pd.to_timedelta(seconds.round(3), "s").round("ms")
    rows = pd.DataFrame({"time": times, "site": "A", "f": np.maximum(44, 50 - np.arange(400) / 8)})
    (tmp_path / "a.csv").write_bytes(csv(rows))
    assert_reads_as(tmp_path / "a.csv", source, rows)


def test_labels_may_have_notes_sizes_no_site_and_no_label(tmp_path):
    (tmp_path / "a.csv").write_text(
        "site,time,label,note,MW\n"
        'A,2023-07-25 10:00,Rise-Fall,"two\nlines, quoted",\n'
        ',2023-07-25 11:00,,\'=Hornsea,"1,131"\n'
        "A,2023-07-25 12:00,None,,\n"
        "A,2023-07-25 13:00,,,\n"
    )
    rows = read_file(tmp_path / "a.csv", "labels").sort_values("time").fillna(0)
    assert rows[["site", "label", "note", "mw"]].to_numpy().tolist() == [
        ["A", "rise_fall", "two\nlines, quoted", 0],
        ["", "", "=Hornsea", 1131],
        ["A", "none", "", 0],
    ]
    (tmp_path / "a.csv").write_text("time,mw\n2023-07-25 10:00,-300\n")
    assert read_file(tmp_path / "a.csv", "labels").mw.tolist() == [-300]
