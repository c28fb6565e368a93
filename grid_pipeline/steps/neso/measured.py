"""The samples of `neso_clean` that were really measured, for steps that must not see others."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from grid_pipeline.arrays import Bools, Floats
from grid_pipeline.durations import DAY
from grid_pipeline.errors import Absent
from grid_pipeline.lake.stored import Stored
from grid_pipeline.signals.cleaning.cleaner import sampled_slowly
from grid_pipeline.steps.series import Series, read_days

NEEDS_1_HZ = "Add more 1 Hz data: a slower series does not count."


def is_interpolated(neso_clean: Stored, series: Series) -> Bools:
    stop = series.start + np.timedelta64(len(series.frequency_hz), "s")
    is_filled = np.zeros(len(series.frequency_hz), bool)
    days = filter(None, [neso_clean.before, *neso_clean.files, neso_clean.after])
    if any(day.stamp.recording.has_interpolated for day in days):
        rows = neso_clean.read(["time", "quality"], series.start, stop)
        filled = rows["time"].filter(pc.equal(rows["quality"].cast("string"), "interpolated"))
        is_filled[series.indices(filled.to_numpy())] = True
    return is_filled


def measured_only(neso_clean: Stored, series: Series) -> Floats:
    """The series less its interpolated samples, which were made from later ones."""
    return np.where(is_interpolated(neso_clean, series), np.nan, series.frequency_hz)


def each_second_only(neso_clean: Stored, series: Series) -> Floats:
    """The series less any stretch that was sampled more slowly."""
    is_slow = sampled_slowly(is_interpolated(neso_clean, series))
    return np.where(is_slow, np.nan, series.frequency_hz)


def read_latest_days(neso_clean: list[Stored], count: int) -> Floats:
    """The measured samples of the latest days with data, end to end from a midnight.

    One empty day stands for each span of days with no data.
    """
    days: dict[np.datetime64, Floats] = {}
    for stored in reversed(neso_clean):
        if len(days) >= count:
            break
        for midnight, _, series in read_days(stored, np.timedelta64(0, "h")):
            if np.isnan(each_second_only(stored, series)).all():
                continue
            before = -int(series.indices(midnight))
            padding = (before, 86_400 - before - len(series.frequency_hz))
            days[midnight] = np.pad(measured_only(stored, series), padding, constant_values=np.nan)
    if not days:
        raise Absent(f"There is no good sample at 1 Hz. {NEEDS_1_HZ}")
    kept = sorted(days)[-count:]
    slots = sorted({*kept, *(midnight + DAY for midnight in kept[:-1])})
    return np.concatenate([days.get(slot, np.full(86_400, np.nan)) for slot in slots])


def epoch_seconds(times: Any) -> Any:
    return times.astype("datetime64[s]").astype(np.int64)
