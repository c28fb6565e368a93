import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import spearmanr

from grid_pipeline.errors import Absent
from grid_pipeline.learning.early_warning import evaluation
from grid_pipeline.learning.early_warning.evaluation import day_folds, evaluate_warning
from grid_pipeline.learning.early_warning.forecast import fit_warning, warn
from grid_pipeline.learning.early_warning.moments import Moments
from grid_pipeline.learning.early_warning.rivals import ar_forecast
from grid_pipeline.learning.early_warning.scores import alarm_scores
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import WarningSettings

BAND, DAY = BandSettings(), 86_400
OTHER_BAND = BandSettings(
    nominal_hz=60, low_hz=59.964, high_hz=60.05, statutory_low_hz=59, statutory_high_hz=61
)


def drifting(length, spread_hz=0.08, seed=0):
    steps = np.random.default_rng(seed).normal(0, spread_hz * np.sqrt(1 - 0.995**2), length)
    return lfilter([1], [1, -0.995], steps)


@pytest.fixture(scope="module")
def model():
    return fit_warning(Moments(50 + drifting(DAY // 2), 0, BAND), WarningSettings())


@settings(max_examples=20)
@given(st.integers(60, 7999), st.sampled_from([np.nan, 49.0, 50.0, 50.7]), st.integers(0, 3599))
def test_later_samples_change_nothing(model, cut, later, start_s):
    series = 50 + drifting(8000, seed=1)
    series[:3] = series[500:503] = series[2000:2400] = np.nan
    whole = Moments(series, start_s, BAND)
    expected, count = warn(model, whole), (whole.rows < cut).sum()
    for changed in (series[:cut], np.where(np.arange(8000) < cut, series, later)):
        moments = Moments(changed, start_s, BAND)
        assert moments.rows[moments.rows < cut].tolist() == whole.rows[:count].tolist()
        for horizon_s, (probabilities, _) in warn(model, moments).items():
            np.testing.assert_allclose(
                probabilities[:count], expected[horizon_s][0][:count], 1e-6, 1e-12
            )


def test_moments_need_a_minute_in_band_and_a_limit_is_inside():
    series = np.full(400, 50.0)
    series[80], series[200] = 49.8, 49.799
    moments = Moments(series, 0, BAND)
    assert moments.rows.tolist() == [*range(60, 200, 5), *range(260, 400, 5)]
    extremes = moments.coming_extremes(60)
    assert moments.rows[(extremes > moments.limits).any(axis=0)].tolist() == [*range(140, 200, 5)]
    assert moments.rows[np.isnan(extremes[0])].tolist() == [*range(350, 400, 5)]


def test_probabilities_are_calibrated_on_another_grid_with_an_uneven_band():
    training, test = (
        Moments(60 + drifting(3 * DAY, 0.016, seed), 0, OTHER_BAND) for seed in (0, 1)
    )
    warnings = warn(fit_warning(training, WarningSettings()), test)
    for horizon_s, (probabilities, is_alarm) in warnings.items():
        left = (test.coming_extremes(horizon_s) > test.limits).any(axis=0)
        for chosen in (probabilities < 0.2, probabilities >= 0.2):
            assert probabilities[chosen].mean() == pytest.approx(left[chosen].mean(), rel=0.3)
        assert is_alarm.mean() == pytest.approx(0.01, abs=0.005)
    assert (warnings[300][0] >= warnings[60][0]).all()


@pytest.mark.parametrize("spread_hz", [0.0005, 0.01])
def test_a_grid_that_never_nears_the_band_gets_small_probabilities(spread_hz):
    moments = Moments(50 + drifting(DAY // 3, spread_hz), 0, BAND)
    probabilities, is_alarm = warn(fit_warning(moments, WarningSettings()), moments)[300]
    assert probabilities.max() < 0.001
    assert not is_alarm.any()


def test_ten_minutes_are_too_little_to_learn_from():
    with pytest.raises(Absent, match="6 hours"):
        fit_warning(Moments(50 + drifting(600), 0, BAND), WarningSettings())


def test_the_ar_forecast_of_a_first_order_process_ranks_by_the_level():
    moments = Moments(50 + drifting(DAY), 0, BAND)
    every = np.arange(len(moments.rows))
    scores = ar_forecast(moments, 60, every)(every)
    assert spearmanr(scores, abs(moments.levels[0])).statistic > 0.97


def test_no_training_moment_looks_into_the_day_left_out():
    times_s = np.arange(0, 3 * DAY, 5)
    for day, (is_training, is_test) in enumerate(day_folds(times_s)):
        assert (is_test == (times_s // DAY == day)).all()
        assert day not in np.r_[times_s[is_training], times_s[is_training] + 300] // DAY


def test_alarms_are_counted_as_in_a_day_worked_by_hand():
    times_s, onsets_s = np.arange(0, DAY, 5), np.array([1000, 5000])
    labels = ((times_s[:, None] < onsets_s) & (times_s[:, None] >= onsets_s - 60)).any(axis=1)
    is_alarm = np.isin(times_s, [930, 960, 965, 3000, 3030, 4900])
    assert alarm_scores(times_s, is_alarm, labels, onsets_s, 60) == {
        "episodes": 2,
        "episodes_warned": 1,
        "median_lead_s": 40,
        "false_alarms_per_day": 2,
    }


def test_embedding_only_some_moments_gives_the_figures_of_embedding_all(monkeypatch):
    moments, counts = Moments(50 + drifting(2 * DAY), 0, BAND), []

    def figures(risky_for_each_alarm):
        monkeypatch.setattr(evaluation, "EMBEDDED_FOR_EACH_ALARM", risky_for_each_alarm)
        rows = evaluate_warning(moments, WarningSettings(), lambda m: counts.append(len(m)) or m)
        return pd.DataFrame(rows).query("method == 'model_with_embeddings'")

    monkeypatch.setattr(evaluation, "MAX_TRAINING_MOMENTS", 3000)
    some, every = figures(evaluation.EMBEDDED_FOR_EACH_ALARM), figures(100)
    assert counts[0] < 0.4 * counts[-1] and counts[-1] == len(moments.rows)
    for name in ("roc_auc", "average_precision", "brier", "false_alarms_per_day", "median_lead_s"):
        assert some[name].tolist() == pytest.approx(every[name].tolist(), rel=0.02)


def test_on_the_real_week_the_model_halves_what_the_level_rule_misses(real_data):
    week = pd.read_csv(real_data / "neso" / "fnew-2026-6.zip").f.to_numpy()
    scores = pd.DataFrame(evaluate_warning(Moments(week, 0, BAND), WarningSettings()))
    rule, model = (scores[scores.method == method] for method in ("level_rule", "model"))
    assert rule.roc_auc.tolist() == pytest.approx([0.921, 0.752], abs=0.001)
    assert rule.average_precision.tolist() == pytest.approx([0.285, 0.161], abs=0.001)
    assert (model.roc_auc.round(3) >= [0.96, 0.876]).all()
    assert (model.average_precision.to_numpy() >= rule.average_precision.to_numpy()).all()
