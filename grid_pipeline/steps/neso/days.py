"""Each day of the 1 Hz series in a few figures."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from grid_pipeline.lake.schema import FLOAT, INT, TIME, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.signals.drift import level_counts, step_counts
from grid_pipeline.signals.excursions import is_outside
from grid_pipeline.steps.series import read_days

DISTRIBUTIONS = (
    Column("level_counts", pa.list_(INT), "Seconds at each deviation: −0.3 to 0.3 Hz by 0.01."),
    Column("step_counts", pa.list_(INT), "One-second steps of each size: 0 to 15 mHz by 1."),
)
NESO_DAYS = Table(
    Column("day", TIME, "Midnight at the start of a UTC day that has data."),
    Column("seconds", INT, "Seconds that have a value."),
    Column("rms_deviation_hz", FLOAT, "The root mean square of the deviation from nominal."),
    Column("lowest_hz", FLOAT, "The lowest frequency."),
    Column("highest_hz", FLOAT, "The highest frequency."),
    Column("seconds_below", INT, "Seconds below the band."),
    Column("seconds_above", INT, "Seconds above the band."),
    Column("seconds_outside_statutory", INT, "Seconds outside the statutory limits."),
    Column("excursions", INT, "Rows of `neso_events` that start on this day."),
    Column("trips", INT, "Rows of `neso_trips` that start on this day, and not on a half hour."),
    *DISTRIBUTIONS,
)


@step(NESO_DAYS, "ingest", "neso", preview="rms_deviation_hz")
def neso_days(
    neso_clean: Stored, neso_events: pa.Table, neso_trips: pa.Table, band: BandSettings
) -> Iterator[Rows]:
    """One row for each day: its spread, extremes, time outside the band and counts of events."""
    excursion_days = neso_events["start_time"].to_numpy().astype("datetime64[D]")
    trip_days = neso_trips["start_time"].to_numpy().astype("datetime64[D]")
    trip_days = trip_days[~neso_trips["is_on_half_hour"].to_numpy()]
    for day, _, series in read_days(neso_clean, np.timedelta64(0, "s")):
        known_hz = series.frequency_hz[~np.isnan(series.frequency_hz)]
        deviation_hz = known_hz - band.nominal_hz
        outside_hz = deviation_hz[is_outside(known_hz, band.low_hz, band.high_hz)]
        is_beyond = is_outside(known_hz, band.statutory_low_hz, band.statutory_high_hz)
        yield {
            "day": day,
            "seconds": len(known_hz),
            "rms_deviation_hz": np.sqrt(np.mean(deviation_hz**2)),
            "lowest_hz": known_hz.min(),
            "highest_hz": known_hz.max(),
            "seconds_below": np.sum(outside_hz < 0),
            "seconds_above": np.sum(outside_hz > 0),
            "seconds_outside_statutory": is_beyond.sum(),
            "excursions": np.sum(excursion_days == day),
            "trips": np.sum(trip_days == day),
            "level_counts": level_counts(deviation_hz)[None],
            "step_counts": step_counts(series.frequency_hz)[None],
        }
