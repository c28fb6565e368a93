"""The pages on the models of the 1 Hz series."""

import numpy as np
import pyarrow as pa

from grid_pipeline.lake.plan import is_settled
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import WarningSettings
from grid_pipeline.steps.series import read_month

PLOTTED_POINTS = 1500


@step("page", "train", "neso_learning", is_trained=True)
def classifier_report(
    tctss_encoder: Stored,
    classifier_scores: Stored,
    neso_clean: list[Stored],
    band: BandSettings,
    is_simulated: bool,
) -> str:
    """The series, the encoder's loss, and every classifier's scores, curves and counts."""
    from grid_pipeline.reports.classifiers import classifier_page
    from grid_pipeline.reports.figures import envelope

    months = []
    for stored in neso_clean:
        series = read_month(stored, np.timedelta64(0, "h"))
        points = max(50, PLOTTED_POINTS // len(neso_clean))
        rows, low, high = envelope(np.arange(len(series.frequency_hz)), series.frequency_hz, points)
        months.append((series.times(rows), low, high))
    encoder = tctss_encoder.stamp
    facts = encoder.notes | classifier_scores.stamp.notes
    facts |= {"checkpoint": encoder.digest, "is_provisional": not is_settled(encoder)}
    scores, loss = classifier_scores.read().to_pandas(), tctss_encoder.state()["loss"]
    return classifier_page(scores, months, loss, band, facts, is_simulated=is_simulated)


@step("page", "train", "neso_learning")
def warning_report(
    warning_scores: pa.Table, band: BandSettings, settings: WarningSettings, is_simulated: bool
) -> str:
    """Early warning beside its rivals: ranking, episodes warned of, false alarms, calibration."""
    from grid_pipeline.learning.early_warning.moments import EVERY_S
    from grid_pipeline.reports.early_warning import warning_page

    scores = warning_scores.to_pandas()
    return warning_page(
        scores,
        is_simulated=is_simulated,
        band=band,
        alarm_share=settings.alarm_share,
        days=scores.moments.max() * EVERY_S / 86_400,
    )
