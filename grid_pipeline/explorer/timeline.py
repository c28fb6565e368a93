"""What the timeline offers to show, and the disturbances that it marks."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import pandas as pd

from grid_pipeline.constants import DAY_US, SECOND_US
from grid_pipeline.explorer.series import Source, iso
from grid_pipeline.reports.charts import PALETTE
from grid_pipeline.reports.disturbances import SLOW_SERIES, limits
from grid_pipeline.reports.words import UNKNOWN, millihertz
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.steps.overview import CLEAN, RECORDED

FIRST_SERIES, FIRST_DAYS = 12, 31
"""The most that is shown before anything is chosen."""
MARKS = 200
TITLES = {
    CLEAN: "Frequency",
    RECORDED: "Frequency as recorded",
    "voltage": "Voltage",
    "angle": "Angle",
    "current": "Current",
    "current_angle": "Current angle",
    "active_mw": "Active power",
    "reactive_mvar": "Reactive power",
    "status": "Status",
}


def outline(sources: dict[str, Source], band: BandSettings) -> dict[str, Any]:
    """What there is to choose from. At first one grid is shown, as two would flatten each other."""
    grids: dict[float | None, list[str]] = {}
    for name, source in sources.items():
        grids.setdefault(source.clean.recording.nominal_hz, []).append(name)
    shown = grids.get(band.nominal_hz, max(grids.values(), key=len))[:FIRST_SERIES]
    start, end = _latest_stretch([sources[name] for name in shown])
    held = {name for source in sources.values() for name in source.units}
    colours = cycle(PALETTE)
    return {
        "usual": {"start": iso(start), "end": iso(end), "sites": shown, "channels": [CLEAN]},
        "limits": limits(band),
        "channels": [{"name": n, "title": title} for n, title in TITLES.items() if n in held],
        "sources": [
            {
                "name": name,
                "title": source.site or SLOW_SERIES,
                "colour": next(colours) if source.site or len(sources) == 1 else "grey",
                "units": source.units,
                "start": iso(source.clean.recording.first_us),
                "end": iso(source.clean.recording.last_us),
            }
            for name, source in sources.items()
        ],
    }


def _latest_stretch(sources: Sequence[Source]) -> tuple[int, int]:
    """From the first sample of the latest days. Recordings years apart would be thin lines."""
    days = [file.stamp.recording for source in sources for file in source.clean.files]
    end = max(day.last_us for day in days) + SECOND_US
    return min(day.first_us for day in days if day.last_us > end - FIRST_DAYS * DAY_US), end


def marks(rows: pd.DataFrame, start: int, stop: int) -> list[dict[str, Any]]:
    """Disturbances to mark. Of those that would cover each other, the largest."""
    rows = rows.sort_values("magnitude", na_position="first")
    places = (rows.start_time.dt.as_unit("us").astype(int) - start) // ((stop - start) / MARKS)
    return [
        {
            "start": iso(row.start_time.value // 1000),
            "end": iso(row.end_time.value // 1000),
            "colour": row.colour,
            "text": f"{row.title}, {millihertz(row.size_hz)}".removesuffix(f", {UNKNOWN}"),
        }
        for row in rows[~places.duplicated(keep="last")].itertuples()
    ]
