"""Driving a lake from a test."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

from grid_pipeline.lake.build import build
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.plan import parts
from grid_pipeline.orchestration import running
from grid_pipeline.settings.grid import NesoClockSettings
from grid_pipeline.sources.adding import Adder
from grid_pipeline.sources.options import ReadOptions
from grid_pipeline.sources.reading.reader import Reader
from grid_pipeline.steps.graph import with_inputs


def add(lake, source, *paths, **options):
    with Adder(Lake(lake.root), source, ReadOptions.checked(options)) as adder:
        return [remark for path in paths for remark in adder.add(path)]


def make(lake, *names):
    """Build the steps and all that they need. Returns the outcomes by step."""
    lake, outcomes = Lake(lake.root), {}
    for step in with_inputs(names):
        built = {path.name.removeprefix("month=") for path in step.folder(lake).glob("month=*")}
        months = {part.month for part in parts(lake, step)} | built
        outcomes[step.name] = [
            outcome
            for month in sorted(months, key=str) or [None]
            for outcome in build(lake, step, month)
        ]
    return outcomes


def read(lake, name):
    """A table as pandas reads it unaided."""
    return pd.read_parquet(lake.tables / name)


def written(lake):
    """When each table, model and page was last written."""
    folders = (lake.tables, lake.models, lake.reports)
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(lake.root).as_posix(): path.stat().st_mtime_ns for path in files}


def wander(length, seed=0, nominal=50.0):
    """A plausible series in steps of 1 mHz, well inside the band."""
    noise = np.random.default_rng(seed).normal(0, 0.004, length)
    return np.round(nominal + 0.05 * np.sin(np.arange(length) / 37) + noise, 3)


def write_series(path, start, values, step="1s", header=("dtm", "f")):
    times = pd.date_range(start, periods=len(values), freq=step)
    pd.DataFrame(dict(zip(header, (times, values), strict=True))).to_csv(path, index=False)
    return path


def cli(root, *arguments, **environment):
    """Run the real command in a process of its own."""
    command = [sys.executable, "-m", "grid_pipeline", "--lake", root, *arguments]
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | environment
    )


def read_file(path, source, **options):
    """All that the reader finds in a file, with the rejected lines in `attrs`."""
    reader = Reader(path, path.name, source, ReadOptions.checked(options), NesoClockSettings())
    frames = [pd.DataFrame(batch).assign(site=site) for site, batch in reader.batches()]
    rows = (
        pd.concat(frames, ignore_index=True) if frames else pd.DataFrame({"time": [], "line": []})
    )
    rows = rows.drop(columns="line").assign(time=pd.to_datetime(rows.time, unit="us"))
    rows.attrs = {"rejected": reader.rejected_lines, "remarks": list(reader.remarks)}
    rows.attrs["units"] = dict(reader.units)
    return rows


def add_and_run(root, path):
    """The body of a process that a test may kill."""
    if path:
        add(Lake(root), "neso", path)
    sys.exit(bool(running.run(root, None, ["neso_windows", "neso_events"])))
