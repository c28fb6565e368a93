"""Each day of the slow series in a few figures."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from grid_pipeline.lake.schema import INT, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, WithMargin
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.signals.summaries.drift import level_counts, step_counts
from grid_pipeline.steps.days import day_columns, summarise_day
from grid_pipeline.steps.series import read_part

DISTRIBUTIONS = (
    Column("level_counts", pa.list_(INT), "Seconds at each deviation: −0.3 to 0.3 Hz by 0.01."),
    Column("step_counts", pa.list_(INT), "One-second steps of each size: 0 to 15 mHz by 1."),
)
NESO_DAYS = Table(
    *day_columns(seconds=INT),
    Column("excursions", INT, "Rows of `neso_events` that start on this day."),
    Column("trips", INT, "Rows of `neso_trips` on this day, that are not `is_on_half_hour`."),
    *DISTRIBUTIONS,
)


@step(NESO_DAYS, "ingest", "neso", is_daily=True, preview="rms_deviation_hz")
def neso_days(
    neso_clean: WithMargin,
    neso_excursions: pa.Table,
    neso_trips: pa.Table,
    band: BandSettings,
    grid: GridSettings,
    part: Part,
) -> Iterator[Rows]:
    """One row for each day: its spread, extremes, time outside the band and counts of events."""
    series = read_part(neso_clean)
    if row := summarise_day(series, part.bounds[0], band, grid.regulation(band)):
        today_hz = series.frequency_hz[slice(*series.indices(np.array(part.bounds)).clip(0))]
        yield row | {
            "excursions": np.sum(~neso_excursions["is_continued"].to_numpy()),
            "trips": np.sum(~neso_trips["is_on_half_hour"].to_numpy()),
            "level_counts": level_counts(today_hz - band.nominal_hz)[None],
            "step_counts": step_counts(today_hz)[None],
        }
