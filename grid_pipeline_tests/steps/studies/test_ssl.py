import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.status import verdicts
from grid_pipeline.sources.simulator.sites import simulate_sites
from grid_pipeline.steps.graph import graph
from grid_pipeline.steps.pmu import planted
from grid_pipeline_tests.pages import figures_saved, number_in, table_after
from grid_pipeline_tests.support import add, make, read, write_series, written


def configure(lake, text):
    lake.root.mkdir(exist_ok=True)
    (lake.root / "settings.toml").write_text(text)


@pytest.fixture
def labelled(lake, tmp_path):
    series, truth = simulate_sites(["A", "B"], 4800, seed=0, slot_s=150)
    for site, frequency in series.items():
        path = write_series(
            tmp_path / f"{site}.csv", "2025-01-01", frequency, "100ms", ("time", "f")
        )
        add(lake, "pmu", path, site=site)
    labels = pd.DataFrame(truth)
    labels["time"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(labels.onset * 100, "ms")
    labels[["site", "time", "label"]].to_csv(tmp_path / "labels.csv", index=False)
    add(lake, "labels", tmp_path / "labels.csv")
    return lake


def test_the_tiny_study_of_methods_runs_every_method_on_one_test_part(labelled):
    configure(labelled, '[study]\npreset = "tiny"\n')
    with figures_saved() as figures:
        page = make(labelled, "study_ssl_methods")["study_ssl_methods"][0].stored.path.read_text()
    scores = read(labelled, "ssl_method_scores")
    assert scores.method.nunique() == 8
    matrices = np.stack(scores.confusion).reshape(-1, 4, 4)
    assert len(np.unique(matrices.sum(axis=2), axis=0)) == 1
    right = matrices.trace(axis1=1, axis2=2) / matrices.sum(axis=(1, 2))
    assert scores.error_rate.tolist() == pytest.approx(1 - right)
    shown = table_after("Methods compared", page).drop(columns="Seeds").stack()
    errors = shown[shown != "–"].map(number_in)
    assert sorted(errors) == pytest.approx(sorted(100 * (1 - right)), abs=0.006)
    assert "FixMatch, pool 90% normal" in errors.index
    bars = {each.get_label(): each for each in figures[0].axes[0].containers}
    for name in ("SAT-SSL", "Supervised", "Feature trees"):
        assert bars[name].datavalues == pytest.approx(errors[name].to_numpy(), abs=0.006)


def test_a_new_seed_costs_only_its_own_trials(labelled, monkeypatch):
    monkeypatch.setattr(planted, "PLANTED_EXAMPLES", 16)
    settings = '[ssl]\nsteps = 3\n[ssl_comparison]\nmethods = ["satssl"]\nlabel_fractions = [0.5]\n'
    configure(labelled, settings + "seeds = 1")
    make(labelled, "ssl_scores")
    configure(labelled, settings + "seeds = 2")
    before = written(labelled)
    outcomes = make(labelled, "ssl_report")
    new = {labelled.root / name for name, _ in written(labelled).items() - before.items()}
    trials = [str(each.part) for each in outcomes["ssl_scores"] if each.stored.path in new]
    assert trials == ["satssl 50% seed 1"]
    page = outcomes["ssl_report"][0].stored.path.read_text()
    row = table_after("Methods compared", page).loc["SAT-SSL, published images and augmentations"]
    assert row.Seeds == "1"


def test_the_tiny_study_of_pictures_runs_on_svhn_files_and_names_what_is_missing(lake, tmp_path):
    configure(lake, '[study]\npreset = "tiny"\n')
    for name, count in (("train", 100), ("test", 20)):
        pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3, count), dtype=np.uint8)
        path = tmp_path / f"{name}_32x32.mat"
        savemat(path, {"X": pixels, "y": np.arange(count)[:, None] % 10 + 1})
        add(lake, "images", path)
    outcomes = make(lake, "study_ssl_pictures")
    scores = read(lake, "ssl_picture_scores")
    assert scores[["dataset", "label_count"]].values.tolist() == [["svhn", 40]] * 5
    assert scores.confusion.map(sum).tolist() == [20] * 5
    found = verdicts(Lake(lake.root), graph()["ssl_picture_scores"], None)
    assert "no cifar10 images" in next(iter(found.values())).reason
    shown = table_after(
        "compared on SVHN", outcomes["study_ssl_pictures"][0].stored.path.read_text()
    )
    assert sorted(shown["40 labels"].map(number_in)) == pytest.approx(
        sorted(100 * scores.error_rate)
    )
