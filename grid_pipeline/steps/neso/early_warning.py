"""Early warning: its model, each month's probabilities, and its held-out scores and their page."""

from functools import partial

import numpy as np

from grid_pipeline.arrays import State
from grid_pipeline.durations import HOUR
from grid_pipeline.errors import Absent
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.schema import (
    BOOL,
    FLOAT,
    FLOAT32,
    INT,
    TEXT,
    TIME,
    VECTOR,
    Column,
    Rows,
    Table,
    as_columns,
)
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored, WithMargin
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import WarningSettings
from grid_pipeline.steps.neso.measured import epoch_seconds, measured_only, read_latest_days
from grid_pipeline.steps.series import read_part, read_series

NESO_WARNINGS = Table(
    Column("time", TIME, "Every fifth second whose last minute was measured and in band."),
    Column("probability_60s", FLOAT32, "The probability of leaving the band within 60 s."),
    Column("probability_300s", FLOAT32, "The same within 300 s."),
    Column("is_alarm_60s", BOOL, "Whether the 60 s probability is above the alarm threshold."),
    Column("is_alarm_300s", BOOL, "The same for 300 s."),
)
Optional = partial(Column, is_nullable=True)
WARNING_SCORES = Table(
    Column("method", TEXT, "`model`, `model_with_embeddings`, `level_rule` or `ar_forecast`."),
    Column("horizon_s", INT, "How far ahead the warning looks."),
    Column("moments", INT, "Moments scored, each by a model that was fitted on other days."),
    Optional("roc_auc", FLOAT, "The area under the ROC curve."),
    Optional("roc_auc_low", FLOAT, "The low end of its 95% interval, from resampling days."),
    Optional("roc_auc_high", FLOAT, "The high end."),
    Optional("average_precision", FLOAT, "The area under precision and recall."),
    Optional("average_precision_low", FLOAT, "The low end of its 95% interval."),
    Optional("average_precision_high", FLOAT, "The high end."),
    Column("episodes", INT, "Excursions that began after a minute in band."),
    Column("episodes_warned", INT, "Those with an alarm within the horizon before them."),
    Optional("median_lead_s", FLOAT, "From the first such alarm to the excursion."),
    Column("false_alarms_per_day", FLOAT, "Alarms that no excursion followed."),
    Optional("brier", FLOAT, "The mean squared error of the probabilities."),
    Optional("calibration_error", FLOAT, "The mean gap between predicted and observed rates."),
    Optional("predicted_rates", VECTOR, "The mean probability in each bin of probabilities."),
    Optional("observed_rates", VECTOR, "How often frequency left the band, in the same bins."),
    Optional("reason", TEXT, "Why there are no ranking scores."),
)


def judge_warning(model: State, since: Time, neso_clean: list[Stored], band: BandSettings) -> float:
    """From `since` on, how far the Brier score is below 1, as a mean over the horizons."""
    from grid_pipeline.learning.early_warning.forecast import warn
    from grid_pipeline.learning.early_warning.moments import Moments

    errors = []
    for stored in (stored for stored in neso_clean if stored.recording.last > since):
        series = read_series(stored, since, stored.recording.last.astype("datetime64[s]"))
        moments = Moments(measured_only(stored, series), epoch_seconds(series.start), band)
        for horizon_s, (probabilities, _) in warn(model, moments).items():
            extremes = moments.coming_extremes(horizon_s)
            does_leave = (extremes > moments.limits).any(axis=0)
            errors.append(np.square(probabilities - does_leave)[np.isfinite(extremes[0])])
    if not sum(map(len, errors)):
        raise Absent("The held-out time has no minute in band to judge early warning on.")
    return float(1 - np.concatenate(errors).mean())


@step("model", "train", "neso_learning", is_trained=True, judge=judge_warning)
def warning_model(neso_clean: list[Stored], band: BandSettings, settings: WarningSettings) -> State:
    """Linear models of how far frequency will go in the next 60 s and 300 s."""
    from grid_pipeline.learning.early_warning.forecast import fit_warning
    from grid_pipeline.learning.early_warning.moments import Moments

    return fit_warning(Moments(read_latest_days(neso_clean, settings.days), 0, band), settings)


@step(NESO_WARNINGS, "score", "neso_learning", is_daily=True, preview="probability_300s")
def neso_warnings(neso_clean: WithMargin, warning_model: State, band: BandSettings) -> Rows:
    """The probability of leaving the band soon, every five seconds, from past samples only."""
    from grid_pipeline.learning.early_warning.forecast import warn
    from grid_pipeline.learning.early_warning.moments import Moments

    series = read_part(neso_clean, 3 * HOUR)
    moments = Moments(measured_only(neso_clean, series), epoch_seconds(series.start), band)
    columns = {"time": series.times(moments.rows)}
    for horizon_s, (probabilities, is_alarm) in warn(warning_model, moments).items():
        columns[f"probability_{horizon_s}s"] = probabilities.round(5).astype(np.float32)
        columns[f"is_alarm_{horizon_s}s"] = is_alarm
    return columns


@step(WARNING_SCORES, "train", "neso_learning", is_trained=True)
def warning_scores(
    warning_model: Stored,
    tctss_encoder: State | None,
    neso_clean: list[Stored],
    band: BandSettings,
    settings: WarningSettings,
) -> Rows:
    """Early warning on held-out days, beside the level rule and an autoregressive forecast."""
    from grid_pipeline.learning.early_warning.evaluation import evaluate_warning
    from grid_pipeline.learning.early_warning.moments import Moments
    from grid_pipeline.learning.tctss.encoder import embed

    moments = Moments(read_latest_days(neso_clean, settings.days), 0, band)
    embedder = partial(embed, tctss_encoder) if tctss_encoder else None
    return as_columns(evaluate_warning(moments, settings, embedder), WARNING_SCORES)


@step("page", "train", "neso_learning")
def warning_report(
    warning_scores: Stored, band: BandSettings, settings: WarningSettings, is_simulated: bool
) -> str:
    """How often leaving the band is foreseen, and at what cost in false alarms."""
    from grid_pipeline.learning.early_warning.moments import EVERY_S
    from grid_pipeline.reports.early_warning import warning_page

    scores = warning_scores.read().to_pandas()
    return warning_page(
        scores,
        band=band,
        alarm_share=settings.alarm_share,
        seconds=scores.moments.max() * EVERY_S,
        months=warning_scores.recording.months,
        is_simulated=is_simulated,
        is_neso=warning_scores.recording.is_neso,
    )
