"""Clean tables as the regular arrays that the signal code takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import SECOND_US
from grid_pipeline.durations import DAY, HOUR, SECOND
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.stored import Stored


@dataclass(frozen=True)
class Series:
    """Frequency at a steady rate from `start`, NaN wherever there is no good sample."""

    start: Time
    rate_hz: int
    frequency_hz: Floats

    def times(self, indices: Ints) -> np.ndarray:
        return self.start + np.asarray(indices, np.int64) * np.timedelta64(self._step_us, "us")

    def indices(self, times: np.ndarray | Time) -> Any:
        # Integers divide several times faster than NumPy's durations do.
        since_us = np.asarray(times - self.start, "timedelta64[us]").view(np.int64)
        return since_us // self._step_us

    @property
    def _step_us(self) -> int:
        return SECOND_US // self.rate_hz


def read_series(clean: Stored, start: Time, stop: Time) -> Series:
    """A span of `neso_clean` or `pmu_clean`, padded with NaN. `start` is on a whole second."""
    rows = clean.read(["time", "frequency_hz"], start, stop)
    rate_hz = clean.recording.rate_hz
    length = int((stop - start) / SECOND * rate_hz)
    frequency_hz = rows["frequency_hz"].to_numpy()
    series = Series(start.astype("datetime64[us]"), rate_hz, frequency_hz)
    if len(rows) == length:
        return series
    padded = np.full(length, np.nan)
    padded[series.indices(rows["time"].to_numpy())] = frequency_hz
    return replace(series, frequency_hz=padded)


def read_part(clean: Stored, context: np.timedelta64 = HOUR) -> Series:
    """The whole hours that hold the day's or month's data, and `context` either side."""
    first, last = held_hours(clean)
    return read_series(clean, first - context, last + context)


def read_days(clean: Stored, context: np.timedelta64 = HOUR) -> Iterator[tuple[Time, Time, Series]]:
    """Each UTC day that holds data, as its bounds and its series with `context` either side.

    Keep only the results that start within the bounds: the rest belong to a neighbouring day.
    """
    first, last = held_hours(clean)
    for day in days_between(first, last):
        series = read_series(clean, max(day, first) - context, min(day + DAY, last) + context)
        if not np.isnan(series.frequency_hz).all():
            yield day, day + DAY, series


def days_between(start: Time, stop: Time) -> np.ndarray:
    """The midnights of the days that a half-open span touches."""
    return np.arange(start.astype("datetime64[D]").astype("datetime64[us]"), stop, DAY)


def held_hours(clean: Stored) -> tuple[Time, Time]:
    """The span of whole hours that holds the day's or month's data."""
    start, stop = clean.part.bounds
    first, last = np.array([clean.recording.first, clean.recording.last], "datetime64[h]")
    return min(max(first, start), stop - HOUR), max(min(last + HOUR, stop), start + HOUR)
