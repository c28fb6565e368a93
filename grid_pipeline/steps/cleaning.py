"""What the raw and clean tables of both sources share: columns, checks and quality figures."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from grid_pipeline.constants import DAY_US, SECOND_US
from grid_pipeline.lake.files import Notes, Stamp
from grid_pipeline.lake.parts import Part, Recording
from grid_pipeline.lake.schema import CATEGORY, FLOAT, INT, TIME, Column, Rows
from grid_pipeline.lake.step import Check
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.signals.cleaning.cleaner import INTERPOLATED, QUALITIES, Cleaned

RAW_COLUMNS = (
    Column("time", TIME, "When the sample was taken."),
    Column("frequency_hz", FLOAT, "The frequency as the file gives it."),
    Column("status", INT, "C37.118's STAT word. A publisher's bad flag is 0x8000.", True),
    Column("voltage", FLOAT, "Voltage magnitude, in the file's unit.", is_nullable=True),
)
RAW_CHECKS = (
    Check(
        "rows_readable",
        "No row was rejected.",
        lambda notes: notes["rejected_rows"] == 0,
        shows="rejected_lines",
    ),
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
    Check(
        "coverage",
        "At least 99% of the time from the month's first sample to its last has a value.",
        lambda notes: notes["valued_share"] >= 0.99,
    ),
    Check("range", "No sample is out of range.", lambda n: n["out_of_range_samples"] == 0),
    Check(
        "stuck_share", "At most 0.1% of the samples are stuck.", lambda n: n["stuck_share"] <= 0.001
    ),
    Check(
        "flagged_share",
        "At most 1% of the samples are flagged by their status word or publisher.",
        lambda notes: notes["flagged_share"] <= 0.01,
    ),
)


def clean_figures(stamp: Stamp) -> Notes:
    recording, notes = stamp.recording, stamp.notes
    span_us = recording.last_us - recording.first_us + SECOND_US / recording.rate_hz
    return {
        "valued_share": recording.days * DAY_US / span_us,
        "stuck_share": notes["stuck_samples"] / max(1, stamp.rows),
        "flagged_share": notes["flagged_samples"] / max(1, stamp.rows),
    }


def read_raw(raw: WithMargin | None) -> dict[str, Any]:
    """The cleaner's arguments: times, frequency, and the status and voltage where there are any."""
    if raw is None:
        return {"times_us": np.empty(0, np.int64), "frequency_hz": np.empty(0)}
    channels = [name for name in ("status", "voltage") if name in raw.recording.units]
    rows = raw.read(["time", "frequency_hz", *channels])
    arrays = {name: rows[name].to_numpy() for name in rows.column_names}
    return {"times_us": arrays.pop("time").view(np.int64), **arrays}


def clean_rows(
    stretches: Iterable[Cleaned], part: Part, recording: Recording, notes: Notes
) -> Iterator[Rows]:
    """The day's share of each cleaned stretch. The notes count its samples by quality."""
    step, counts = SECOND_US // recording.rate_hz, np.zeros(len(QUALITIES), int)
    edges, ends, low, high = np.array(part.bounds).view(np.int64), [], np.nan, np.nan
    for cleaned in stretches:
        start, stop = ((edges - cleaned.start_us) // step).clip(0, len(cleaned.quality))
        if start < stop:
            quality, values = cleaned.quality[start:stop], cleaned.frequency_hz[start:stop]
            times = np.arange(cleaned.start_us + start * step, cleaned.start_us + stop * step, step)
            counts += [np.count_nonzero(quality == code) for code in range(len(QUALITIES))]
            low, high = np.fmin.reduce(values, initial=low), np.fmax.reduce(values, initial=high)
            ends += [int(times[0]), int(times[-1])]
            yield {
                "time": times,
                "frequency_hz": values,
                "quality": pa.DictionaryArray.from_arrays(quality, pa.array(QUALITIES), safe=False),
            }
    valued = int(counts[: INTERPOLATED + 1].sum())
    recording.days, recording.months = valued * step / DAY_US, [str(part.month)]
    recording.has_interpolated = bool(counts[INTERPOLATED])
    if ends:
        recording.first_us, recording.last_us = ends[0], ends[-1]
    notes |= {f"{name}_samples": count for name, count in zip(QUALITIES, counts, strict=True)}
    notes |= {"lowest_hz": low, "highest_hz": high} if valued else {}
