"""Each day of the slow series in a few figures."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from grid_pipeline.lake.schema import INT, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.signals.drift import level_counts, step_counts
from grid_pipeline.steps.days import day_columns, summarise_day
from grid_pipeline.steps.series import read_days

DISTRIBUTIONS = (
    Column("level_counts", pa.list_(INT), "Seconds at each deviation: −0.3 to 0.3 Hz by 0.01."),
    Column("step_counts", pa.list_(INT), "One-second steps of each size: 0 to 15 mHz by 1."),
)
NESO_DAYS = Table(
    *day_columns(seconds=INT),
    Column("excursions", INT, "Rows of `neso_events` that start on this day."),
    Column("trips", INT, "Rows of `neso_trips` that start on this day, and not on a half hour."),
    *DISTRIBUTIONS,
)


@step(NESO_DAYS, "ingest", "neso", is_daily=True, preview="rms_deviation_hz")
def neso_days(
    neso_clean: WithMargin,
    neso_excursions: pa.Table,
    neso_trips: pa.Table,
    band: BandSettings,
    grid: GridSettings,
) -> Iterator[Rows]:
    """One row for each day: its spread, extremes, time outside the band and counts of events."""
    begun = neso_excursions.filter(~neso_excursions["is_continued"].to_numpy())
    excursion_days = begun["start_time"].to_numpy().astype("datetime64[D]")
    trip_days = neso_trips["start_time"].to_numpy().astype("datetime64[D]")
    trip_days = trip_days[~neso_trips["is_on_half_hour"].to_numpy()]
    for day, end, series in read_days(neso_clean):
        if row := summarise_day(series, day, band, grid.regulation(band)):
            today_hz = series.frequency_hz[max(0, series.indices(day)) : series.indices(end)]
            yield row | {
                "excursions": np.sum(excursion_days == day),
                "trips": np.sum(trip_days == day),
                "level_counts": level_counts(today_hz - band.nominal_hz)[None],
                "step_counts": step_counts(today_hz)[None],
            }
