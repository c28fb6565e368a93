import importlib
import shutil
from functools import partial

import numpy as np
import pytest

from grid_pipeline.lake.layout import Lake
from grid_pipeline.learning.tctss import experiments
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import EncoderSettings, SplitSettings
from grid_pipeline_tests.pages import words
from grid_pipeline_tests.support import add, make, read, wander, write_series, written

TINY = '[study]\npreset = "tiny"\n'


def dipping(hours=5):
    values = wander(3600 * hours)
    values.reshape(-1, 900)[:, 100:160] -= 0.25
    return values


@pytest.fixture(scope="module")
def small_lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    lake = Lake(folder / "lake")
    (lake.root / "settings.toml").write_text(TINY)
    add(lake, "neso", write_series(folder / "dips.csv", "2024-03-01", dipping()))
    return lake


@pytest.mark.parametrize(
    ("study", "table"),
    [
        ("augmentations", "augmentation_scores"),
        ("window_lengths", "window_length_scores"),
        ("label_budget", "label_budget_scores"),
        ("robustness", "robustness_scores"),
        ("calibration", "calibration_scores"),
        ("oversampling", "oversampling_scores"),
        ("transfer", "transfer_scores"),
    ],
)
def test_a_tiny_study_finds_plain_dips_and_is_not_run_twice(small_lake, study, table):
    make(small_lake, f"study_{study}")
    scores = read(small_lake, table)
    assert scores.variant.nunique() == 2
    assert scores.roc_auc.notna().all() and scores.roc_auc.median() > 0.95
    shown = words((small_lake.reports / f"study_{study}.html").read_text())
    metric, digits = ("brier", 5) if study == "calibration" else ("average_precision", 4)
    tested = scores[scores.split == scores.split.iloc[0]]
    keys = ["level"] if tested.level.nunique() > 1 else ["classifier"]
    for mean in tested.groupby(["variant", "features", *keys])[metric].mean():
        assert f"{mean:.{digits}f}" in shown
    before = written(small_lake)
    make(small_lake, f"study_{study}")
    assert written(small_lake) == before


def test_both_maps_keep_every_tested_disturbance(small_lake, monkeypatch):
    make(small_lake, "neso_embeddings")  # so that the encoder's own loops are compiled by now
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)  # UMAP compiles for longer than it maps
    umap = importlib.import_module("umap")
    monkeypatch.setattr(umap, "UMAP", partial(umap.UMAP, n_epochs=15))
    make(small_lake, "study_embedding_map")
    points = read(small_lake, "embedding_map_points")
    assert points.groupby("variant").is_disturbance.sum().to_dict() == {"tsne": 20, "umap": 20}
    assert np.isfinite(np.stack(points.position)).all()


def test_transfer_takes_the_encoder_of_the_lake_that_is_named(small_lake, tmp_path):
    here = Lake(shutil.copytree(small_lake.root, tmp_path / "here"))
    (here.root / "settings.toml").write_text(f'{TINY}[transfer]\nsource_lake = "../there"\n')
    assert "Run that lake first" in make(here, "study_transfer")["study_transfer"][0].verdict.reason
    make(Lake(shutil.copytree(small_lake.root, tmp_path / "there")), "tctss_encoder")
    outcomes = make(here, "study_transfer")["transfer_scores"]
    assert all("the lent encoder" in outcome.stored.stamp.recipe.inputs for outcome in outcomes)


def test_a_study_of_a_calm_grid_gives_a_page_with_the_reason(lake, tmp_path):
    (lake.root / "settings.toml").write_text(TINY)
    add(lake, "neso", write_series(tmp_path / "calm.csv", "2024-03-01", wander(3 * 3600)))
    for study in (
        "study_label_budget",
        "study_robustness",
        "study_calibration",
        "study_oversampling",
    ):
        make(lake, study)
        assert "no disturbance" in (lake.reports / f"{study}.html").read_text()


def test_oversampling_adds_disturbed_windows_from_before_the_gap_only(monkeypatch):
    seen = []
    monkeypatch.setattr(experiments, "score_features", lambda *given, **_: seen.append(given) or [])
    splits = SplitSettings(time_folds=1, gap_s=0)
    series = np.full(6000, 50.0)
    series[[650, 2999, 4000]] = 49.7
    experiment = experiments.Experiment(series, BandSettings(), EncoderSettings(epochs=1), splits)
    list(experiments.oversampling(experiment, "shifted"))
    windows, (fold,) = seen[0]
    # The dip at 650 s is in the windows from 605, 610, ... 650 s. Those of 2999 s reach the test.
    assert windows[fold.train[50:]].argmin(axis=1).tolist() == list(range(45, -1, -5))
