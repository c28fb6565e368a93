"""From the clock on the wall to UTC, and rows that only their order can place."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Ints
from grid_pipeline.constants import DAY_US, MINUTE_US, SECOND_US
from grid_pipeline.sources.options import Unreadable
from grid_pipeline.sources.reading.batches import Batch, join, pick, show

Reject = Callable[[Ints | list[int], int, str], None]
"""Takes the lines of unreadable rows, the number that they are among, and the cause."""


def from_zone(wall: Ints, lines: Ints, zone: str) -> Batch:
    """Each time in UTC. Where some came twice, `fold` is how much later the second reading is."""
    # Clocks change on the minute, so only the first row of each minute is looked up.
    minutes = wall // MINUTE_US
    firsts = np.flatnonzero(np.append(True, minutes[1:] != minutes[:-1]))
    times = pa.array(wall[firsts], pa.timestamp("us"))
    early, late = (
        pc.assume_timezone(times, zone, ambiguous=end, nonexistent=end).cast(pa.int64()).to_numpy()
        for end in ("earliest", "latest")
    )
    if len(skipped := firsts[late - early == 1]):
        cause = f"{show(wall[skipped[0]])} does not exist in {zone}. Give the right --timezone"
        raise Unreadable(cause, lines[skipped[0]])
    counts = np.diff(firsts, append=len(wall))
    rows = {"time": wall + np.repeat(early - wall[firsts], counts)}
    if (late > early).any():
        rows["fold"] = np.repeat(late - early, counts)
    return rows


class Timeline:
    """Follows one site's rows through a file, holding back those that need later rows."""

    def __init__(self, rate: int | None, reject: Reject, say: Callable[[str], None]) -> None:
        self._rate, self._reject, self._say = rate, reject, say
        self._unit_us = 0
        """What the stamps are cut to, where the rows are spaced by their order."""
        self._direction = 0
        """Below 0 if the file is newest first."""
        self._jumps = 0
        self._unfinished: list[Batch] = []
        self._repeated: list[Batch] = []
        self._first: Batch = {}
        self._last = (0, np.inf)

    def follow(self, batch: Batch) -> Batch:
        self._direction += int(np.sign(np.diff(batch["time"][:1000])).sum())
        if self._rate:
            batch = self._spread(join([*self._unfinished, batch]), self._rate, is_last=False)
        return self._hold_repeated(batch)

    def finish(self, *, is_cut_short: bool) -> Iterator[Batch]:
        if self._rate and self._unfinished and not is_cut_short:
            yield self._hold_repeated(self._spread(self._unfinished[0], self._rate, is_last=True))
        if self._repeated and (self._first or not is_cut_short):
            held = join(self._repeated)
            if self._direction < 0:
                held = {name: values[::-1] for name, values in held.items()}
            nights = held["time"] // (30 * DAY_US)
            for night in np.unique(nights):
                rows = dict(pick(held, nights == night))
                rows["time"] = rows["time"] + rows.pop("fold").astype(int) * self._is_second(rows)
                yield rows

    def _is_second(self, rows: Batch) -> np.ndarray | bool:
        """Which rows of an hour that came twice are of its second pass. Some may be duplicates."""
        times, values = rows["time"], rows.get("frequency_hz")
        if values is not None:
            if len(back := np.flatnonzero(np.diff(times) < -10 * MINUTE_US)):
                return np.arange(len(times)) > back[0]
            _, firsts, group = np.unique(times, return_index=True, return_inverse=True)
            if (values != values[firsts[group]]).sum() > len(times) / 4:  # sorted by stamp
                return np.arange(len(times)) != firsts[group]
            if self._first:
                return bool(min(self._first["time"][0], self._last[0]) > times[0])
        raise Unreadable(
            "this local time came twice as the clocks went back, and no other row says which is "
            "meant. Write the times with their offset",
            rows["line"][0],
        )

    def _hold_repeated(self, batch: Batch) -> Batch:
        if "fold" in batch:
            if (is_repeated := batch["fold"] > 0).any():
                self._repeated.append(pick(batch, is_repeated))
            batch = pick({name: batch[name] for name in batch if name != "fold"}, ~is_repeated)
        if len(batch["time"]) and "frequency_hz" in batch:
            self._first = self._first or pick(batch, np.arange(min(20, len(batch["time"]))))
            self._watch(batch["time"], batch["frequency_hz"], batch["line"])
        return batch

    def _watch(self, times: Ints, values: np.ndarray, lines: Ints) -> None:
        """Name a clock that jumps back. One that starts again with other values is a new series."""
        (last, last_line), self._last = self._last, (times[-1], lines[-1])
        back = np.flatnonzero(times[1:] < times[:-1]) + 1
        if len(back) > 2 + len(times) / 20:  # newest first, or in no order
            return
        for row in (0, *back):
            jump = (times[row - 1] if row else last) - times[row]
            again, first = values[row : row + 20], self._first["frequency_hz"]
            is_restart = abs(times[row] - self._first["time"][0]) < SECOND_US < jump
            if is_restart and len(again) == len(first) and np.mean(again != first) > 0.3:
                cause = "its times start again with other values. If this is a second series, "
                raise Unreadable(cause + "name its --site-column, or split the file", lines[row])
            if jump > 2 * SECOND_US and (row or last_line < lines[0]) and self._direction >= 0:
                self._jumps += 1
                if self._jumps <= 5:
                    self._say(
                        f"the clock goes back {jump / SECOND_US:g} s at line {lines[row]} of "
                        "{file}, and where rows share a time the first is kept"
                    )

    def _spread(self, batch: Batch, rate: int, *, is_last: bool) -> Batch:
        """Space the rows of each second, or minute, evenly. One with rows lacking is rejected."""
        if not self._unit_us:
            self._unit_us = SECOND_US if (batch["time"] % MINUTE_US).any() else MINUTE_US
        units = batch["time"] // self._unit_us
        starts = np.flatnonzero(np.diff(units, prepend=units[0] - 1))
        counts = np.diff(starts, append=len(units))
        full = rate * self._unit_us // SECOND_US
        rank = np.arange(len(units)) - np.repeat(starts, counts)
        is_open = np.arange(len(units)) >= (len(units) if is_last else starts[-1])
        self._unfinished = [pick(batch, is_open)] if is_open.any() else []
        is_full = np.repeat(counts == full, counts)
        cause = f"its rows do not come {rate} a second, so --rate cannot place them"
        self._reject(batch["line"][~is_full & ~is_open], len(units) + 40 * full, cause)
        if self._direction < 0:
            rank = full - 1 - rank
        return pick(
            batch | {"time": units * self._unit_us + rank * SECOND_US // rate}, is_full & ~is_open
        )
