"""A simulated NESO month in each era's spelling, from its file to `neso_clean`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.case import Case
from benchmarks.plain_ingest import plain_neso_clean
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


def write_month(path: Path, month: str, spelling: str | None, values: np.ndarray) -> Path:
    utc = pd.date_range(month, periods=len(values), freq="1s")
    local = utc.tz_localize("UTC").tz_convert("Europe/London").tz_localize(None)
    rows = pd.DataFrame(
        {"time": local if spelling else utc, "is_summer": local != utc, "f": values}
    )
    stamp = f"strftime(time, '{(spelling or '%Y-%m-%d %H:%M:%S').removesuffix('%z')}')"
    stamp += " || if(is_summer, '+0100', '+0000')" * ("%z" in (spelling or ""))
    duckdb.from_df(rows).select(f"{stamp} AS dtm, f").write_csv(str(path))
    return path


def ours(scratch: Path, path: Path, month: str) -> Path:
    lake = Lake(landed_lake(scratch, "neso", [path]))
    build(lake, neso_clean, month)
    return neso_clean.folder(lake, month)


def theirs(path: Path, spelling: str | None) -> Path:
    plain_neso_clean(path, path.with_suffix(".parquet"), spelling)
    return path.with_suffix(".parquet")


def bytes_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def same_samples(own: Path, rival: Path) -> None:
    tables = pd.read_parquet(own), pd.read_parquet(rival).reset_index()
    for column in ("time", "frequency_hz"):
        assert (tables[0][column] == tables[1][column]).all()


def cases(scratch: Path) -> Iterator[Case]:
    values = simulate_gb(31 * 86_400, seed=3)
    for month, (era, spelling, target) in ERAS.items():
        path = write_month(scratch / f"f-{month}.csv", month, spelling, values)
        yield Case(
            work=f"a NESO month, file to `neso_clean`: {era}",
            rival="pandas: read, parse, reindex, interpolate, write",
            target=target,
            ours=partial(ours, scratch, path, month),
            baseline=partial(theirs, path, spelling),
            agree=same_samples,
            repeats=3 if spelling else 7,
            text_bytes=path.stat().st_size,
        )
    path = scratch / "f-2023-10.csv"
    yield Case(
        work="size of `neso_clean`, lossless, a sample",
        rival="default Parquet",
        target=4,
        ours=partial(ours, scratch, path, "2023-10"),
        baseline=partial(theirs, path, None),
        agree=same_samples,
        repeats=1,
        size=lambda written: bytes_of(written) / len(values),
    )
