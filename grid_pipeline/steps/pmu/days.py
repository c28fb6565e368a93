"""Each day of the sites' median frequency in a few figures."""

from collections.abc import Iterator

import numpy as np

from grid_pipeline.lake.schema import FLOAT, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, WithMargin
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.signals.quality import median_of_known
from grid_pipeline.steps.days import day_columns, summarise_day
from grid_pipeline.steps.series import DAY, HOUR, Series, days_between, read_series


@step(
    Table(*day_columns(seconds=FLOAT)), "ingest", "pmu", is_daily=True, preview="rms_deviation_hz"
)
def pmu_days(
    pmu_clean: list[WithMargin], band: BandSettings, grid: GridSettings, part: Part
) -> Iterator[Rows]:
    """One row for each day, on the median of the sites that have the grid's nominal frequency."""
    own = [site for site in pmu_clean if site.recording.nominal_hz == round(band.nominal_hz)]
    for day in days_between(*part.bounds) if own else []:
        if not any(len(site.read(["time"], day, day + DAY)) for site in own):
            continue
        traces = np.stack([read_series(s, day - HOUR, day + DAY + HOUR).frequency_hz for s in own])
        series = Series(day - HOUR, 10, median_of_known(traces))
        if row := summarise_day(series, day, band, grid.regulation(band)):
            yield row
