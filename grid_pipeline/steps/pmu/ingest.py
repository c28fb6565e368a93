"""From landed PMU files to a clean 10 Hz series, a site and a day at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

import numpy as np

from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import FLOAT, SITE, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.grid import PmuCleanSettings
from grid_pipeline.signals.cleaning import clean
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

MARGIN = MARGINS["pmu"]
CONTEXT = np.timedelta64(11, "m")
"""Longer than any stuck run need be to count. A longer silence than this gets no rows."""
PMU_RAW = Table(
    SITE,
    *RAW_COLUMNS,
    Column("voltage", FLOAT, "Voltage magnitude, in the file's unit.", is_nullable=True),
    Column("angle", FLOAT, "Voltage angle, in the file's unit.", is_nullable=True),
    margin=MARGIN,
)


@step(PMU_RAW, "ingest", "pmu", is_per_site=True, checks=RAW_CHECKS)
def pmu_raw(rows: Annotated[MonthRows, LandedRows("pmu")], notes: Notes) -> Iterator[Rows]:
    """Each site's frames from every landed PMU file, in UTC and in order, one for each time."""
    return rows.chunks(notes)


@step(
    Table(SITE, *CLEAN_COLUMNS, margin=MARGIN),
    "ingest",
    "pmu",
    is_per_site=True,
    checks=CLEAN_CHECKS,
    preview="frequency_hz",
)
def pmu_clean(pmu_raw: WithMargin, settings: PmuCleanSettings, notes: Notes) -> Iterator[Rows]:
    """Each site at 10 Hz, with every sample's quality. A silence over 11 minutes has no rows."""
    nominal_hz = pmu_raw.stamp.notes["nominal_hz"] or 50
    month = CleanMonth(pmu_raw, PMU_RATE_HZ, nominal_hz)
    columns = ["frequency_hz", "voltage"]
    for first, last, (times, frequency_hz, voltage) in raw_chunks(pmu_raw, columns, CONTEXT):
        silences = np.flatnonzero(np.diff(times) > CONTEXT / np.timedelta64(1, "us")) + 1
        for begin, end in pairwise([0, *silences, len(times)]):
            cleaned = clean(
                times[begin:end],
                frequency_hz[begin:end],
                voltage=voltage[begin:end],
                rate_hz=PMU_RATE_HZ,
                nominal_hz=nominal_hz,
                max_gap_s=settings.max_gap_s,
                stuck_s=settings.stuck_s,
            )
            yield from month.rows(cleaned, first, last)
    notes |= month.notes()
