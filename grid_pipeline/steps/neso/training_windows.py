"""The windows and embeddings that models learn from, within a bounded memory."""

from typing import TYPE_CHECKING

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.errors import Absent
from grid_pipeline.lake.schema import to_matrix
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.tctss import SampleSettings
from grid_pipeline.steps.neso.measured import NEEDS_1_HZ, epoch_seconds

if TYPE_CHECKING:
    from grid_pipeline.learning.evaluation import Windows


def read_windows(neso_windows: list[Stored], sample: SampleSettings) -> Windows:
    """The complete windows, thinned evenly if there are too many."""
    from grid_pipeline.learning.evaluation import Windows
    from grid_pipeline.learning.splits import spread_evenly

    counts = [
        stored.read(["is_complete"])["is_complete"].to_numpy().sum() for stored in neso_windows
    ]
    chosen = np.split(spread_evenly(sum(counts), sample.max_windows), np.cumsum(counts)[:-1])
    if sum(counts) < 2:
        raise Absent(f"There are fewer than two complete windows to learn from. {NEEDS_1_HZ}")
    months = []
    for stored, is_chosen in zip(neso_windows, chosen, strict=True):
        rows = stored.read()
        if len(rows := rows.filter(rows["is_complete"]).filter(is_chosen)):
            labels, starts = rows["is_disturbance"].to_numpy(), rows["start_time"].to_numpy()
            months.append((to_matrix(rows["deviation_hz"]), labels, epoch_seconds(starts)))
    return Windows(*map(np.concatenate, zip(*months, strict=True)))


def read_embeddings(neso_embeddings: list[Stored], windows: Windows) -> Floats:
    """The embeddings of these windows."""
    months = []
    for stored in neso_embeddings:
        rows = stored.read()
        is_wanted = np.isin(epoch_seconds(rows["start_time"].to_numpy()), windows.starts_s)
        if is_wanted.any():
            months.append(to_matrix(rows["embedding"])[is_wanted])
    if sum(map(len, months)) != len(windows.labels):
        raise Absent("Some training windows have no embedding. Materialise neso_embeddings.")
    return np.concatenate(months)
