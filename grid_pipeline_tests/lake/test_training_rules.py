import shutil

import numpy as np
import pytest

from grid_pipeline.errors import GridError
from grid_pipeline.lake import training
from grid_pipeline.lake.files import read_state
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.retrain import restore, retrain
from grid_pipeline.lake.versions import versions
from grid_pipeline_tests.support import add, make, wander, write_series


def learned(lake):
    return read_state(lake.models / "mean.parquet")["mean"]


@pytest.fixture
def settled(toy):
    toy.data["2023-01"] = [1] * 30
    toy.run()
    return toy


def test_a_provisional_model_follows_its_data(lake, toy):
    toy.data["2023-01"] = [1] * 10
    toy.run()
    toy.data["2023-02"] = [3] * 10
    assert "mean" in toy.run()
    assert learned(lake) == 2


def test_after_28_days_a_new_month_is_only_scored(settled):
    settled.data["2023-02"] = [3] * 10
    assert settled.run() == ["days 2023-02", "excess 2023-02"]
    assert settled.status()["mean"].state == "current"


@pytest.mark.parametrize("change", [{"2023-01": [2] * 30}, {"2023-03": [2]}])
def test_a_revised_or_removed_training_month_only_outdates_the_model(lake, settled, change):
    settled.data = change
    assert "mean" not in settled.run()
    assert (settled.status()["mean"].state, learned(lake)) == ("outdated", 1)


def test_a_changed_setting_retrains_on_the_recorded_months(lake, settled):
    settled.data["2023-02"] = [3] * 10
    lake.change_setting("windows", "length_s", 120)
    settled.run()
    assert learned(lake) == 2


def test_the_training_months_are_a_setting(lake, settled):
    settled.data["2023-02"] = [3] * 10
    lake.change_setting("training", "months", ["2023-02"])
    settled.run()
    assert learned(lake) == 3


def test_a_better_model_replaces_the_old_and_the_old_can_be_restored(lake, settled):
    settled.data["2023-03"] = [3] * 30
    settled.run()
    assert retrain(Lake(lake.root), settled.model).startswith("replaced")
    assert learned(lake) == (30 * 1 + 18 * 3) / 48  # the last fifth of 60 days was held out
    assert settled.status()["excess 2023-01"].reason == "mean changed"
    assert "mean" not in settled.run()
    first = next(s for s in versions(lake, "mean") if s.notes["months"] == ["2023-01"])
    restore(Lake(lake.root), settled.model, first)
    assert settled.run() == ["excess 2023-01", "excess 2023-03"]
    assert learned(lake) == 1
    lake.change_setting("windows", "length_s", 120)
    with pytest.raises(GridError, match=r"windows\.length_s changed from 60 to 120"):
        restore(Lake(lake.root), settled.model, first)


def test_a_worse_model_needs_force(lake, settled):
    settled.data["2023-03"] = [9] * 18 + [1] * 12
    settled.run()
    assert retrain(Lake(lake.root), settled.model).startswith("kept")
    assert learned(lake) == 1
    retrain(Lake(lake.root), settled.model, is_forced=True)
    assert learned(lake) == 4


def test_interrupted_training_finds_its_progress_unless_its_inputs_changed(toy):
    found = []

    def interrupt(snapshot):
        found.append(snapshot.load())
        snapshot.save({"step": np.array(len(found))})
        raise KeyboardInterrupt

    toy.hook = interrupt
    for data in ([1, 2], [1, 2], [1, 5]):
        toy.data["2023-01"] = data
        with pytest.raises(KeyboardInterrupt):
            toy.run()
    assert found == [None, {"step": 1}, None]


def test_a_settled_model_is_not_applied_to_features_from_newer_code(lake, settled, monkeypatch):
    settled.data["2023-02"] = [3] * 10
    settled.run()
    version = training.code_version
    monkeypatch.setattr(training, "code_version", lambda f: version(f) + f.__name__)
    status = settled.status()
    assert "the model's features" in status["mean"].reason
    assert status["excess 2023-02"].state == "stale"
    assert "mean" in settled.run()
    assert versions(lake, "mean")[-1].recording.months == ["2023-01"]


def test_the_landing_folder_brings_back_the_model_in_use(lake, settled, tmp_path):
    first = versions(lake, "mean")[0]
    settled.data["2023-03"] = [3] * 30
    retrain(Lake(lake.root), settled.model)
    restore(Lake(lake.root), settled.model, first)
    shutil.copytree(lake.landing, tmp_path / "backup/landing")
    assert "mean" not in settled.run(tmp_path / "backup")
    assert learned(Lake(tmp_path / "backup")) == 1


def test_a_growing_day_does_not_train_a_young_model_again_and_again(lake, tmp_path):
    def land(start):
        add(lake, "neso", write_series(tmp_path / "a.csv", start, wander(600)))
        return make(lake, "tctss_encoder")["tctss_encoder"][0].stored.stamp.notes["windows"]

    lake.change_setting("encoder", "epochs", 1)
    starts = [*(f"2023-01-1{day} 12:00" for day in range(4)), "2023-01-13 23:50"]
    assert [land(start) for start in starts] == [10, 20, 30, 30, 50]
