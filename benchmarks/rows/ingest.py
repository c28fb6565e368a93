"""A simulated NESO month in each era's time format, from its file to `neso_clean`.

The median is that of a process that has its libraries loaded, as in a backfill.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.baselines.pandas_ingest import plain_neso_clean
from benchmarks.baselines.polars_ingest import polars_neso_clean
from benchmarks.case import Case
from benchmarks.processes import landed_lake
from grid_pipeline.lake.build import build
from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.simulator.national import simulate_gb
from grid_pipeline.steps.neso.ingest import neso_clean

ERAS = {
    "2023-10": ("since 2020", None, 2),
    "2014-10": ("2014, day first in UK time", "%d/%m/%Y %H:%M:%S", 2),
    "2017-10": ("2015 to 2019, with offsets", "%Y-%m-%d %H:%M:%S %z", 10),
}


def write_month(path: Path, month: str, time_format: str | None, values: np.ndarray) -> Path:
    utc = pd.date_range(month, periods=len(values), freq="1s")
    local = utc.tz_localize("UTC").tz_convert("Europe/London").tz_localize(None)
    rows = pd.DataFrame(
        {"time": local if time_format else utc, "is_summer": local != utc, "f": values}
    )
    stamp = f"strftime(time, '{(time_format or '%Y-%m-%d %H:%M:%S').removesuffix('%z')}')"
    if "%z" in (time_format or ""):
        stamp += " || if(is_summer, '+0100', '+0000')"
    duckdb.from_df(rows).select(f"{stamp} AS dtm, f").write_csv(str(path))
    return path


def ours(scratch: Path, path: Path, month: str) -> Path:
    lake = Lake(landed_lake(scratch, "neso", [path]))
    build(lake, neso_clean, month)
    return neso_clean.folder(lake, month)


def theirs(clean: Callable, path: Path, time_format: str | None) -> Path:
    clean(path, path.with_suffix(".parquet"), time_format)
    return path.with_suffix(".parquet")


def bytes_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def same_samples(own: Path, rival: Path) -> None:
    tables = pd.read_parquet(own), pd.read_parquet(rival).reset_index()
    for column in ("time", "frequency_hz"):
        assert (tables[0][column] == tables[1][column]).all()


def cases(scratch: Path) -> Iterator[Case]:
    values = simulate_gb(31 * 86_400, seed=3)
    for month, (era, time_format, target) in ERAS.items():
        path = write_month(scratch / f"f-{month}.csv", month, time_format, values)
        rivals = [("Polars", polars_neso_clean, 1), ("pandas", plain_neso_clean, target)]
        for library, clean, ratio in rivals:
            is_slow = time_format and library == "pandas"
            yield Case(
                work=f"a NESO month, file to `neso_clean`: {era}",
                rival=f"{library}: read, parse, reindex, interpolate, write one file",
                target=ratio,
                ours=partial(ours, scratch, path, month),
                baseline=partial(theirs, clean, path, time_format),
                agree=same_samples,
                repeats=1 if is_slow else 7,
                text_bytes=path.stat().st_size,
            )
    path = scratch / "f-2023-10.csv"
    yield Case(
        work="size of `neso_clean`, lossless, a sample",
        rival="default Parquet",
        target=4,
        ours=partial(ours, scratch, path, "2023-10"),
        baseline=partial(theirs, plain_neso_clean, path, None),
        agree=same_samples,
        repeats=1,
        size=lambda written: bytes_of(written) / len(values),
    )
