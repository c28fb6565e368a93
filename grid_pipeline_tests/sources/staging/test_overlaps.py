"""The lake's central promise: a later file wins where it has rows, and only `remove` takes any."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from grid_pipeline import open_lake
from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.landing import preview
from grid_pipeline_tests.support import add, make, read, wander, write_series

ORIGIN = pd.Timestamp("2023-01-31 23:59:57", tz="UTC")
FRAME = pd.Timedelta("100ms")


def random_file(rng, folder, number):
    """Up to two sites, each for a stretch around a month's end. Its values say which file it is."""
    rows = {}
    for site in rng.choice(["A", "b", "C"], rng.integers(1, 3), replace=False):
        first = rng.integers(50)
        spelled = site.swapcase() if rng.random() < 0.2 else site
        rows |= {(spelled, frame): 50 + number / 1000 for frame in range(first, first + 15)}
    path = folder / str(number) / rng.choice(["data.csv", "export.csv", f"{number}.csv"])
    path.parent.mkdir()
    table = [(site, ORIGIN + frame * FRAME, hz) for (site, frame), hz in rows.items()]
    pd.DataFrame(table, columns=["site", "time", "frequency"]).to_csv(path, index=False)
    return path, {(site.casefold(), frame): hz for (site, frame), hz in rows.items()}


@pytest.mark.parametrize("seed", range(8))
def test_after_any_adds_and_removes_the_tables_hold_what_the_rules_say(lake, tmp_path, seed):
    rng, landed, removed = np.random.default_rng(seed), {}, {}
    for number in range(14):
        if len(landed) > 1 and rng.random() < 0.35:
            path = list(landed)[rng.integers(len(landed))]
            removed[path] = landed.pop(path)
            assert open_lake(lake.root).remove(path).read_bytes() == path.read_bytes()
        else:
            is_back = removed and rng.random() < 0.3
            path, rows = removed.popitem() if is_back else random_file(rng, tmp_path, number)
            landed[path] = rows
            add(lake, "pmu", path)
        if rng.random() < 0.1:
            shutil.rmtree(lake.cache)
        if rng.random() < 0.7 or number == 13:
            make(lake, "pmu_raw")
            raw = read(lake, "pmu_raw")
            keys = zip(raw.site.str.casefold(), (raw.time - ORIGIN) // FRAME, strict=True)
            expected = {key: hz for rows in landed.values() for key, hz in rows.items()}
            assert sorted(zip(keys, raw.frequency_hz, strict=True)) == sorted(expected.items())
            assert raw.site.nunique() == raw.site.str.casefold().nunique()


def test_removing_a_file_twice_never_withdraws_its_namesake(lake, tmp_path, monkeypatch):
    for day in ("02", "03"):
        (tmp_path / day).mkdir()
        add(lake, "neso", write_series(tmp_path / day / "data.csv", f"2026-02-{day}", wander(120)))
    opened = open_lake(lake.root)
    opened.remove(tmp_path / "03/data.csv")
    monkeypatch.chdir(tmp_path / "03")
    for name in (tmp_path / "03/data.csv", "data.csv", "../04/data.csv"):
        with pytest.raises(GridError, match="not landed"):
            opened.remove(name)
    make(lake, "neso_raw")
    assert set(read(lake, "neso_raw").time.dt.day) == {2}
    opened.remove("neso/data.csv")


def test_the_order_of_files_dropped_by_hand_survives_a_copy(lake, tmp_path):
    (lake.landing / "neso").mkdir(parents=True)
    for name, level in (("z_old.csv", -0.1), ("a_new.csv", 0.1)):
        write_series(lake.landing / "neso" / name, "2026-03-02", wander(120) + level)
        make(lake, "neso_raw")
    shutil.copytree(lake.landing, tmp_path / "copy/landing")
    os.utime(tmp_path / "copy/landing/neso/a_new.csv", (0, 0))
    make(copy := Lake(tmp_path / "copy"), "neso_raw")
    for each in (lake, copy):
        np.testing.assert_allclose(read(each, "neso_raw").frequency_hz, wander(120) + 0.1)


def test_adding_namesakes_looks_at_each_file_once(lake, tmp_path, monkeypatch):
    paths = []
    for day in range(1, 21):
        (tmp_path / str(day)).mkdir()
        paths.append(write_series(tmp_path / f"{day}/data.csv", f"2026-02-{day:02}", wander(20)))
    opened, reader_for = [], preview.reader_for
    monkeypatch.setattr(preview, "reader_for", lambda *a: opened.append(a) or reader_for(*a))
    add(lake, "neso", *paths)
    assert len(opened) == 20 and not (lake.cache / "read").exists()


def test_a_day_with_no_row_between_two_that_have_some_is_missing_second_by_second(lake, tmp_path):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2026-02-01 12:00", wander(60)))
    add(lake, "neso", write_series(tmp_path / "b.csv", "2026-02-03 12:00", wander(60)))
    make(lake, "neso_clean")
    assert read(lake, "neso_clean").quality.value_counts().to_dict() == {
        "missing": 2 * 86_400 - 60,
        "measured": 120,
    }
