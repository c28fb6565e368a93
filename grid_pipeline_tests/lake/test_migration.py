"""A lake that the first release wrote opens whole."""

import json
import os
import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest

from grid_pipeline import open_lake
from grid_pipeline.lake import layout
from grid_pipeline.lake.layout import Lake
from grid_pipeline_tests.support import make, read, wander, write_series

FEATURES = {"neso_windows": "deviation_hz", "neso_embeddings": "embedding"}
RESTORED = "b55596d62cfb9016"


@pytest.fixture
def old(real_data, tmp_path):
    with tarfile.open(real_data / "lakes/format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "format-1"


def assert_whole(root):
    lake = open_lake(root)
    measured = lake.sql("SELECT count(*) FROM neso_clean WHERE quality = 'measured'")
    events = lake.table("neso_events")
    assert (measured.iloc[0, 0], len(events), events.seconds_outside.sum()) == (
        259_801,
        104,
        11_009,
    )
    sites = lake.table("pmu_raw").groupby("site").size().to_dict()
    assert sites == {"Bus1": 4500, "Bus2": 4500, "Cork": 3000, "Finland": 1000}
    assert len(lake.table("pmu_labels")) == 2
    in_use = {each["model"]: each["version"] for each in lake.models() if each["is_in_use"]}
    assert (len(in_use), in_use["tctss_encoder"]) == (5, RESTORED)
    assert len(list(root.glob("withdrawn/pmu/*/*.csv"))) == 2


def test_it_has_its_figures_on_opening_and_after_a_run_and_so_has_its_backup(old, tmp_path):
    assert_whole(old)
    then = [np.stack(open_lake(old).table(name)[column]) for name, column in FEATURES.items()]
    backup = tmp_path / "backup"
    shutil.copytree(old / "landing", backup / "landing")
    shutil.copytree(old / "withdrawn", backup / "withdrawn")
    shutil.copy(old / "settings.toml", backup)
    for root in (old, backup):
        make(Lake(root), "neso_events", "neso_embeddings", "pmu_raw", "pmu_labels")
        assert_whole(root)
        # The old encoder is kept only because it gets the features that it was trained on.
        new = [np.stack(read(Lake(root), name)[column]) for name, column in FEATURES.items()]
        np.testing.assert_array_equal(new[0], then[0])
        assert np.corrcoef(new[1].ravel(), then[1].ravel())[0, 1] > 0.99  # it used bfloat16


def test_a_kill_at_any_write_is_mended_by_opening_it_again(old, tmp_path, monkeypatch):
    move = layout.move
    for survived in range(0, 100, 3):
        root, allowed = shutil.copytree(old, tmp_path / str(survived)), iter(range(survived))
        with monkeypatch.context() as patch:
            patch.setattr(layout, "move", lambda *paths, left=allowed: (next(left), move(*paths)))
            try:
                Lake(root)
                break
            except RuntimeError:  # what a StopIteration becomes
                assert json.loads((root / "lake.json").read_text())["format"] == 1
        assert_whole(root)
    assert survived > 9


def test_files_that_were_dropped_by_hand_keep_the_order_of_their_times(old):
    for name, level, time in (("z.csv", -0.1, 2e9), ("a.csv", 0.1, 2.1e9)):
        path = write_series(old / "landing/neso" / name, "2023-01-10", wander(60) + level)
        os.utime(path, (4.2e9 - time, 4.2e9 - time))
    make(lake := Lake(old), "neso_raw")
    rows = read(lake, "neso_raw").query("month == '2023-01'")
    np.testing.assert_allclose(rows.frequency_hz, wander(60) - 0.1)


def test_a_files_one_site_keeps_its_name_though_site_is_now_a_prefix(old):
    path = old / "landing/pmu/fingrid_trip.csv"
    rows = pd.read_csv(path).assign(pmu_id="P7").rename(columns={"Value": "frequency"})
    rows.to_csv(path, index=False)
    make(lake := Lake(old), "pmu_raw")
    assert set(read(lake, "pmu_raw").site) == {"Bus1", "Bus2", "Cork", "Finland"}
