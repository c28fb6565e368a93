"""Each site's windows under the published screen and the default one."""

from collections.abc import Iterator

import numpy as np

from grid_pipeline.arrays import Ints
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.months import month_bounds
from grid_pipeline.lake.schema import BOOL, FLOAT, SITE, TIME, Column, Rows, Table
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import Part, Stored, WithMargin
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.signals.events import CONTEXT_S, Events, find_events
from grid_pipeline.signals.filter_bank import CELL_S
from grid_pipeline.signals.screens import published_screen
from grid_pipeline.steps.pmu.spectra import PEAKS, WINDOW_START
from grid_pipeline.steps.series import read_days

MARGIN = np.timedelta64(2, "m")
"""Enough of the neighbouring months for a group of events to span a month's end."""
SCORE = "How many times over its limit the event's strongest filter went."

PMU_SCREEN = Table(
    SITE,
    WINDOW_START,
    *(Column(name, FLOAT, f"{text} Null beside a gap.", True) for name, text in PEAKS.items()),
    Column("is_paper_flagged", BOOL, "Both peaks exceed mean + 3 SD of the site's month."),
    Column("is_flagged", BOOL, "The window overlaps an event that the default screen found."),
    Column("event_start_time", TIME, "That event's onset.", is_nullable=True),
    Column("event_end_time", TIME, "That event's end.", is_nullable=True),
    Column("event_score", FLOAT, SCORE, is_nullable=True),
    margin=MARGIN,
)
MOSTLY_CALM = Check(
    "mostly_calm",
    "At most 20% of the windows are flagged. If more are, raise the limits under [screen].",
    lambda notes: notes["flagged_windows"] <= 0.2 * notes["windows"] + 60,
)


@step(PMU_SCREEN, "ingest", "pmu", is_per_site=True, checks=[MOSTLY_CALM], preview="is_flagged")
def pmu_screen(
    pmu_spectra: Stored, pmu_clean: WithMargin, settings: ScreenSettings, part: Part, notes: Notes
) -> Iterator[Rows]:
    """Every window that has a spectrum or a flag, under both screens side by side."""
    assert part.month is not None
    times, *peaks = (c.to_numpy() for c in pmu_spectra.read(["start_time", *PEAKS]).columns)
    is_paper_flagged = published_screen(*peaks)
    notes |= {"windows": len(times), "paper_flagged_windows": is_paper_flagged.sum()}
    notes["flagged_windows"] = 0
    month_start, month_stop = month_bounds(part.month)

    for start, stop, series in read_days(pmu_clean, np.timedelta64(CONTEXT_S, "s")):
        events = find_events(series.frequency_hz, rate_hz=series.rate_hz, settings=settings)
        cell = CELL_S * series.rate_hz
        owners = _owners(events, cell, len(series.frequency_hz) // cell)
        spectra = np.full(len(owners), -1)
        today = np.arange(*np.searchsorted(times, [start, stop]))
        spectra[series.indices(times[today]) // cell] = today

        starts = series.times(cell * np.arange(len(owners)))
        is_due = starts >= start - MARGIN * (start == month_start)
        is_due &= starts < stop + MARGIN * (stop == month_stop)
        keep = is_due & ((spectra >= 0) | (owners >= 0))
        spectra, owners = spectra[keep], owners[keep]
        notes["flagged_windows"] += np.count_nonzero(owners[spectra >= 0] >= 0)
        yield {
            "start_time": starts[keep],
            **{name: _pick(peak, spectra, np.nan) for name, peak in zip(PEAKS, peaks, strict=True)},
            "is_paper_flagged": _pick(is_paper_flagged, spectra, False),
            "is_flagged": owners >= 0,
            "event_start_time": _pick(series.times(events.onset), owners, np.datetime64("NaT")),
            "event_end_time": _pick(series.times(events.stop), owners, np.datetime64("NaT")),
            "event_score": _pick(events.score, owners, np.nan),
        }


def _owners(events: Events, cell: int, count: int) -> Ints:
    """For each window of two cells, the event that it overlaps, or -1."""
    owners = np.full(count, -1)
    owners[np.maximum(events.onset // cell - 1, 0)] = np.arange(len(events.onset))
    for number, (onset, stop) in enumerate(zip(events.onset, events.stop, strict=True)):
        owners[onset // cell : (stop - 1) // cell + 1] = number
    return owners


def _pick(values: np.ndarray, indices: Ints, absent: float | np.datetime64) -> np.ndarray:
    """The values at these indices, and `absent` where the index is -1."""
    return np.append(values, absent)[indices]
