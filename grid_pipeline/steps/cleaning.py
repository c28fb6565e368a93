"""What the raw and clean tables of both sources share: columns, checks, and cleaning in chunks."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from grid_pipeline.constants import SECOND
from grid_pipeline.lake.ahead import ahead
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.months import Time, month_bounds
from grid_pipeline.lake.schema import CATEGORY, FLOAT, TIME, Column, Rows
from grid_pipeline.lake.step import Check
from grid_pipeline.lake.stored import Stored, WithMargin
from grid_pipeline.signals.cleaning import INTERPOLATED, QUALITIES, Cleaned

RAW_COLUMNS = (
    Column("time", TIME, "When the sample was taken."),
    Column("frequency_hz", FLOAT, "The frequency as the file gives it."),
)
RAW_CHECKS = (
    Check("rows_readable", "No row was rejected.", lambda notes: notes["rejected_rows"] == 0),
    Check(
        "files_agree",
        "No two rows give different values for one time.",
        lambda notes: notes["conflicting_rows"] == 0,
    ),
)
CLEAN_COLUMNS = (
    Column("time", TIME, "The sample's place on a regular grid."),
    Column("frequency_hz", FLOAT, "Null unless measured or interpolated.", is_nullable=True),
    Column("quality", CATEGORY, "One of " + ", ".join(f"`{name}`" for name in QUALITIES) + "."),
)
CLEAN_CHECKS = (
    Check("coverage", "At least 99% of the month has a value.", lambda n: n["coverage"] >= 0.99),
    Check("range", "No sample is out of range.", lambda n: n["out_of_range_samples"] == 0),
    Check(
        "stuck_share", "At most 0.1% of the samples are stuck.", lambda n: n["stuck_share"] <= 0.001
    ),
)


class CleanMonth:
    """Turns cleaned stretches into rows, and keeps the month's quality figures."""

    def __init__(self, raw: Stored, rate_hz: int, nominal_hz: float) -> None:
        assert raw.part.month is not None
        self._raw, self._rate_hz, self._nominal_hz = raw, rate_hz, nominal_hz
        self._bounds = month_bounds(raw.part.month)
        self._step = np.timedelta64(SECOND // rate_hz, "us")
        self._counts = np.zeros(len(QUALITIES), int)
        self._low = self._high = np.nan

    def _cells(self, cleaned: Cleaned, start: Time, stop: Time) -> slice:
        origin = np.datetime64(cleaned.start_us, "us")
        return slice(*(max(0, int((edge - origin) // self._step)) for edge in (start, stop)))

    def rows(self, cleaned: Cleaned, start: Time, stop: Time) -> Iterator[Rows]:
        """The part of a cleaned stretch that lies from `start` up to `stop`."""
        own = self._cells(cleaned, max(start, self._bounds[0]), min(stop, self._bounds[1]))
        quality, values = cleaned.quality[own], cleaned.frequency_hz[own]
        self._counts += [np.count_nonzero(quality == code) for code in range(len(QUALITIES))]
        self._low = np.fmin.reduce(values, initial=self._low)
        self._high = np.fmax.reduce(values, initial=self._high)
        cells = self._cells(cleaned, start, stop)
        if length := len(cleaned.quality[cells]):
            step = SECOND // self._rate_hz
            first = cleaned.start_us + cells.start * step
            yield {
                "time": np.arange(first, first + length * step, step),
                "frequency_hz": cleaned.frequency_hz[cells],
                "quality": pa.DictionaryArray.from_arrays(
                    cleaned.quality[cells], QUALITIES, safe=False
                ),
            }

    def notes(self) -> Notes:
        counts = dict(zip(QUALITIES, self._counts.tolist(), strict=True))
        good = int(self._counts[: INTERPOLATED + 1].sum())
        return {
            "coverage": good / ((self._bounds[1] - self._bounds[0]) / self._step),
            "days": good / self._rate_hz / 86_400,
            "stuck_share": counts["stuck"] / max(1, self._counts.sum()),
            "lowest_hz": self._low if good else None,
            "highest_hz": self._high if good else None,
            "rate_hz": self._rate_hz,
            "nominal_hz": self._nominal_hz,
            **{f"{name}_samples": count for name, count in counts.items()},
            **{name: self._raw.stamp.notes[name] for name in ("first", "last")},
        }


def raw_chunks(
    raw: WithMargin, columns: list[str], context: np.timedelta64
) -> Iterator[tuple[Time, Time, list[np.ndarray]]]:
    """Spans that tile the month and its margins, each with the raw columns a little beyond it."""
    assert raw.part.month and raw.table and raw.table.margin is not None
    start, stop = month_bounds(raw.part.month)
    margin = raw.table.margin
    edges = np.arange(start, stop, np.timedelta64(raw.stamp.notes["chunk_hours"], "h"))
    reach = np.array(raw.stamp.notes["reach_us"], "datetime64[us]")
    bounds: list[Any] = [start - margin, *edges, stop, stop + margin]

    def read(first: Time, last: Time) -> tuple[Time, Time, list[np.ndarray]]:
        rows = raw.read(["time", *columns], first - context, last + context)
        times, *values = (column.to_numpy() for column in rows.columns)
        return first, last, [times.view(np.int64), *values]

    return ahead(
        read(first, last)
        for first, last in pairwise(bounds)
        if first <= reach[1] + context and last >= reach[0] - context
    )
