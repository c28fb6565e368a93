"""A network's PMU files to its disturbances, oscillations and modes, as whole processes.

GRID_NETWORK names a folder with the network benchmark. Without it, four sites are simulated.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from benchmarks.case import Case
from benchmarks.processes import grid_pipeline, landed_lake, measure
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.sources.simulator.sites import Simulation

TABLES = ("disturbances", "pmu_oscillations", "pmu_modes")


def write_simulated(folder: Path) -> None:
    """Each two hours hold a loss and a forced oscillation."""
    simulation = Simulation(["G1", "G2", "G3", "G4"], 86_400, seed=0)
    for number, start_s in enumerate(range(0, 86_400, 7200)):
        simulation.add_loss((start_s + 3000) * PMU_RATE_HZ, machine=number % 4, share=0.03)
        simulation.add_forced_oscillation(
            start_s + 600, start_s + 1500, machine=number % 4, size_hz=0.01
        )
    power_mw = simulation.power_mw()
    for site, frequency_hz in simulation.frequency_hz().items():
        angle_deg = 360 * np.cumsum(frequency_hz - 50) / PMU_RATE_HZ
        columns = {
            "site": site,
            "time": pd.date_range("2025-03-01", periods=len(angle_deg), freq="100ms", tz="UTC"),
            "frequency": frequency_hz,
            "voltage_kv": 230 + 10 * (frequency_hz - 50),
            "angle_deg": (angle_deg + 180) % 360 - 180,
            "mw": power_mw[site],
            "mvar": 0.0,
        }
        pd.DataFrame(columns).to_parquet(folder / f"{site}.parquet", index=False)


def same_findings(lake: Path, plain: Path) -> None:
    """Most of our steps and lasting oscillations are among the script's."""
    for table, name, which, column, within, tolerance in (
        ("disturbances", "disturbances", "shape == 'step'", "before_hz", "5s", 0.005),
        ("pmu_oscillations", "oscillations", "kind != 'ringdown'", "frequency_hz", "40min", 0.01),
    ):
        own = pd.read_parquet(lake / "tables" / table).query(which)
        rival = pd.read_parquet(plain / f"{name}.parquet").astype(
            {"start_time": own.start_time.dtype}
        )
        both = pd.merge_asof(
            own, rival, on="start_time", direction="nearest", tolerance=pd.Timedelta(within)
        )
        assert ((both[f"{column}_x"] - both[f"{column}_y"]).abs() < tolerance).mean() >= 0.75


def cases(scratch: Path) -> Iterator[Case]:
    folder = Path(os.environ.get("GRID_NETWORK", scratch / "network"))
    if "GRID_NETWORK" not in os.environ:
        folder.mkdir()
        write_simulated(folder)
    files = sorted(folder.glob("*.parquet"))
    millions = sum(pq.read_metadata(path).num_rows for path in files) / 1e6

    def ours() -> tuple:
        lake = landed_lake(scratch, "pmu", files)
        return lake, grid_pipeline(lake, "run", *(f"--select={name}" for name in TABLES))

    yield Case(
        work=f"{len(files)} simulated sites, {millions:.0f} million rows of Parquet, to "
        "disturbances, oscillations and modes, whole process",
        rival="a scipy script that neither cleans nor keeps the samples",
        target=2,
        ours=ours,
        baseline=lambda: (
            scratch,
            measure("-m", "benchmarks.baselines.scipy_network", folder, scratch),
        ),
        agree=same_findings,
        repeats=2,
    )
