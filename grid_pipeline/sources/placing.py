"""Placing rows whose stamps are not enough, by their order in the file."""

from collections.abc import Callable, Iterator

import numpy as np

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.constants import DAY, MINUTE, SECOND
from grid_pipeline.sources.clocks import settle_repeated_hour

Batch = dict[str, np.ndarray]
"""Equally long columns: `time` in microseconds, `line`, and the values."""


def pick(batch: Batch, rows: Bools | Ints) -> Batch:
    is_whole = rows.dtype == bool and rows.all()
    return batch if is_whole else {name: values[rows] for name, values in batch.items()}


def join(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


class Placer:
    """Follows one site's rows through a file, holding back those that need later rows."""

    def __init__(self, rate: int | None, reject: Callable[[Ints, int, str], None]) -> None:
        self._rate, self._reject = rate, reject
        self._tick = 0
        self._unfinished: list[Batch] = []
        self._repeated: list[Batch] = []
        self._span: tuple[int, int] | None = None
        self._direction = 0

    def place(self, batch: Batch) -> Batch:
        self._direction += int(np.sign(np.diff(batch["time"][:1000])).sum())
        if self._rate:
            batch = self._spread(join([*self._unfinished, batch]), is_last=False)
        return self._hold_repeated(batch)

    def finish(self, *, is_cut_short: bool) -> Iterator[Batch]:
        if self._unfinished and not is_cut_short:
            yield self._hold_repeated(self._spread(join(self._unfinished), is_last=True))
        if self._repeated and not (is_cut_short and self._span is None):
            held = join(self._repeated)
            held = {
                name: values[:: -1 if self._direction < 0 else 1] for name, values in held.items()
            }
            nights = held["time"] // (30 * DAY)
            for night in np.unique(nights):
                rows = dict(pick(held, nights == night))
                values = rows.get("frequency_hz", np.zeros(len(rows["time"])))
                others = self._span if "frequency_hz" in rows else None
                late = rows.pop("late")
                times = settle_repeated_hour(rows["time"], late, values, rows["line"], others)
                yield rows | {"time": times}

    def _hold_repeated(self, batch: Batch) -> Batch:
        if "late" in batch:
            is_repeated = batch["late"] != batch["time"]
            if is_repeated.any():
                self._repeated.append(pick(batch, is_repeated))
            batch = pick({name: batch[name] for name in batch if name != "late"}, ~is_repeated)
        if len(times := batch["time"]):
            known = self._span or (times[0], times[0])
            self._span = min(known[0], times.min()), max(known[1], times.max())
        return batch

    def _spread(self, batch: Batch, *, is_last: bool) -> Batch:
        """Space the rows of each second, or minute, evenly. One with rows lacking is rejected."""
        assert self._rate
        self._tick = self._tick or (SECOND if (batch["time"] % MINUTE).any() else MINUTE)
        ticks = batch["time"] // self._tick
        starts = np.flatnonzero(np.diff(ticks, prepend=ticks[0] - 1))
        counts = np.diff(starts, append=len(ticks))
        full = self._rate * self._tick // SECOND
        rank = np.arange(len(ticks)) - np.repeat(starts, counts)
        is_open = np.arange(len(ticks)) >= (len(ticks) if is_last else starts[-1])
        self._unfinished = [pick(batch, is_open)] if is_open.any() else []
        is_full = np.repeat(counts == full, counts)
        cause = f"its rows do not come {self._rate} a second, so --rate cannot place them"
        self._reject(batch["line"][~is_full & ~is_open], len(ticks) + 40 * full, cause)
        rank = full - 1 - rank if self._direction < 0 else rank
        shift = ticks * self._tick + rank * SECOND // self._rate - batch["time"]
        moved = {name: batch[name] + shift for name in ("time", "late") if name in batch}
        return pick(batch | moved, is_full & ~is_open)
