"""The monthly figures of Article 131(1)(a) of EU Regulation 2017/1485."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.errors import Absent
from grid_pipeline.lake.schema import FLOAT, TEXT, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.signals.summaries.excursions import TOLERANCE_HZ
from grid_pipeline.signals.summaries.quality import percentiles
from grid_pipeline.steps.days import COUNTS, SIDES

PERCENTS = (1, 5, 10, 90, 95, 99)
FREQUENCY_QUALITY = Table(
    Column("source", TEXT, "`slow_series` or, in a month that has none, `sites_median`."),
    Column("seconds", FLOAT, "Seconds that have a value. Every figure is of these alone."),
    Column("mean_hz", FLOAT, "The mean."),
    Column("sd_hz", FLOAT, "The standard deviation, divided by the number of samples."),
    *(Column(f"p{p}_hz", FLOAT, f"Percentile {p}, linearly interpolated.") for p in PERCENTS),
    Column("lowest_hz", FLOAT, "The lowest frequency."),
    Column("highest_hz", FLOAT, "The highest frequency."),
    Column("seconds_below", FLOAT, "Seconds below the band: by default, the standard range."),
    Column("seconds_above", FLOAT, "Seconds above it."),
    Column("seconds_outside_statutory", FLOAT, "Seconds outside the statutory limits."),
    *(
        Column(
            f"seconds_{side}_maximum",
            FLOAT,
            f"Seconds {side} the maximum instantaneous deviation. Null with no regulation.",
            is_nullable=True,
        )
        for side in SIDES
    ),
    *COUNTS,
)
ADDED = ["seconds", "seconds_below", "seconds_above", "seconds_outside_statutory"]
ADDED += [column.name for column in COUNTS]


def chosen_days(neso_days: Stored | None, pmu_days: Stored | None) -> Stored | None:
    """The days that stand for a month. One month never mixes the two series."""
    return next((days for days in (neso_days, pmu_days) if days and days.stamp.rows), None)


@step(FREQUENCY_QUALITY, "ingest", "reports")
def frequency_quality(
    neso_days: Stored | None, pmu_days: Stored | None, band: BandSettings, grid: GridSettings
) -> Iterator[Rows]:
    """The month's frequency quality, as the EU's system operation guideline defines it.

    A month with no value at the grid's nominal frequency has no row.
    """
    if not (neso_days or pmu_days):
        raise Absent("The month has no data. Land some with `grid-pipeline add`.")
    if not (stored := chosen_days(neso_days, pmu_days)):
        return
    source, rate_hz = ("slow_series", 1) if stored is neso_days else ("sites_median", PMU_RATE_HZ)
    days = stored.read([*ADDED, "values_hz", "value_counts"])
    values_hz, counts = _flat(days["values_hz"]), _flat(days["value_counts"])
    mean_hz = np.average(values_hz, weights=counts)
    levels_hz = percentiles(values_hz, counts, PERCENTS)
    row = {
        "source": source,
        "mean_hz": mean_hz,
        "sd_hz": np.sqrt(np.average((values_hz - mean_hz) ** 2, weights=counts)),
        **{f"p{percent}_hz": hz for percent, hz in zip(PERCENTS, levels_hz, strict=True)},
        "lowest_hz": values_hz.min(),
        "highest_hz": values_hz.max(),
        **{name: pc.sum(days[name]).as_py() for name in ADDED},
    }
    for side, sign in SIDES.items():
        row[f"seconds_{side}_maximum"] = None
        if rules := grid.regulation(band):
            is_far = sign * (values_hz - band.nominal_hz) > rules.instantaneous_hz + TOLERANCE_HZ
            row[f"seconds_{side}_maximum"] = counts[is_far].sum() / rate_hz
    yield row


def _flat(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_flatten(lists).to_numpy()
