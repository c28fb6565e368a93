"""The parts of the NESO tables that models learn from, within a bounded memory."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc

from grid_pipeline.arrays import Bools, Floats
from grid_pipeline.durations import DAY
from grid_pipeline.errors import Absent
from grid_pipeline.lake.schema import to_matrix
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.tctss import SampleSettings
from grid_pipeline.signals.cleaning.cleaner import sampled_slowly
from grid_pipeline.steps.series import Series, read_days

if TYPE_CHECKING:
    from grid_pipeline.learning.classifier_study import Windows

NEEDS_1_HZ = "Add more 1 Hz data: a slower series does not count."


def read_windows(neso_windows: list[Stored], sample: SampleSettings) -> "Windows":
    """The complete windows, thinned evenly if there are too many."""
    from grid_pipeline.learning.classifier_study import Windows

    months = []
    for stored, is_chosen in zip(neso_windows, _chosen(neso_windows, sample), strict=True):
        rows = stored.read()
        if len(rows := rows.filter(rows["is_complete"]).filter(is_chosen)):
            labels, starts = rows["is_disturbance"].to_numpy(), rows["start_time"].to_numpy()
            months.append((to_matrix(rows["deviation_hz"]), labels, seconds(starts)))
    if sum(len(labels) for _, labels, _ in months) < 2:
        raise Absent(f"There are fewer than two complete windows to learn from. {NEEDS_1_HZ}")
    return Windows(*map(np.concatenate, zip(*months, strict=True)))


def read_embeddings(neso_embeddings: list[Stored], windows: "Windows") -> Floats:
    """The embeddings of these windows."""
    months = []
    for stored in neso_embeddings:
        rows = stored.read()
        is_wanted = np.isin(seconds(rows["start_time"].to_numpy()), windows.starts_s)
        if is_wanted.any():
            months.append(to_matrix(rows["embedding"])[is_wanted])
    if sum(map(len, months)) != len(windows.labels):
        raise Absent("Some training windows have no embedding. Materialise neso_embeddings.")
    return np.concatenate(months)


def _chosen(neso_windows: list[Stored], sample: SampleSettings) -> list[Bools]:
    from grid_pipeline.learning.splits import spread_evenly

    counts = [
        stored.read(["is_complete"])["is_complete"].to_numpy().sum() for stored in neso_windows
    ]
    return np.split(spread_evenly(sum(counts), sample.max_windows), np.cumsum(counts)[:-1])


def is_interpolated(neso_clean: Stored, series: Series) -> Bools:
    stop = series.start + np.timedelta64(len(series.frequency_hz), "s")
    is_filled = np.zeros(len(series.frequency_hz), bool)
    days = filter(None, [neso_clean.before, *neso_clean.files, neso_clean.after])
    if any(day.stamp.notes["interpolated_samples"] for day in days):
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

    One empty day stands for each run of days with no data.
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


def seconds(times: Any) -> Any:
    return times.astype("datetime64[s]").astype(np.int64)
