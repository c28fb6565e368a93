"""From NESO's landed files to a clean 1 Hz series."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from grid_pipeline.errors import GridError
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.months import month_bounds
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
)

MARGIN = MARGINS["neso"]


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
    assert part.month is not None
    raw = neso_raw.read()
    frequency_hz = raw["frequency_hz"].to_numpy()
    usual = np.median(frequency_hz[:: len(raw) // 1000 + 1])
    if abs(usual - band.nominal_hz) > RANGE_HZ and 48 < usual < 62:
        raise GridError(
            f"{part}: the series is near {usual:.0f} Hz, but the band is set for "
            f"{band.nominal_hz:g} Hz. Set the limits under [band] in settings.toml."
        )
    cleaned = clean(
        raw["time"].to_numpy().view(np.int64),
        frequency_hz,
        rate_hz=1,
        nominal_hz=band.nominal_hz,
        max_gap_s=settings.max_gap_s,
        stuck_s=settings.stuck_s,
    )
    month = CleanMonth(neso_raw, 1, band.nominal_hz)
    start, stop = month_bounds(part.month)
    yield from month.rows(cleaned, start - MARGIN, stop + MARGIN)
    notes |= month.notes()
