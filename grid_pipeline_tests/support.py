"""Driving a lake from a test."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd

from grid_pipeline.errors import GridError
from grid_pipeline.lake.build import build
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.status import months_of, next_work, outcome
from grid_pipeline.lake.step import STEPS
from grid_pipeline.orchestration import stages
from grid_pipeline.settings.grid import NesoClockSettings
from grid_pipeline.sources.landing.add import Adder
from grid_pipeline.sources.options import ReadOptions
from grid_pipeline.sources.reading.reader import Reader
from grid_pipeline.steps.graph import with_inputs


def add(lake, source, *paths, **options):
    with Adder(Lake(lake.root), source, ReadOptions.checked(options)) as adder:
        return [remark for path in paths for remark in adder.add(path)]


def build_all(lake, steps):
    """What `run` does, less Dagster. Returns the reasons of the steps that failed."""
    failed = {}
    lake = Lake(lake.root)
    while work := next_work(lake, steps, held=failed):
        for (stage, month), names in work.items():
            for name in names:
                build(lake, STEPS[name], month)
                if (found := outcome(lake, STEPS[name], month).verdict).is_due:
                    failed[stage, month] = found.reason
        lake.forget()
    return list(failed.values())


def make(lake, *names):
    """Build the steps and all that they need. Returns each one's output, by month and site."""
    if failures := build_all(lake, with_inputs(names)):
        raise GridError(failures[0])
    lake = Lake(lake.root)
    return {
        step.name: [
            SimpleNamespace(part=stored and stored.part, verdict=found.verdict, stored=stored)
            for month in (months_of(lake, step) if step.is_monthly else []) or [None]
            for found in [outcome(lake, step, month)]
            for stored in found.stored or [None]
        ]
        for step in with_inputs(names)
    }


def read(lake, name):
    """A table as pandas reads it unaided."""
    return pd.read_parquet(lake.tables / name)


def written(lake):
    """When each table, model and page was last written, but for the list of landed files."""
    folders = (lake.tables, lake.models, lake.reports)
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return {
        path.relative_to(lake.root).as_posix(): path.stat().st_mtime_ns
        for path in files
        if path.parent.name != "landed_files"
    }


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
    sys.exit(bool(stages.run(root, None, ["neso_windows", "neso_events"])))
