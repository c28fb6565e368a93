"""From NESO's landed files to a clean 1 Hz series."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from grid_pipeline.errors import GridError
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, WithMargin
from grid_pipeline.settings.grid import BandSettings, NesoCleanSettings
from grid_pipeline.signals.cleaning import RANGE_HZ, clean
from grid_pipeline.sources.feeds import LandedRows, MonthRows
from grid_pipeline.sources.parsed import MARGINS
from grid_pipeline.steps.cleaning import (
    CLEAN_CHECKS,
    CLEAN_COLUMNS,
    RAW_CHECKS,
    RAW_COLUMNS,
    CleanMonth,
    raw_chunks,
)

MARGIN = MARGINS["neso"]
CONTEXT = np.timedelta64(31, "m")
"""Longer than any stuck run need be to count."""


@step(Table(*RAW_COLUMNS, margin=MARGIN), "ingest", "neso", checks=RAW_CHECKS)
def neso_raw(rows: Annotated[MonthRows, LandedRows("neso")], notes: Notes) -> Iterator[Rows]:
    """The month's rows from every landed NESO file, in UTC and in order, one for each time."""
    return rows.chunks(notes)


@step(
    Table(*CLEAN_COLUMNS, margin=MARGIN),
    "ingest",
    "neso",
    checks=CLEAN_CHECKS,
    preview="frequency_hz",
)
def neso_clean(
    neso_raw: WithMargin, band: BandSettings, settings: NesoCleanSettings, part: Part, notes: Notes
) -> Iterator[Rows]:
    """One row for each second from the first sample to the last, each with its quality."""
    nominal_hz = neso_raw.stamp.notes["nominal_hz"] or band.nominal_hz
    if abs(nominal_hz - band.nominal_hz) > RANGE_HZ:
        raise GridError(
            f"{part}: the series is near {nominal_hz} Hz, but the band is set for "
            f"{band.nominal_hz:g} Hz. Set the limits under [band] in settings.toml."
        )
    month = CleanMonth(neso_raw, 1, band.nominal_hz)
    for first, last, (times, frequency_hz) in raw_chunks(neso_raw, ["frequency_hz"], CONTEXT):
        span = np.array([first - CONTEXT, last + CONTEXT]).view(np.int64)
        cleaned = clean(
            times,
            frequency_hz,
            rate_hz=1,
            nominal_hz=band.nominal_hz,
            max_gap_s=settings.max_gap_s,
            stuck_s=settings.stuck_s,
            span_us=span.clip(*neso_raw.stamp.notes["reach_us"]),
        )
        yield from month.rows(cleaned, first, last)
    notes |= month.notes()
