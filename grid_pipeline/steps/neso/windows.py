"""Minute windows of the 1 Hz series, which the models learn from."""

import numpy as np

from grid_pipeline.lake.files import Notes, Stamp
from grid_pipeline.lake.schema import (
    BOOL,
    TIME,
    VECTOR,
    Column,
    Rows,
    Table,
)
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import Part, WithMargin
from grid_pipeline.settings.grid import BandSettings, WindowSettings
from grid_pipeline.signals.summaries.excursions import is_outside, sliding_windows
from grid_pipeline.steps.neso.measured import each_second_only
from grid_pipeline.steps.series import read_part

NESO_WINDOWS = Table(
    Column("start_time", TIME, "The window's first second."),
    Column("is_disturbance", BOOL, "Whether any sample is strictly outside the band."),
    Column("is_complete", BOOL, "False if any sample is null. Such windows are not trained on."),
    Column("deviation_hz", VECTOR, "The samples less the nominal frequency, NaN where null."),
)
COMPLETE = Check(
    "complete_share",
    "At least 99% of the windows have no null sample.",
    lambda notes: notes["complete_share"] >= 0.99,
)


def window_figures(stamp: Stamp) -> Notes:
    return {"complete_share": 1 - stamp.notes["incomplete_windows"] / max(1, stamp.rows)}


@step(
    NESO_WINDOWS,
    "ingest",
    "neso",
    is_daily=True,
    checks=[COMPLETE],
    figures=window_figures,
    preview="is_disturbance",
)
def neso_windows(
    neso_clean: WithMargin, band: BandSettings, settings: WindowSettings, part: Part, notes: Notes
) -> Rows:
    """Minute windows, labelled by whether frequency left the operational band. They need 1 Hz."""
    series = read_part(neso_clean)
    frequency_hz = each_second_only(neso_clean, series)
    # Windows are counted from 1970, so that every day agrees on where they start.
    skip = -series.start.astype("datetime64[s]").astype(int) % settings.stride_s
    windows = sliding_windows(
        frequency_hz[skip:], length=settings.length_s, stride=settings.stride_s
    )
    starts = series.times(skip + settings.stride_s * np.arange(len(windows)))
    nulls = np.isnan(windows).sum(axis=1)
    first, stop = part.bounds
    keep = (nulls < settings.length_s) & (starts >= first) & (starts < stop)
    windows, is_complete = windows[keep], nulls[keep] == 0
    is_disturbance = is_outside(windows, band.low_hz, band.high_hz).any(axis=1)
    notes |= {
        "disturbed_windows": is_disturbance.sum(),
        "incomplete_windows": (~is_complete).sum(),
    }
    return {
        "start_time": starts[keep],
        "is_disturbance": is_disturbance,
        "is_complete": is_complete,
        "deviation_hz": (windows - band.nominal_hz).astype(np.float32),
    }
