import numpy as np
import pandas as pd
import pytest

from grid_pipeline.errors import Absent
from grid_pipeline.learning.ssl.event_classifier import peoples_share
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.steps.pmu import classifier, planted
from grid_pipeline.steps.pmu.classes import PROBABILITIES
from grid_pipeline_tests.pages import table_after
from grid_pipeline_tests.support import add, make, read, write_series

SITE = "$a$ <b>"


def add_recording(lake, tmp_path, samples):
    """A spike at 60 s, a ringdown at 180 s and a fall at 300 s, as far as `samples` reach."""
    time = np.arange(4200) / 10
    frequency = 50 + np.random.default_rng(0).normal(0, 4e-4, len(time)).cumsum()
    frequency[600] += 0.1
    frequency[1800:] += (0.05 * np.exp(-time / 5) * np.sin(2 * np.pi * 0.6 * time))[:-1800]
    frequency[3000:] -= (0.2 * (1 - np.exp(-time / 4)))[:-3000]
    path = write_series(
        tmp_path / "a.csv", "2025-01-01", frequency[:samples], "100ms", ("time", "f")
    )
    add(lake, "pmu", path, site=SITE)


@pytest.fixture
def quick(lake, monkeypatch):
    monkeypatch.setattr(planted, "PLANTED_EXAMPLES", 200)
    lake.root.mkdir(exist_ok=True)
    (lake.root / "settings.toml").write_text("[ssl]\nsteps = 80\n[ssl_comparison]\nseeds = 1\n")
    return lake


def test_events_are_named_with_no_labels_and_a_persons_label_then_wins(quick, tmp_path):
    add_recording(quick, tmp_path, 4200)
    make(quick, "pmu_event_classes", "pmu_embeddings")
    classes = read(quick, "pmu_event_classes")
    assert classes.label.tolist() == ["impulse", "transient", "rise_fall"]
    assert set(classes.label_source) == {"planted"}
    assert classes[PROBABILITIES].sum(axis=1).tolist() == pytest.approx([1] * 3)
    assert read(quick, "pmu_embeddings").embedding.map(len).tolist() == [64] * 3

    (tmp_path / "labels.csv").write_text(
        f"site,time,label\n{SITE},2025-01-01 00:01:07,normal\nother,2025-01-01 00:03:00,normal\n"
    )
    add(quick, "labels", tmp_path / "labels.csv")
    outcomes = make(quick, "ssl_report")
    classes = read(quick, "pmu_event_classes")
    assert classes.label.tolist() == ["normal", "transient", "rise_fall"]
    assert classes.labelled_by.tolist() == ["person", "model", "model"]
    assert set(classes.label_source) == {"people and planted"}
    assert outcomes["satssl_model"][0].stored.stamp.notes["unused_labels"] == 1
    assert all("too few" in outcome.verdict.reason for outcome in outcomes["ssl_scores"])
    page = outcomes["ssl_report"][0].stored.path.read_text()
    assert "$a$ &lt;b&gt;" in page and SITE not in page
    counts = table_after("Events by class", page).loc[SITE].to_dict()
    assert counts == {"normal": "1", "impulse": "0", "transient": "1", "rise_fall": "1"}


def test_a_model_is_judged_on_events_planted_in_the_held_out_time(quick, tmp_path):
    add_recording(quick, tmp_path, 4200)
    outcomes = make(quick, "satssl_model")
    model, clean, events = (
        outcomes[n][0].stored for n in ("satssl_model", "pmu_clean", "pmu_events")
    )
    inputs = [clean], [events], None, ScreenSettings()
    since = np.datetime64("2025-01-01T00:03:30", "us")
    assert classifier.held_out_accuracy(model.state(), since, *inputs) > 0.8
    with pytest.raises(Absent, match="no calm"):
        classifier.held_out_accuracy(model.state(), since + np.timedelta64(1, "D"), *inputs)


def test_a_calm_recording_has_a_report_and_no_classes(quick, tmp_path):
    add_recording(quick, tmp_path, 550)
    assert make(quick, "ssl_report")["ssl_report"][0].verdict.state == "current"
    assert read(quick, "pmu_event_classes").empty


def test_three_seconds_are_too_little_and_the_reason_says_so(quick, tmp_path):
    add_recording(quick, tmp_path, 30)
    assert "too little calm" in make(quick, "ssl_report")["ssl_report"][0].verdict.reason


def test_peoples_labels_fill_more_of_each_batch_as_they_arrive():
    assert [peoples_share(count) for count in (0, 5, 20, 1000)] == [0, 0.2, 0.5, 0.8]


def test_the_real_events_are_named_rightly_with_no_labels(lake, real_data):
    add(lake, "pmu", real_data / "pmu/fingrid_trip.csv", site="FI", timezone="Europe/Helsinki")
    add(lake, "pmu", real_data / "pmu/oklahoma.csv", site="OK")
    add(lake, "pmu", real_data / "pmu/gmlc_events.csv", start="2020-01-01T00:00:00")
    make(lake, "pmu_event_classes")
    classes = read(lake, "pmu_event_classes")
    is_ringdown = (
        classes.start_time - pd.Timestamp("2020-01-01 00:00:20Z")
    ).abs().dt.total_seconds() < 5
    assert classes.label[is_ringdown].tolist() == ["transient"] * 2
    assert classes.label[~is_ringdown].tolist() == ["rise_fall"] * 6


def test_a_dead_site_and_labels_for_no_site_leave_the_rest_classified(quick, tmp_path):
    add_recording(quick, tmp_path, 1000)
    dead = write_series(tmp_path / "b.csv", "2025-01-01", [50] + [0] * 999, "100ms", ("time", "f"))
    add(quick, "pmu", dead, site="#dead")
    (tmp_path / "labels.csv").write_text("site,time,label\nother,2025-01-01 00:01:00,normal\n")
    add(quick, "labels", tmp_path / "labels.csv")
    assert make(quick, "ssl_report")["ssl_report"][0].verdict.state == "current"
    classes = read(quick, "pmu_event_classes")
    assert classes[["label", "label_source"]].values.tolist() == [["impulse", "planted"]]


def test_a_declared_class_is_learned_once_it_has_enough_examples(quick, tmp_path):
    """Nine triangular dips of 12 s, like nothing that is planted."""
    frequency = 50 + np.random.default_rng(0).normal(0, 4e-4, 30_000).cumsum()
    for onset in range(3000, 30_000, 3000):
        frequency[onset : onset + 120] -= 0.3 * np.bartlett(120)
    path = write_series(tmp_path / "a.csv", "2025-01-01", frequency, "100ms", ("time", "f"))
    add(quick, "pmu", path, site="A")
    quick.change_setting("classes", "extra", ["islanding"])
    for count, expected in ((4, 4), (5, 9)):
        rows = "".join(f"A,2025-01-01 00:{5 * n:02}:00,islanding\n" for n in range(1, count + 1))
        (tmp_path / "labels.csv").write_text(f"site,time,label\n{rows}")
        add(quick, "labels", tmp_path / "labels.csv")
        make(quick, "pmu_event_classes")
        make(quick, "disturbances")
        assert read(quick, "disturbances").label.tolist().count("islanding") == expected
    assert read(quick, "disturbances").labelled_by.tolist() == ["person"] * 5 + ["model"] * 4
    assert make(quick, "ssl_report")["ssl_report"][0].verdict.state == "current"
