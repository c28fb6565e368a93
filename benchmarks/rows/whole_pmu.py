"""PMU files to `pmu_screen`, as whole processes.

GRID_PLANTED names a folder with the planted benchmark. Without it, as many rows are simulated.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.case import Case
from benchmarks.processes import Cost, grid_pipeline, measure
from grid_pipeline.sources.simulator.files import write_pmu
from grid_pipeline.sources.simulator.sites import simulate_sites


def same_peaks(lake: Path, plain: Path) -> None:
    own = pd.read_parquet(lake / "tables/pmu_screen")
    rival = pd.concat(map(pd.read_parquet, plain.glob("spectra-*")))
    rival["start_time"] = rival.start_time.dt.tz_localize("UTC").dt.as_unit("us")
    both = own.merge(rival, on=["site", "start_time"])
    assert len(both) > 0.99 * len(rival)
    np.testing.assert_allclose(both.fft_peak_x, both.fft_peak_y, atol=1e-5)


def cases(scratch: Path) -> Iterator[Case]:
    folder, kind = Path(os.environ.get("GRID_PLANTED", scratch)), "planted"
    if folder == scratch:
        write_pmu(folder, simulate_sites("ABCD", 900_000, seed=0)[0], start="2025-01-27")
        kind = "simulated"
    files = sorted(folder.glob("*_*.csv"))

    def ours() -> tuple:
        shutil.rmtree(lake := scratch / "lake", ignore_errors=True)
        added = grid_pipeline(lake, "add", "pmu", *files)
        run = grid_pipeline(lake, "run", "--select", "pmu_screen")
        return lake, Cost(added.seconds + run.seconds, max(added.peak_mb, run.peak_mb))

    yield Case(
        work=f"36 million {kind} PMU rows, `add` and `run` to `pmu_screen`, whole processes",
        rival="a Polars and numpy script writing raw, clean and spectra",
        target=2,
        ours=ours,
        baseline=lambda: (
            scratch,
            measure("-m", "benchmarks.baselines.polars_ingest", folder, scratch),
        ),
        agree=same_peaks,
        repeats=2,
        text_bytes=sum(path.stat().st_size for path in files),
    )
