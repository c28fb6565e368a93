"""Sudden, lasting changes of the 1 Hz series, whether or not they leave the band."""

import numpy as np

from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import BOOL, FLOAT, TEXT, TIME, Column, Rows, Table
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.settings.screen import TripSettings
from grid_pipeline.signals.event_measures import furthest_move, steepest_rocof
from grid_pipeline.signals.screening.trips import SCHEDULED_WITHIN_S, find_trips, is_scheduled
from grid_pipeline.signals.summaries.excursions import is_outside
from grid_pipeline.steps.neso.measured import each_second_only
from grid_pipeline.steps.series import read_part

NESO_TRIPS = Table(
    Column("start_time", TIME, "The onset."),
    Column("end_time", TIME, "When the screen's flags end."),
    Column("direction", TEXT, "`low` where generation was lost, `high` where demand was."),
    Column("size_hz", FLOAT, "The furthest move from the level before: negative for a fall."),
    Column("extreme_hz", FLOAT, "The frequency at that furthest point."),
    Column("max_rocof_hz_per_s", FLOAT, "The size of the largest one-second step."),
    Column("leaves_band", BOOL, "Whether that extreme is outside the band."),
    Column(
        "is_on_half_hour",
        BOOL,
        f"It began within {SCHEDULED_WITHIN_S} s of the start of a market period, which in Great "
        "Britain is a half hour. So it may be a scheduled change and not a fault.",
    ),
)
EACH_SECOND = Check(
    "sampled_each_second",
    "The series has a sample each second, which trips need.",
    lambda notes: not notes["not_searched"],
    shows="not_searched",
)
TOO_SLOW = "trips need a sample each second, so none is looked for where the series is slower"


@step(NESO_TRIPS, "ingest", "neso", is_daily=True, checks=[EACH_SECOND], preview="size_hz")
def neso_trips(
    neso_clean: WithMargin,
    band: BandSettings,
    settings: TripSettings,
    grid: GridSettings,
    notes: Notes,
) -> Rows:
    """One row for each sudden and lasting rise or fall. Slow drifts and spikes are left out."""
    series = read_part(neso_clean)
    frequency_hz = each_second_only(neso_clean, series)
    notes["not_searched"] = [TOO_SLOW] if neso_clean.recording.sample_step_s > 1 else []
    onsets, stops, _ = find_trips(frequency_hz, settings=settings)
    spans = list(zip(onsets, stops, strict=True))
    moves = [furthest_move(frequency_hz, *span, rate_hz=1) for span in spans]
    size_hz = np.array([move.size_hz for move in moves])
    extreme_hz = frequency_hz[[move.at for move in moves]]
    rocof = [steepest_rocof(frequency_hz, *span, rate_hz=1) for span in spans]
    onsets_s = series.times(onsets).astype("datetime64[s]").astype(np.int64)
    return {
        "start_time": series.times(onsets),
        "end_time": series.times(stops),
        "direction": np.where(size_hz < 0, "low", "high"),
        "size_hz": size_hz.round(6),
        "extreme_hz": extreme_hz.round(6),
        "max_rocof_hz_per_s": np.round(rocof, 6),
        "leaves_band": is_outside(extreme_hz.round(6), band.low_hz, band.high_hz),
        "is_on_half_hour": is_scheduled(onsets_s, grid.market_period_s),
    }
