"""Files that stand for gigabytes are refused in little memory, by `run` as well as by `add`."""

import gzip
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from grid_pipeline_tests.support import add, make, read, read_file, wander, write_series

PARSE = """
import json, sys
from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.staging.cache import parse_all
errors = [p.error for source in ("neso", "pmu") for p in parse_all(Lake(sys.argv[1]), source)]
print(json.dumps([errors, open("/proc/self/status").read()]))
"""


def two_gigabytes(filling):
    """A sound beginning, and then this over and over."""

    def write(path):
        start = write_series(path, "2023-07-25", wander(20_000)).read_bytes()
        piece = gzip.compress(filling * ((1 << 22) // len(filling)))
        path.write_bytes(gzip.compress(start) + piece * 512)

    return write


def one_row_in_parquet(path):
    rows = pa.table({"dtm": np.full(1 << 22, 1690243200), "f": np.full(1 << 22, 50.0)})
    pq.write_table(rows, path)


def one_long_cell_in_parquet(path):
    times = pa.DictionaryArray.from_arrays(np.zeros(5000, np.int32), ["2" * (1 << 20)])
    pq.write_table(pa.table({"dtm": times, "f": wander(5000)}), path, store_schema=False)


def a_site_in_each_row(path):
    path.write_text("site,time,f\n" + "".join(f"s{n},2023-01-01,50\n" for n in range(200_000)))


def a_century_apart(path):
    parts = [write_series(path, year, wander(300)).read_text() for year in ("1991", "2094")]
    path.write_text("".join(parts))


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
@pytest.mark.parametrize(
    ("source", "write", "cause"),
    [
        ("neso", two_gigabytes(b"9"), "line 20002: the line is longer"),
        ("neso", two_gigabytes(b"2023-07-26 00:00:00,50.001\n"), "over 200 times its size"),
        ("neso", two_gigabytes(b" , \n"), "over 200 times its size"),
        ("neso", two_gigabytes(b"x\n"), "line 20002: its rows do not have"),
        ("neso", one_row_in_parquet, "over 200 times its size"),
        ("neso", one_long_cell_in_parquet, "longer than the limit of 256"),
        ("neso", a_century_apart, "over 25 years"),
        ("pmu", a_site_in_each_row, "over 2,000 sites"),
    ],
)
def test_a_file_past_a_limit_is_refused_within_600_megabytes(lake, source, write, cause):
    (lake.landing / source).mkdir(parents=True)
    write(lake.landing / source / "mine.csv")
    done = subprocess.run([sys.executable, "-c", PARSE, lake.root], capture_output=True, check=True)
    (error,), status = json.loads(done.stdout)
    assert re.match(f"mine.csv.*{cause}", error)
    assert int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) < 600_000


def test_two_recordings_decades_apart_get_no_rows_between_them(lake, tmp_path):
    path = tmp_path / "a.csv"
    parts = [write_series(path, day, wander(300)).read_text() for day in ("2001-01-9", "2024-01-9")]
    path.write_text("".join(parts))
    add(lake, "neso", path)
    make(lake, "neso_clean")
    assert read(lake, "neso_clean").groupby("month").size().to_dict() == {
        "2001-01": 300,
        "2024-01": 300,
    }


def test_the_interleaved_rows_of_hundreds_of_sites_each_reach_their_own(tmp_path):
    times = pd.date_range("2023-01-10", periods=40, freq="100ms")
    names = [f"site {number}" for number in range(300)]
    rows = pd.DataFrame({"time": times.repeat(300), "site": names * 40, "f": wander(12_000)})
    rows.to_csv(tmp_path / "all.csv", index=False)
    found = read_file(tmp_path / "all.csv", "pmu").sort_values(["time", "site"])
    assert found.frequency_hz.tolist() == rows.sort_values(["time", "site"]).f.tolist()
