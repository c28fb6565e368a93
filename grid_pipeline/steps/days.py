"""A day of frequency in one small row, from which a month's figures follow exactly."""

from typing import Any

import numpy as np
import pyarrow as pa

from grid_pipeline.durations import DAY
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.schema import FLOAT, INT, TIME, VECTOR, Column
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.presets import Regulation
from grid_pipeline.signals.summaries.excursions import is_outside
from grid_pipeline.signals.summaries.extremes import thin
from grid_pipeline.signals.summaries.quality import DECIMALS, is_beyond, late_returns
from grid_pipeline.steps.series import Series

SIDES = {"below": -1, "above": 1}
QUARTER_S, QUARTERS, OUTLINE_BUCKETS = 900, 96, 720
LATE = (
    Column(
        f"{name}_{side}",
        INT,
        f"Events {side} {what}. Null where the preset has no such rule.",
        is_nullable=True,
    )
    for name, what in {
        "unrestored": "twice the standard range that were not restored within 15 minutes",
        "unrecovered": "the recovery range for over a minute",
    }.items()
    for side in SIDES
)
COUNTS = (
    Column("departures", INT, "How many times frequency left the band, however briefly."),
    *LATE,
)


def day_columns(seconds: pa.DataType) -> tuple[Column, ...]:
    return (
        Column("day", TIME, "Midnight at the start of a UTC day that has data."),
        Column("seconds", seconds, "Seconds that have a value."),
        Column("rms_deviation_hz", FLOAT, "The root mean square of the deviation from nominal."),
        Column("lowest_hz", FLOAT, "The lowest frequency."),
        Column("highest_hz", FLOAT, "The highest frequency."),
        Column("seconds_below", seconds, "Seconds below the band."),
        Column("seconds_above", seconds, "Seconds above the band."),
        Column("seconds_outside_statutory", seconds, "Seconds outside the statutory limits."),
        *COUNTS,
        Column("quarters_below_s", VECTOR, "Seconds below the band in each quarter of an hour."),
        Column("quarters_above_s", VECTOR, "The same above it."),
        Column("values_hz", pa.list_(FLOAT), "Each distinct value, to 0.01 mHz."),
        Column("value_counts", pa.list_(INT), "How many samples have it."),
        Column("outline_s", VECTOR, "Seconds from midnight, for `outline_hz`."),
        Column("outline_hz", VECTOR, "The day thinned for a plot, with its extremes kept."),
    )


def summarise_day(
    series: Series, day: Time, band: BandSettings, rules: Regulation | None
) -> dict[str, Any] | None:
    """The day's row, or None if it has no value. `series` also holds the hours around the day."""
    rate_hz, around_hz = series.rate_hz, series.frequency_hz.round(DECIMALS)
    midnight, end = series.indices(np.array([day, day + DAY]))
    known = max(0, midnight) + np.flatnonzero(~np.isnan(around_hz[max(0, midnight) : max(0, end)]))
    if len(known) == 0:
        return None

    def count_today(indices: np.ndarray) -> int:
        return int(np.count_nonzero((indices >= midnight) & (indices < end)))

    values_hz, counts = np.unique(around_hz[known], return_counts=True)
    is_statutory = is_outside(values_hz, band.statutory_low_hz, band.statutory_high_hz)
    recorded = np.arange(known[0], known[-1] + 1)
    outline = thin((recorded - midnight) / rate_hz, around_hz[recorded], OUTLINE_BUCKETS)
    row: dict[str, Any] = {column.name: None for column in COUNTS} | {
        "day": day,
        "seconds": len(known) / rate_hz,
        "rms_deviation_hz": np.average((values_hz - band.nominal_hz) ** 2, weights=counts) ** 0.5,
        "lowest_hz": values_hz[0],
        "highest_hz": values_hz[-1],
        "seconds_outside_statutory": counts[is_statutory].sum() / rate_hz,
        "departures": 0,
        "values_hz": values_hz[None],
        "value_counts": counts[None],
        "outline_s": outline[0][None],
        "outline_hz": outline[1][None],
    }
    for (side, sign), limit_hz in zip(SIDES.items(), (band.low_hz, band.high_hz), strict=True):
        deviation_hz = sign * (around_hz - band.nominal_hz)
        flags = is_beyond(deviation_hz, abs(limit_hz - band.nominal_hz), rate_hz=rate_hz)
        quarters = (known[flags[known]] - midnight) // (QUARTER_S * rate_hz)
        row[f"seconds_{side}"] = len(quarters) / rate_hz
        row[f"quarters_{side}_s"] = np.bincount(quarters, minlength=QUARTERS)[None] / rate_hz
        row["departures"] += count_today(np.flatnonzero(np.diff(flags, prepend=False) & flags))
        for name, limits in (rules.deadlines() if rules else {}).items():
            row[f"{name}_{side}"] = count_today(
                late_returns(deviation_hz, **limits, rate_hz=rate_hz)
            )
    return row
