"""The compiled shortcut gives just what the general parser gives, or leaves the block to it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grid_pipeline.errors import GridError
from grid_pipeline.sources.reading import plain_text, text
from grid_pipeline_tests.support import read_file, wander

FORMATS = [
    "%Y-%m-%d %H:%M:%S.%f",
    "%Y-%m-%dT%H:%M:%S.%f0Z",
    "%Y-%m-%d %H:%M:%S.%f+01:00",
    "%d/%m/%Y %H:%M:%S.%f",
    "%m/%d/%Y %I:%M:%S.%f %p",
    "%d.%m.%Y %H:%M:%S.%f CET",
]


def recording(time_format, delimiter=",", end="\n"):
    """Two sites' frames across midnight, with gaps in one channel and a column that is not used."""
    times = pd.date_range("2023-07-25 23:59:50", periods=200, freq="100ms").repeat(2)
    rows = pd.DataFrame({"site": ["A", "Côte"] * 200, "time": times, "frequency": wander(400)})
    rows = rows.assign(remark="x", angle=[-0.0, None, -179.25, 12345.678901] * 100)
    decimal = "," if delimiter == ";" else "."
    options = {"sep": delimiter, "decimal": decimal, "lineterminator": end}
    return rows.to_csv(index=False, date_format=time_format, **options).encode()


def read(path, *, is_large):
    """What the reader makes of the file, and the share of its blocks that took the shortcut."""
    taken = []

    def watched(*arguments):
        fields = plain_text.parse_plain(*arguments)
        taken.append(fields is not None)
        return fields

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plain_text.Workload, "is_large", is_large)
        patch.setattr(text, "BLOCK_BYTES", 6000)
        patch.setattr(text, "parse_plain", watched)
        try:
            rows = read_file(path, "pmu")
        except GridError as refusal:
            return str(refusal), None
    return (rows.to_csv(), rows.attrs), sum(taken) / max(1, len(taken))


@pytest.mark.parametrize("time_format", FORMATS)
@pytest.mark.parametrize(("delimiter", "end"), [(",", "\n"), (";", "\r\n")])
def test_plain_files_take_the_shortcut_to_the_same_rows(tmp_path, time_format, delimiter, end):
    (path := tmp_path / "a.csv").write_bytes(recording(time_format, delimiter, end))
    assert read(path, is_large=True) == (read(path, is_large=False)[0], 1)


@settings(max_examples=30)
@given(
    time_format=st.sampled_from(FORMATS),
    at=st.integers(8000, 8400),
    cut=st.integers(0, 3),
    insert=st.lists(st.sampled_from(b'0169,.:-+ eZ"\r\n\xff\0'), max_size=3).map(bytes),
)
def test_a_damaged_row_is_read_or_rejected_alike(tmp_path_factory, time_format, at, cut, insert):
    content, path = recording(time_format), tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(content[:at] + insert + content[at + cut :])
    assert read(path, is_large=True)[0] == read(path, is_large=False)[0]


def test_numbers_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(0)
    values = rng.uniform(-1, 1, 20_000) * 10.0 ** rng.integers(-3, 7, 20_000)
    numbers = [f"{value:.{rng.integers(10)}f}" for value in values]
    content = "".join(f"{number}\n" for number in numbers).encode()
    fields = plain_text.parse_plain(content, {0: pa.float64()}, [0], 1, ",", ".")
    assert [*map(repr, fields[0].to_pylist())] == [repr(float(number)) for number in numbers]
