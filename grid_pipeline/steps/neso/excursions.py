"""The episodes in which the 1 Hz series is outside the band."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.durations import DAY, HOUR
from grid_pipeline.lake.parts import MARGIN
from grid_pipeline.lake.schema import (
    BOOL,
    FLOAT,
    INT,
    TEXT,
    TIME,
    Column,
    Rows,
    Table,
    as_columns,
)
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, WithMargin
from grid_pipeline.settings.grid import BandSettings, ExcursionSettings
from grid_pipeline.signals.cleaning.cleaner import sampled_slowly
from grid_pipeline.signals.summaries.excursions import find_excursions
from grid_pipeline.steps.neso.measured import is_interpolated
from grid_pipeline.steps.series import read_part

NESO_EVENTS = Table(
    Column("start_time", TIME, "The first second outside the band."),
    Column("end_time", TIME, "The first second after the episode."),
    Column("direction", TEXT, "`low` or `high`."),
    Column("extreme_hz", FLOAT, "The lowest or highest frequency."),
    Column("extreme_time", TIME, "When the extreme was first reached."),
    Column("seconds_outside", INT, "Seconds outside the band."),
    Column("seconds_outside_statutory", INT, "Seconds outside the statutory limits."),
    Column(
        "max_rocof_hz_per_s",
        FLOAT,
        "The size of the largest one-second step, from 30 s before the episode to its end. "
        "Null in a series slower than 1 Hz.",
        is_nullable=True,
    ),
)
NESO_EXCURSIONS = Table(
    *NESO_EVENTS.columns,
    Column("is_continued", BOOL, "Whether it goes on from an earlier day's piece."),
)
CUT_AFTER = 2 * HOUR
"""Far enough inside the margin for the days on both sides to see whether an episode goes on."""


@step(NESO_EXCURSIONS, "ingest", "neso", is_daily=True)
def neso_excursions(
    neso_clean: WithMargin, band: BandSettings, settings: ExcursionSettings, part: Part
) -> Rows:
    """The day's episodes outside the band. One that outlasts its day by two hours is in pieces."""
    series = read_part(neso_clean, MARGIN)
    is_slow = sampled_slowly(is_interpolated(neso_clean, series))
    midnight = series.indices(part.bounds[0])
    first_cut, last_cut = series.indices(np.array(part.bounds) + CUT_AFTER)

    def find(first: int) -> pa.Table:
        found = find_excursions(
            series.frequency_hz[first:last_cut],
            band_hz=(band.low_hz, band.high_hz),
            statutory_hz=(band.statutory_low_hz, band.statutory_high_hz),
            join_within_s=settings.join_within_s,
            is_slow=is_slow[first:last_cut],
        )
        times = {
            f"{name}_time": series.times(first + found.pop(index))
            for name, index in (("start", "start"), ("end", "stop"), ("extreme", "extreme_at"))
        }
        direction = np.where(found.pop("sign") < 0, "low", "high")
        columns = {**times, **found, "direction": direction, "is_continued": first > 0}
        return NESO_EXCURSIONS.conform(columns)

    pieces = [episodes := find(0)]
    starts, stops = (
        series.indices(episodes[name].to_numpy()) for name in ("start_time", "end_time")
    )
    for direction in episodes["direction"].filter((starts < midnight) & (stops > first_cut)):
        later = find(first_cut)
        pieces.append(later.filter(pc.equal(later["direction"], direction))[:1])
    return pa.concat_tables(pieces).sort_by("start_time")


@step(NESO_EVENTS, "ingest", "neso", preview="extreme_hz")
def neso_events(neso_excursions: WithMargin, part: Part) -> Rows:
    """One row for each episode outside the band, in the month in which it starts.

    One that goes on for over 26 hours past that month's end has a second row from then on.
    """
    start = part.bounds[0]
    pieces = neso_excursions.read(start=start)
    # The month before has followed its own episodes through this month's first day.
    is_taken = pieces["is_continued"].to_numpy() & (pieces["start_time"].to_numpy() < start + DAY)
    episodes: list[dict[str, Any]] = []
    latest: dict[str, dict[str, Any]] = {}
    for piece in pieces.filter(~is_taken).to_pylist():
        if piece["is_continued"] and piece["direction"] in latest:
            _extend(latest[piece["direction"]], piece)
        else:
            episodes.append(piece)
            latest[piece["direction"]] = piece
    return as_columns(episodes, NESO_EVENTS)


def _extend(episode: dict[str, Any], piece: dict[str, Any]) -> None:
    further = min if piece["direction"] == "low" else max
    if further(episode["extreme_hz"], piece["extreme_hz"]) != episode["extreme_hz"]:
        episode |= {name: piece[name] for name in ("extreme_hz", "extreme_time")}
    for name in ("seconds_outside", "seconds_outside_statutory"):
        episode[name] += piece[name]
    rates = {episode["max_rocof_hz_per_s"], piece["max_rocof_hz_per_s"]} - {None}
    episode |= {"end_time": piece["end_time"], "max_rocof_hz_per_s": max(rates, default=None)}
