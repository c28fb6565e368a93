"""The parts of the NESO tables that models learn from, within a bounded memory."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc

from grid_pipeline.arrays import Bools, Floats
from grid_pipeline.errors import Absent
from grid_pipeline.lake.schema import to_matrix
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.tctss import SampleSettings
from grid_pipeline.steps.series import DAY, Series, read_days

if TYPE_CHECKING:
    from grid_pipeline.learning.classifier_study import Windows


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
        raise Absent("There are fewer than two complete windows to learn from. Add more 1 Hz data.")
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


def measured_only(neso_clean: Stored, series: Series) -> Floats:
    """The series less its interpolated samples, which were made from later ones."""
    stop = series.start + np.timedelta64(len(series.frequency_hz), "s")
    rows = neso_clean.read(["time", "quality"], series.start, stop)
    filled = rows["time"].filter(pc.equal(rows["quality"].cast("string"), "interpolated"))
    frequency_hz = series.frequency_hz.copy()
    frequency_hz[series.indices(filled.to_numpy())] = np.nan
    return frequency_hz


def read_latest_days(neso_clean: list[Stored], count: int) -> Floats:
    """The measured samples of the latest days with data, end to end from a midnight.

    One empty day stands for each run of days with no data.
    """
    days: dict[np.datetime64, Floats] = {}
    for stored in reversed(neso_clean):
        if len(days) >= count:
            break
        for midnight, _, series in read_days(stored, np.timedelta64(0, "h")):
            before = -int(series.indices(midnight))
            padding = (before, 86_400 - before - len(series.frequency_hz))
            days[midnight] = np.pad(measured_only(stored, series), padding, constant_values=np.nan)
    if not days:
        raise Absent("The 1 Hz series has no good sample. Add more data.")
    kept = sorted(days)[-count:]
    slots = sorted({*kept, *(midnight + DAY for midnight in kept[:-1])})
    return np.concatenate([days.get(slot, np.full(86_400, np.nan)) for slot in slots])


def seconds(times: Any) -> Any:
    return times.astype("datetime64[s]").astype(np.int64)
