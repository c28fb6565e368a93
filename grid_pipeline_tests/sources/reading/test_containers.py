"""Archives, workbooks, encodings and COMTRADE records give the rows of the plain file."""

import gzip
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import py7zr
import pytest

from grid_pipeline.errors import GridError
from grid_pipeline_tests.support import read_file, wander

TIMES = pd.date_range("2024-03-15 23:59:58", periods=100, freq="40ms")
ROWS = pd.DataFrame({"time": TIMES, "site": "Málaga – Süd", "f": wander(100)})
TEXT = ROWS.to_csv(index=False)


def assert_is_the_table(rows):
    assert rows.time.tolist() == TIMES.tolist()
    assert rows.frequency_hz.tolist() == ROWS.f.tolist()
    assert set(rows.site) == {"Málaga – Süd"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings(tmp_path, encoding, pack):
    (tmp_path / "a.txt").write_bytes(pack(TEXT.encode(encoding)))
    assert_is_the_table(read_file(tmp_path / "a.txt", "pmu"))


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Exported by Jo"]}).to_excel(book, sheet_name="Notes")
        ROWS.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Frequency,\nover time"
    rows = read_file(tmp_path / "a.xlsx", "pmu")
    assert_is_the_table(rows)
    assert any(remark.startswith("Notes is skipped") for remark in rows.attrs["remarks"])


def test_stamps_rounded_to_tenths_are_placed_by_the_rate(tmp_path):
    ROWS.assign(time=TIMES.floor("100ms")).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(GridError, match="rounded, give --rate"):
        read_file(tmp_path / "a.xlsx", "pmu")
    assert_is_the_table(read_file(tmp_path / "a.xlsx", "pmu", rate=25))


@pytest.mark.parametrize("archive", [zipfile.ZipFile, py7zr.SevenZipFile])
def test_an_archive_names_each_file_that_it_skips(tmp_path, archive):
    files = {"d/a.csv": TEXT, "d/notes.txt": "by Jo", "d/.old/a.csv": TEXT, "d/map.png": "x"}
    with archive(tmp_path / "a", "w") as packed:
        for name, text in files.items():
            (tmp_path / "part").write_text(text)
            packed.write(tmp_path / "part", name)
    rows = read_file(tmp_path / "a", "pmu")
    assert_is_the_table(rows)
    skipped = {remark.split(" is skipped")[0] for remark in rows.attrs["remarks"]}
    assert skipped >= files.keys() - {"d/a.csv"}


def test_the_limits_hold_for_7z_and_for_a_workbook_that_repeats_one_long_cell(tmp_path):
    with py7zr.SevenZipFile(tmp_path / "a.7z", "w", filters=[{"id": py7zr.FILTER_ZSTD}]) as packed:
        packed.writestr("\n" * (9 << 20), "a.csv")
    book = openpyxl.Workbook()
    for _ in range(300):
        book.active.append(["x" * 32_000])
    book.save(tmp_path / "a.xlsx")
    for name in ("a.7z", "a.xlsx"):
        with pytest.raises(GridError, match="over 200 times its size"):
            read_file(tmp_path / name, "pmu")


def record(rate=25, form="ASCII", end="2013\n", count=100):
    """A .cfg and a .dat: frequency in mHz from 50 Hz, two phasors, and the bit for bad data."""
    analog = [
        "Elm:Frequency,F,,Hz,0.001,50",
        "Elm:VA,Am,,kV,1,0",
        "Elm:V1,+m,,kV,1,0",
        "Elm:V1,+a,,deg,1,0",
        "Elm:I1,+m,,A,1,0",
        "Elm:I1,+a,,deg,1,0",
    ]
    config = f"Elm PDC,7,{end}7,6A,1D\n"
    config += "".join(f"{n},{text},0,-32767,32767,1,1,P\n" for n, text in enumerate(analog, 1))
    config += f"1,Elm:DTVLD,,,0\n50\n1\n{rate},100\n" + "16/03/2024,00:59:58.000000\n" * 2
    config += f"{form}\n1\n+1,+1\n0,0\n"
    frames = [
        (n + 1, n * 40_000, round((f - 50) * 1000), 9, 100, 30, 1000, 30, int(n == 7))
        for n, f in enumerate(ROWS.f[:count])
    ]
    if form == "BINARY":
        return config.encode(), b"".join(struct.pack("<II6hH", *frame) for frame in frames)
    return config.encode(), "".join(",".join(map(str, frame)) + "\n" for frame in frames).encode()


@pytest.mark.parametrize("form", ["ASCII", "BINARY"])
@pytest.mark.parametrize("name", ["r.cfg", "r.cff", "r.zip"])
def test_a_comtrade_phasor_record(tmp_path, name, form):
    config, data = record(form=form)
    (tmp_path / "r.cfg").write_bytes(config)
    (tmp_path / "r.dat").write_bytes(data)
    middle = f"--- file type: DAT {form}: {len(data)} ---\n".encode()
    (tmp_path / "r.cff").write_bytes(b"--- file type: CFG ---\n" + config + middle + data)
    with zipfile.ZipFile(tmp_path / "r.zip", "w") as packed:
        packed.writestr("R.CFG", config)
        packed.writestr("R.DAT", data)
    rows = read_file(tmp_path / name, "pmu")
    assert rows.time.tolist() == TIMES.tolist()
    np.testing.assert_allclose(rows.frequency_hz, ROWS.f, rtol=0, atol=1e-9)
    first = rows.iloc[0]
    assert (first.site, first.voltage, first.angle, first.current) == ("Elm", 100, 30, 1000)
    assert (first.active_mw, first.reactive_mvar) == pytest.approx((300, 0))
    assert rows.status[rows.status > 0].to_dict() == {7: 0x8000}


@pytest.mark.parametrize(
    ("change", "cause"), [({"rate": 4800}, "waveform record"), ({"count": 60}, "data end before")]
)
def test_a_waveform_or_a_short_record_is_refused_as_what_it_is(tmp_path, change, cause):
    for suffix, content in zip(("cfg", "dat"), record(**change), strict=True):
        (tmp_path / f"r.{suffix}").write_bytes(content)
    with pytest.raises(GridError, match=cause):
        read_file(tmp_path / "r.cfg", "pmu")
