"""Killed and competing runs. `make crash` raises the number of kills to 100."""

import multiprocessing
import os
import random
import time

import numpy as np
import pyarrow.parquet as pq

from grid_pipeline_tests.support import add, add_and_run, read, wander, write_series

VERSIONS = [wander(150_000, seed) for seed in range(3)]


def start(lake, path=None):
    """A run in a process that has its imports done, so that kills land in the work."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["grid_pipeline.definitions", "grid_pipeline_tests.support"])
    process = context.Process(target=add_and_run, args=(lake.root, path))
    process.start()
    return process


def assert_whole(lake):
    for table in ("neso_raw", "neso_clean"):
        values = pq.read_table(lake.tables / table)["frequency_hz"].to_numpy()
        for day in (slice(86_400), slice(86_400, None)):  # each day's file is replaced whole
            assert any(np.array_equal(values[day], version[day]) for version in VERSIONS)


def write_versions(tmp_path):
    folders = [tmp_path / str(number) for number in range(len(VERSIONS))]
    for folder, values in zip(folders, VERSIONS, strict=True):
        folder.mkdir()
        write_series(folder / "month.csv", "2023-01-10", values)
    return [folder / "month.csv" for folder in folders]


def test_no_kill_shows_a_reader_a_partial_table_or_loses_an_original(lake, tmp_path):
    paths, rng = write_versions(tmp_path), random.Random(0)
    start(lake, paths[0]).join()
    began = time.monotonic()
    start(lake, paths[1]).join()
    duration, landed = time.monotonic() - began, {path.read_bytes() for path in paths[:2]}
    for kill in range(int(os.environ.get("GRID_KILLS", "8"))):
        process = start(lake, paths[(kill + 2) % 3])
        deadline = time.monotonic() + rng.uniform(0, duration)
        while time.monotonic() < deadline:
            assert_whole(lake)
            time.sleep(0.03)
        process.kill()
        process.join()
        assert_whole(lake)
        landed.add((lake.landing / "neso/month.csv").read_bytes())
        assert landed <= {path.read_bytes() for path in lake.root.rglob("month.csv")}
    last = start(lake, paths[0])
    last.join()
    assert last.exitcode == 0
    assert np.array_equal(read(lake, "neso_clean").frequency_hz, VERSIONS[0])
    assert not list(lake.root.rglob("*.tmp"))


def test_two_runs_on_one_month_both_finish(lake, tmp_path):
    add(lake, "neso", write_versions(tmp_path)[0])
    processes = [start(lake), start(lake)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert_whole(lake)
