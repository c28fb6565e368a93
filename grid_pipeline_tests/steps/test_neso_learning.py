import numpy as np
import pytest

from grid_pipeline.errors import Absent
from grid_pipeline.settings.tctss import SampleSettings
from grid_pipeline.sources.simulator.national import simulate_gb
from grid_pipeline.steps.neso.encoder import judge_encoder
from grid_pipeline.steps.neso.measured import read_latest_days
from grid_pipeline.steps.neso.training_windows import read_windows
from grid_pipeline_tests.pages import number_in, table_after
from grid_pipeline_tests.support import add, make, read, wander, write_series

EVERYTHING = ("classifier_report", "neso_scores", "neso_warnings", "warning_report")


def land(lake, tmp_path, values, start="2024-03-01", settings="[encoder]\nepochs = 1\n"):
    (lake.root / "settings.toml").write_text(settings)
    add(lake, "neso", write_series(tmp_path / f"{start[:10]}.csv", start, values))


def stored(outcomes, name):
    return [outcome.stored for outcome in outcomes[name]]


@pytest.mark.parametrize(("length", "disturbed"), [(600, 0), (600, 1), (600, 5), (9000, 1)])
def test_too_few_disturbances_give_reasons_and_a_report(lake, tmp_path, length, disturbed):
    values = wander(length)
    values[30 : 60 * disturbed : 60] = values[31 : 60 * disturbed : 60] = 49.79
    land(lake, tmp_path, values)
    outcomes = make(lake, *EVERYTHING)
    scores = read(lake, "classifier_scores")
    assert (scores.roc_auc.isna() == scores.reason.notna()).all()
    assert "Not scored" in (lake.reports / "classifier_report.html").read_text()
    assert ("need 5 disturbed" in outcomes["neso_scores"][0].verdict.reason) == (disturbed < 5)
    assert "6 hours" in outcomes["warning_report"][0].verdict.reason


@pytest.mark.parametrize("values", [wander(3), np.full(900, 49.9)], ids=["three rows", "stuck"])
def test_with_no_complete_window_every_model_says_what_it_lacks(lake, tmp_path, values):
    land(lake, tmp_path, values)
    outcomes = make(lake, *EVERYTHING)
    assert all("Add more" in outcomes[name][0].verdict.reason for name in EVERYTHING)


def test_windows_with_nulls_are_left_out_and_the_rest_are_thinned(lake, tmp_path):
    values = wander(60 * 400)
    values[70:100] = np.nan
    land(lake, tmp_path, values, start="2024-02-29 21:00")
    windows = stored(make(lake, "neso_windows"), "neso_windows")
    assert len(read_windows(windows, SampleSettings()).labels) == 399
    thinned = read_windows(windows, SampleSettings(max_windows=100))
    assert len(thinned.labels) == pytest.approx(100, abs=2)
    assert np.diff(thinned.starts_s).max() <= 60 * 9


def test_the_latest_days_keep_the_clock_and_hide_interpolated_samples(lake, tmp_path):
    values = wander(600)
    values[100:102] = np.nan
    for start in ("2024-01-05 00:00", "2024-01-20 07:00", "2024-03-01 00:30"):
        land(lake, tmp_path, values, start)
    days = read_latest_days(stored(make(lake, "neso_clean"), "neso_clean"), 2).reshape(3, 86_400)
    np.testing.assert_array_equal(days[0, 7 * 3600 :][:600], values)
    np.testing.assert_array_equal(days[2, 1800:2400], values)
    assert np.isfinite(days).sum() == 2 * 598


def test_warnings_cross_a_months_end_and_their_scores_reach_a_page(lake, tmp_path):
    land(lake, tmp_path, simulate_gb(16 * 3600, seed=1), start="2024-02-29 16:00")
    make(lake, "neso_warnings", "warning_report")
    warnings = read(lake, "neso_warnings")
    assert warnings.time.is_unique and "2024-03-01 00:00:00+00:00" in set(warnings.time.astype(str))
    assert warnings.probability_60s.between(0, warnings.probability_300s).all()
    assert len(read(lake, "warning_scores")) == 8
    page = (lake.reports / "warning_report.html").read_text()
    for row in read(lake, "warning_scores").query("method != 'ar_forecast'").itertuples():
        name = row.method.replace("_", " ").capitalize()
        shown = table_after(f"<h2>Within {row.horizon_s} s", page).loc[name]
        assert number_in(shown["ROC-AUC"]) == pytest.approx(row.roc_auc, abs=6e-4)
        assert shown["Episodes warned of"] == f"{row.episodes_warned} of {row.episodes}"


def test_the_judge_prefers_a_working_encoder_and_needs_later_disturbances(lake, tmp_path):
    values = wander(60 * 200)
    values.reshape(-1, 60)[5:150:10] -= 0.25
    land(lake, tmp_path, values)
    outcomes = make(lake, "tctss_encoder")
    model, windows = stored(outcomes, "tctss_encoder")[0].state(), stored(outcomes, "neso_windows")
    blind = model | {"encoder.head.weight": 0 * model["encoder.head.weight"]}

    def judge(state, since):
        return judge_encoder(state, np.datetime64(since), windows, SampleSettings())

    assert judge(model, "2024-03-01T01:40") == 1
    assert judge(blind, "2024-03-01T01:40") == pytest.approx(5 / 100)
    with pytest.raises(Absent, match="no disturbance in the held-out"):
        judge(model, "2024-03-01T03:00")
