"""From the clock on the wall to UTC: time zones, the repeated hour, and NESO's eras."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import HOUR, MINUTE
from grid_pipeline.lake.months import month_bounds
from grid_pipeline.sources.options import Unreadable


def micros(time: np.datetime64 | str) -> int:
    return int(np.array(time, "datetime64[us]").astype(np.int64))


def show(time_us: int) -> str:
    return str(np.datetime64(int(time_us), "us").astype("datetime64[s]")).replace("T", " ")


def from_zone(wall: Ints, zone: str, lines: Ints) -> tuple[Ints, Ints]:
    """The earlier and later UTC readings of each time. They differ only in a repeated hour."""
    times = pa.array(wall, pa.timestamp("us"))
    early, late = (
        pc.assume_timezone(times, zone, ambiguous=end, nonexistent=end).cast(pa.int64()).to_numpy()
        for end in ("earliest", "latest")
    )
    if len(skipped := np.flatnonzero(late - early == 1)):
        cause = f"{show(wall[skipped[0]])} does not exist in {zone}. Give the right --timezone"
        raise Unreadable(cause, lines[skipped[0]])
    return early, late


def from_neso_clock(wall: Ints, hour_ahead_months: Sequence[str], lines: Ints) -> tuple[Ints, Ints]:
    """NESO's zoneless times were UK time in 2014, had offsets until 2019, and are UTC since."""
    first, last = wall.min(), wall.max()
    utc = wall
    for month in hour_ahead_months:
        start, stop = map(micros, month_bounds(month))
        if first < stop and last >= start:
            utc = utc - HOUR * ((wall >= start) & (wall < stop))
    if first >= micros("2020"):
        return utc, utc
    old = np.flatnonzero(wall < micros("2020"))
    early, late = utc.copy(), utc.copy()
    had_offset = old[wall[old] >= micros("2015")]
    summer = pa.array(wall[had_offset], pa.timestamp("us", "Europe/London"))
    if len(lost := had_offset[pc.is_dst(summer).to_numpy(zero_copy_only=False)]):
        raise Unreadable(
            f"{show(wall[lost[0]])} is a summer time that has lost its offset. Give --timezone "
            "Europe/London if the offset was only dropped, or --timezone UTC if it was applied",
            lines[lost[0]],
        )
    local = old[wall[old] < micros("2015")]
    early[local], late[local] = from_zone(wall[local], "Europe/London", lines[local])
    return early, late


def settle_repeated_hour(
    early: Ints, late: Ints, values: Floats, lines: Ints, others: tuple[int, int] | None
) -> Ints:
    """UTC for rows in an hour that came twice, given oldest first, and the span of the other rows.

    The clock going back divides the two passes. Rows written twice must not be taken for that.
    """
    steps = np.diff(early)
    if len(back := np.flatnonzero(steps < -10 * MINUTE)):
        return np.where(np.arange(len(early)) > back[0], late, early)
    _, firsts, group = np.unique(early, return_index=True, return_inverse=True)
    is_repeat = np.arange(len(early)) != firsts[group]
    if (values != values[firsts[group]]).sum() > len(early) / 4:  # the rows were sorted by stamp
        return np.where(is_repeat, late, early)
    if others and others[0] < early[0]:
        return early
    if others:
        return late
    raise Unreadable(
        "this local time came twice as the clocks went back, and no other row says which is meant. "
        "Write the times with their offset",
        lines[0],
    )
