import errno
import json
import os
import shutil
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.errors import GridError
from grid_pipeline.lake.files import Recipe, Stamp, read_state, write_parquet, write_state
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.plan import Verdict
from grid_pipeline.lake.schema import FLOAT, Column, Table
from grid_pipeline_tests.support import read, written

stamp = Stamp(Recipe())


@pytest.fixture
def built(toy):
    toy.data |= {"2023-01": [1, 2, 3], "2023-02": [6]}
    toy.run()
    return toy


def test_a_second_run_computes_and_rewrites_nothing(lake, built):
    before = written(lake)
    assert built.run() == []
    assert written(lake) == before
    assert read(lake, "excess").value.tolist() == [-2, -1, 0, 3]


def test_a_moved_lake_recomputes_nothing(lake, built, tmp_path):
    shutil.copytree(lake.root, tmp_path / "else where", copy_function=shutil.copy)
    assert built.run(tmp_path / "else where") == []


def test_status_gives_the_reason_before_a_setting_rebuilds_what_depends_on_it(lake, built):
    lake.change_setting("windows", "length_s", 120)
    status = built.status()
    assert status["days 2023-01"].state == "current"
    assert status["mean"] == Verdict("stale", "windows.length_s changed from 60 to 120")
    assert status["excess 2023-01"] == Verdict(
        "stale", "it reads mean, which is stale (windows.length_s changed from 60 to 120)"
    )
    assert built.run() == ["mean", "excess 2023-01", "excess 2023-02"]


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: os.truncate(path, 200)]
)
def test_a_lost_file_is_rebuilt_and_nothing_after_it(lake, built, damage):
    damage(lake.tables / "days/month=2023-01/part.parquet")
    assert built.status()["days 2023-01"].state == "stale"
    assert built.run() == ["days 2023-01"]


def test_too_little_data_is_a_remembered_state_with_a_remedy(lake, toy):
    assert toy.status()["mean"] == Verdict("absent", "Land some days.")
    toy.data["2023-01"] = [1]
    assert toy.run() == ["days 2023-01", "mean"]
    assert toy.run() == []
    assert toy.status()["excess 2023-01"] == Verdict("absent", "Two days are needed.")


def test_a_full_disk_leaves_the_old_table_and_no_litter(lake, built, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = written(lake)
    built.data["2023-01"] = [9, 9, 9]
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        built.run()
    assert written(lake) == before
    assert not list(lake.root.rglob("*.tmp"))


def test_two_runs_at_once_train_once(toy):
    toy.data["2023-01"] = [1, 2]
    trainings, entered = [], threading.Event()

    def slowly(_):
        trainings.append(1)
        entered.set()
        threading.Event().wait(0.3)

    toy.hook = slowly
    first = threading.Thread(target=toy.run)
    first.start()
    entered.wait(10)
    toy.run()
    first.join()
    assert trainings == [1]


def test_sweeping_spares_a_write_in_progress(lake):
    with lake.writing(lake.root / "a") as file:
        (lake.cache / "work/dead.run.tmp").write_text("left by a killed run")
        sweeper = threading.Thread(target=lake.sweep)
        sweeper.start()
        sweeper.join()
        file.write(b"whole")
    assert (lake.root / "a").read_bytes() == b"whole"
    assert not list(lake.root.rglob("*.tmp"))


@pytest.mark.parametrize("rows", [{"x": [1.0, None]}, {"y": [1.0]}, {"x": ["high"]}])
def test_rows_that_break_the_schema_are_refused(rows):
    with pytest.raises(ValueError, match=r"nulls|columns|parse"):
        Table(Column("x", FLOAT, "")).conform(rows)


@given(st.integers(1, 40_000), st.integers(0, 2**32))
def test_the_digest_sees_a_change_in_any_row(tmp_path_factory, length, seed):
    table, path = Table(Column("x", FLOAT, "")), tmp_path_factory.getbasetemp() / "digest.parquet"
    values = np.random.default_rng(seed).integers(0, 9, length).astype(float)

    def digest():
        with path.open("wb") as file:
            return write_parquet(file, table, table.conform({"x": values}), stamp).digest

    first, again = digest(), digest()
    values[seed % length if seed % 2 else -1] += 1
    assert first == again != digest()
    assert pd.read_parquet(path).x.tolist() == values.tolist()


def test_a_model_comes_back_as_it_was_stored(tmp_path):
    state = {"w": np.ones((2, 3), np.float32).T, "n": np.array(7), "names": np.array(["a", "bc"])}
    with (tmp_path / "model").open("wb") as file:
        write_state(file, state, stamp)
    for name, array in read_state(tmp_path / "model").items():
        np.testing.assert_array_equal(array, state[name], strict=True)


def test_a_newer_lake_is_refused_by_name(lake):
    (lake.root / "lake.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(GridError, match="format 99"):
        Lake(lake.root)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[windows]\nlength_s = 1", "windows.length_s.*16"),
        ("[windows]\nlenght = 60", "no such setting"),
        ("[window]", r"no section \[window\]"),
        ("[band]\nlow_hz = 51", "limits must run"),
        ("[band", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named(lake, text, cause):
    (lake.root / "settings.toml").write_text(text)
    with pytest.raises(GridError, match=f"settings.toml.*{cause}"):
        Lake(lake.root)
