"""Bad input gets one message that names the file, the cause and, where there is one, the line."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from grid_pipeline.errors import GridError
from grid_pipeline_tests.support import add, wander


def series(step="1s", start="2023-07-25", values=None, header="dtm,f", spelling=None):
    times = pd.date_range(start, periods=300, freq=step)
    rows = pd.DataFrame({"t": times, "f": wander(300) if values is None else values})
    return f"{header}\n{rows.to_csv(index=False, header=False, date_format=spelling)}".encode()


def archive(name, body):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, body)
    return packed.getvalue()


FAULTS = {
    "empty": ("neso", lambda: b"", "empty"),
    "blank": ("neso", lambda: b"\r\n \r\n", "empty"),
    "header alone": ("neso", lambda: b"dtm,f\r\n", "no readings"),
    "foreign": ("neso", lambda: b"name,age\nAda,36\n", "line 1: no header.*--time-column"),
    "web page": ("neso", lambda: b"<!DOCTYPE html>\n<p>404", "web page"),
    "binary": ("neso", lambda: bytes(range(256)) * 9, "not text"),
    "cut ZIP": ("neso", lambda: archive("a.csv", series())[:300], "broken or cut short"),
    "cut gzip": ("neso", lambda: gzip.compress(series())[:300], "broken or cut short"),
    "cut Parquet": ("neso", lambda: b"PAR1" + bytes(50), "broken or cut short"),
    "ZIP of pictures": ("neso", lambda: archive("a.png", b"x"), "holds no CSV"),
    "workbook": ("neso", lambda: archive("xl/workbook.xml", b"x"), "it is broken"),
    "slow": ("neso", lambda: series("20s"), "line 2: its rows are 20 s apart"),
    "fast": ("neso", lambda: series("100ms"), "0.1 s apart.*as pmu"),
    "whole minutes": ("neso", lambda: series(spelling="%d/%m/%Y %H:%M"), "whole minutes.*--rate"),
    "whole seconds": ("pmu", lambda: series("100ms", spelling="%F %T"), "whole seconds.*--rate"),
    "no date": ("pmu", lambda: series("100ms", spelling="%M:%S.%f"), "not a date and time"),
    "day or month": (
        "neso",
        lambda: series(start="2023-07-05", spelling="%d/%m/%Y %T"),
        "day first or month first.*--time-format",
    ),
    "lost offset": ("neso", lambda: series(start="2017-07-25"), "lost its offset.*--timezone"),
    "millihertz": ("neso", lambda: series(values=np.arange(300) % 90 - 45), "not near 50.*--unit"),
    "named millihertz": ("neso", lambda: series(header="time,Freq deviation (mHz)"), "--unit"),
    "words": ("neso", lambda: series(values=["high"] * 300), "line 2: 'high' is not a number"),
    "bare decimal commas": ("neso", lambda: series().replace(b".", b","), "decimal commas"),
    "open quote": ("neso", lambda: series().replace(b":09,", b':09,"', 1), "line 11: a quote"),
    "too slow to screen": ("pmu", lambda: series("2s"), "too low to screen"),
    "local time": ("pmu", lambda: series("100ms", header="Time,Value"), "--timezone"),
    "relative time": ("pmu", lambda: b"Time,F\n0,50\n0.1,50.1\n0.2,50\n", "--start"),
    "unknown label": (
        "labels",
        lambda: b"site,time,label\nA,2023-01-01 10:00,trip\n",
        "line 2.*impulse",
    ),
    "label with no time": (
        "labels",
        lambda: b"site,time,label\nA,2023-01-01,normal\nA,soon,normal\n",
        "line 3",
    ),
    "long line": ("neso", lambda: series() + b"9" * 10**6, "line 302.*limit"),
    "many columns": ("pmu", lambda: b"time,f" + b",x" * 3000 + b"\n", "limit is 2,000"),
    "ZIP bomb": (
        "neso",
        lambda: archive("a.csv", b"dtm,f\n" + b"\n" * (80 << 20)),
        "unpacks to over",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_is_refused_by_name_and_nothing_lands(lake, tmp_path, fault):
    source, content, cause = FAULTS[fault]
    (tmp_path / "mine.csv").write_bytes(content())
    with pytest.raises(GridError, match=f"^mine.csv.*{cause}"):
        add(lake, source, tmp_path / "mine.csv")
    assert not list(lake.landing.rglob("*"))


@pytest.mark.parametrize(
    ("option", "value"), [("timezone", "Mars/Olympus"), ("start", "soon"), ("unit", "rpm")]
)
def test_a_bad_option_is_named(lake, option, value):
    with pytest.raises(GridError, match=f"--{option}"):
        add(lake, "pmu", **{option: value})
