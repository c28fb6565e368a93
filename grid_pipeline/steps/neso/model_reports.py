"""The pages on the models of the slow series."""

from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored, read_all
from grid_pipeline.lake.versions import SETTLED_DAYS
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import WarningSettings


@step("page", "train", "neso_learning", is_trained=True)
def classifier_report(
    tctss_encoder: Stored,
    classifier_scores: Stored,
    neso_days: list[Stored],
    band: BandSettings,
    is_simulated: bool,
) -> str:
    """How well the classifiers tell disturbed minutes from calm ones, and on what data."""
    from grid_pipeline.reports.classifiers import classifier_page

    encoder = tctss_encoder.stamp
    facts = encoder.notes | classifier_scores.stamp.notes
    facts |= {"checkpoint": encoder.digest, "is_provisional": encoder.recording.days < SETTLED_DAYS}
    scores, loss = classifier_scores.read().to_pandas(), tctss_encoder.state()["loss"]
    days = read_all(neso_days, ["day", "outline_s", "outline_hz"]).to_pandas()
    return classifier_page(
        scores,
        days,
        loss,
        band,
        facts,
        is_simulated=is_simulated,
        is_neso=encoder.recording.is_neso,
    )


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
