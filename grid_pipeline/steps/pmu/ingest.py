"""From landed PMU files to a clean 10 Hz series, a site and a day at a time."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np

from grid_pipeline.constants import MINUTE_US, PMU_RATE_HZ
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.parts import Part, Recording
from grid_pipeline.lake.schema import FLOAT, SITE, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.grid import PmuCleanSettings
from grid_pipeline.signals.cleaning.cleaner import clean
from grid_pipeline.signals.cleaning.dead_bus import DEAD_SHARE
from grid_pipeline.sources.staging.inputs import DayRows, LandedRows
from grid_pipeline.sources.staging.other_days import EarlierVoltage
from grid_pipeline.steps.cleaning import (
    CLEAN_CHECKS,
    CLEAN_COLUMNS,
    RAW_CHECKS,
    RAW_COLUMNS,
    clean_figures,
    clean_rows,
    read_raw,
)

LANDED = LandedRows("pmu")
SILENCE_US = 11 * MINUTE_US
"""A longer silence than this gets no rows."""
CHANNELS = {
    "angle": "Voltage angle, in the file's unit.",
    "current": "Current magnitude, in the file's unit.",
    "current_angle": "Current angle, in the file's unit.",
    "active_mw": "Active power, as given or from the phasors.",
    "reactive_mvar": "Reactive power, as given or from the phasors.",
}
PMU_RAW = Table(
    SITE,
    *RAW_COLUMNS,
    *(Column(name, FLOAT, text, is_nullable=True) for name, text in CHANNELS.items()),
)


@step(PMU_RAW, "ingest", "pmu", is_daily=True, is_per_site=True, checks=RAW_CHECKS)
def pmu_raw(rows: Annotated[DayRows, LANDED], notes: Notes, recording: Recording) -> Rows | Path:
    """Each site's frames from every landed PMU file, in UTC and in order, one for each time."""
    return rows.merged(notes, recording)


@step(
    Table(SITE, *CLEAN_COLUMNS),
    "ingest",
    "pmu",
    is_daily=True,
    is_per_site=True,
    checks=CLEAN_CHECKS,
    figures=clean_figures,
    preview="frequency_hz",
)
def pmu_clean(
    pmu_raw: WithMargin,
    earlier_voltage: Annotated[float, EarlierVoltage(LANDED, DEAD_SHARE)],
    settings: PmuCleanSettings,
    part: Part,
    recording: Recording,
    notes: Notes,
) -> Iterator[Rows]:
    """Each site at 10 Hz, with every sample's quality. A silence over 11 minutes has no rows."""
    recording.rate_hz = PMU_RATE_HZ
    raw = read_raw(pmu_raw)
    silences = np.flatnonzero(np.diff(raw["times_us"]) > SILENCE_US) + 1
    stretches = (
        clean(
            **{name: values[start:stop] for name, values in raw.items()},
            earlier_voltage=earlier_voltage,
            rate_hz=PMU_RATE_HZ,
            nominal_hz=recording.nominal_hz or 50,
            max_gap_s=settings.max_gap_s,
            stuck_s=settings.stuck_s,
            unusable_status=settings.unusable_status,
        )
        for start, stop in pairwise([0, *silences, None])
    )
    return clean_rows(stretches, part, recording, notes)
