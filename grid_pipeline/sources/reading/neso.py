"""NESO's clock: UK time in 2014, offsets until 2019, and UTC since, but for a few months."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Ints
from grid_pipeline.constants import HOUR_US
from grid_pipeline.lake.months import month_bounds
from grid_pipeline.settings.grid import NesoClockSettings
from grid_pipeline.sources.options import Unreadable
from grid_pipeline.sources.reading.batches import Batch, micros, show
from grid_pipeline.sources.reading.clocks import from_zone

DAY_FIRST = r"\d\d/\d\d/2014"
"""NESO's own format in that year."""


def from_neso_clock(wall: Ints, lines: Ints, clock: NesoClockSettings, say: Callable) -> Batch:
    """As `from_zone`, for times with no offset."""
    first, last, utc = wall.min(), wall.max(), wall
    for month in clock.hour_ahead_months:
        start, stop = map(micros, month_bounds(month))
        if first < stop and last >= start:
            utc = utc - HOUR_US * ((wall >= start) & (wall < stop))
            say("NESO stamped this month UTC+1, so an hour is taken off its times")
    if first >= micros("2020"):
        return {"time": utc}
    if last < micros("2015"):
        return from_zone(wall, lines, "Europe/London")
    had_offset = np.flatnonzero((wall >= micros("2015")) & (wall < micros("2020")))
    summer = pc.is_dst(pa.array(wall[had_offset], pa.timestamp("us", "Europe/London")))
    if len(lost := had_offset[summer.to_numpy(zero_copy_only=False)]):
        raise Unreadable(
            f"{show(wall[lost[0]])} is a summer time that has lost its offset. Give --timezone "
            "Europe/London if the offset was only dropped, or --timezone UTC if it was applied",
            lines[lost[0]],
        )
    is_local = wall < micros("2015")
    local = from_zone(np.where(is_local, wall, 0), lines, "Europe/London")
    return local | {"time": np.where(is_local, local["time"], utc)}
