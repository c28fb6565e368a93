"""From NESO's landed files to a clean 1 Hz series."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np

from grid_pipeline.constants import SECOND_US
from grid_pipeline.errors import GridError
from grid_pipeline.lake.files import Notes, Stamp
from grid_pipeline.lake.parts import Part, Recording
from grid_pipeline.lake.schema import Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.grid import BandSettings, NesoCleanSettings
from grid_pipeline.signals.cleaning.cleaner import (
    RANGE_HZ,
    clean,
    slow_step_s,
)
from grid_pipeline.sources.staging.inputs import DayRows, LandedRows
from grid_pipeline.sources.staging.other_days import MonthSpan
from grid_pipeline.steps.cleaning import (
    CLEAN_CHECKS,
    CLEAN_COLUMNS,
    RAW_CHECKS,
    RAW_COLUMNS,
    clean_figures,
    clean_rows,
    read_raw,
)

LANDED = LandedRows("neso", has_monthly_files=True)


def slow_figures(stamp: Stamp) -> Notes:
    return clean_figures(stamp) | {"sample_step_s": stamp.recording.sample_step_s or 1}


@step(Table(*RAW_COLUMNS), "ingest", "neso", is_daily=True, checks=RAW_CHECKS)
def neso_raw(rows: Annotated[DayRows, LANDED], notes: Notes, recording: Recording) -> Rows | Path:
    """The rows of every landed NESO file, in UTC and in order, one for each time."""
    return rows.merged(notes, recording)


@step(
    Table(*CLEAN_COLUMNS),
    "ingest",
    "neso",
    is_daily=True,
    checks=CLEAN_CHECKS,
    figures=slow_figures,
    preview="frequency_hz",
)
def neso_clean(
    neso_raw: WithMargin | None,
    span_us: Annotated[list[int], MonthSpan(LANDED)],
    band: BandSettings,
    settings: NesoCleanSettings,
    part: Part,
    recording: Recording,
    notes: Notes,
) -> Iterator[Rows]:
    """One row for each second from a month's first sample to its last, each with its quality."""
    if abs((recording.nominal_hz or band.nominal_hz) - band.nominal_hz) > RANGE_HZ:
        raise GridError(
            f"{part.month}: the series is near {recording.nominal_hz} Hz, but the band is set for "
            f"{band.nominal_hz:g} Hz. Set the limits under [band] in settings.toml."
        )
    recording.rate_hz, recording.nominal_hz = 1, band.nominal_hz
    cleaned = clean(
        **read_raw(neso_raw),
        rate_hz=1,
        nominal_hz=band.nominal_hz,
        max_gap_s=settings.max_gap_s,
        stuck_s=settings.stuck_s,
        spike_hz=settings.spike_hz,
        span_us=np.array(span_us),
    )
    first, stop = ((np.array(part.bounds).view(np.int64) - cleaned.start_us) // SECOND_US).clip(0)
    recording.sample_step_s = slow_step_s(cleaned.quality[first:stop])
    return clean_rows([cleaned], part, recording, notes)
