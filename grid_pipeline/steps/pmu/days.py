"""Each day of the sites' median frequency in a few figures."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.durations import HOUR
from grid_pipeline.lake.schema import FLOAT, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, WithMargin
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.signals.disturbance_measures import median_trace
from grid_pipeline.steps.days import day_columns, summarise_day
from grid_pipeline.steps.series import Series, read_series

SITE_HOURS = 300
"""How much is held at once, so that memory does not grow with the number of sites."""


@step(
    Table(*day_columns(seconds=FLOAT)), "ingest", "pmu", is_daily=True, preview="rms_deviation_hz"
)
def pmu_days(
    pmu_clean: list[WithMargin], band: BandSettings, grid: GridSettings, part: Part
) -> Iterator[Rows]:
    """One row for each day, on the median of the sites that have the grid's nominal frequency."""
    own = [site for site in pmu_clean if site.recording.nominal_hz == round(band.nominal_hz)]
    if not own:
        return
    midnight, end = part.bounds
    first = max(midnight, min(site.recording.first for site in own)).astype("datetime64[h]") - HOUR
    last = min(end, max(site.recording.last for site in own)).astype("datetime64[h]") + 2 * HOUR
    edges = [*np.arange(first, last, max(1, SITE_HOURS // len(own)) * HOUR), last]
    medians = [
        median_trace(np.stack([read_series(site, *span).frequency_hz for site in own]))
        for span in pairwise(edges)
    ]
    series = Series(first.astype("datetime64[us]"), PMU_RATE_HZ, np.concatenate(medians))
    if row := summarise_day(series, midnight, band, grid.regulation(band)):
        yield row
