"""Each site's windows under the published screen and the default one."""

import numpy as np

from grid_pipeline.arrays import Ints
from grid_pipeline.durations import SECOND
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import BOOL, FLOAT, SITE, TIME, Column, Rows, Table
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import Part, Stored, WithMargin
from grid_pipeline.signals.screening.screens import published_screen
from grid_pipeline.steps.pmu.events import SCORE
from grid_pipeline.steps.pmu.spectra import PEAKS, WINDOW_START

STRIDE = 5 * SECOND

PMU_SCREEN = Table(
    SITE,
    WINDOW_START,
    *(Column(name, FLOAT, f"{text} Null beside a gap.", True) for name, text in PEAKS.items()),
    Column("is_paper_flagged", BOOL, "Both peaks exceed mean + 3 SD of the site's month."),
    Column("is_flagged", BOOL, "The window overlaps an event that the default screen found."),
    Column("event_start_time", TIME, "That event's onset.", is_nullable=True),
    Column("event_end_time", TIME, "That event's end.", is_nullable=True),
    Column("event_score", FLOAT, SCORE, is_nullable=True),
)
MOSTLY_CALM = Check(
    "mostly_calm",
    "At most 20% of the windows are flagged. If more are, raise the limits under [screen].",
    lambda notes: notes["flagged_windows"] <= 0.2 * notes["windows"] + 60,
)


@step(PMU_SCREEN, "ingest", "pmu", is_per_site=True, checks=[MOSTLY_CALM], preview="is_flagged")
def pmu_screen(pmu_spectra: Stored, pmu_detections: WithMargin, part: Part, notes: Notes) -> Rows:
    """Every window that has a spectrum or a flag, under both screens side by side."""
    times, *peaks = (c.to_numpy() for c in pmu_spectra.read(["start_time", *PEAKS]).columns)
    events = pmu_detections.read(["start_time", "end_time", "score"])
    onsets, ends, scores = (column.to_numpy() for column in events.columns)
    start, stop = part.bounds
    spectra, owners = np.full((2, (stop - start) // STRIDE), -1, np.int32)
    spectra[(times - start) // STRIDE] = np.arange(len(times))
    # A window spans two strides. The one that only reaches into an event yields to an earlier one.
    firsts, stops = (onsets - start) // STRIDE, -((start - ends) // STRIDE)
    for spans in ((firsts - 1, firsts), (firsts, stops)):
        for number, span in enumerate(np.transpose(spans).clip(min=0)):
            owners[slice(*span)] = number
    kept = np.flatnonzero((spectra >= 0) | (owners >= 0))
    spectra, owners = spectra[kept], owners[kept]
    is_paper_flagged = published_screen(*peaks)
    notes |= {
        "windows": len(times),
        "paper_flagged_windows": is_paper_flagged.sum(),
        "flagged_windows": np.count_nonzero(owners[spectra >= 0] >= 0),
    }
    return {
        "start_time": start + kept * STRIDE,
        **{name: _pick(peak, spectra, np.nan) for name, peak in zip(PEAKS, peaks, strict=True)},
        "is_paper_flagged": _pick(is_paper_flagged, spectra, False),
        "is_flagged": owners >= 0,
        "event_start_time": _pick(onsets, owners, np.datetime64("NaT", "us")),
        "event_end_time": _pick(ends, owners, np.datetime64("NaT", "us")),
        "event_score": _pick(scores, owners, np.nan),
    }


def _pick(values: np.ndarray, indices: Ints, absent: float | np.datetime64) -> np.ndarray:
    """The values at these indices, and `absent` where the index is -1."""
    return np.append(values, absent)[indices]
