"""Windows and excursion episodes of the 1 Hz series."""

import numpy as np

from grid_pipeline.lake.files import Notes, Stamp
from grid_pipeline.lake.parts import MARGIN
from grid_pipeline.lake.schema import BOOL, FLOAT, INT, TEXT, TIME, VECTOR, Column, Rows, Table
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import Part, WithMargin
from grid_pipeline.settings.grid import BandSettings, ExcursionSettings, WindowSettings
from grid_pipeline.signals.cleaning import sampled_slowly
from grid_pipeline.signals.excursions import find_excursions, is_outside, sliding_windows
from grid_pipeline.steps.neso.sample import each_second_only, is_interpolated
from grid_pipeline.steps.series import read_part

NESO_WINDOWS = Table(
    Column("start_time", TIME, "The window's first second."),
    Column("is_disturbance", BOOL, "Whether any sample is strictly outside the band."),
    Column("is_complete", BOOL, "False if any sample is null. Such windows are not trained on."),
    Column("deviation_hz", VECTOR, "The samples less the nominal frequency, NaN where null."),
)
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
COMPLETE = Check(
    "complete_share",
    "At least 99% of the windows have no null sample.",
    lambda notes: notes["complete_share"] >= 0.99,
)


def window_figures(stamp: Stamp) -> Notes:
    return {"complete_share": 1 - stamp.notes["incomplete_windows"] / max(1, stamp.rows)}


@step(
    NESO_WINDOWS,
    "ingest",
    "neso",
    is_daily=True,
    checks=[COMPLETE],
    figures=window_figures,
    preview="is_disturbance",
)
def neso_windows(
    neso_clean: WithMargin, band: BandSettings, settings: WindowSettings, part: Part, notes: Notes
) -> Rows:
    """Minute windows, labelled by whether frequency left the operational band. They need 1 Hz."""
    series = read_part(neso_clean)
    frequency_hz = each_second_only(neso_clean, series)
    # Windows are counted from 1970, so that every day agrees on where they start.
    skip = -series.start.astype("datetime64[s]").astype(int) % settings.stride_s
    windows = sliding_windows(
        frequency_hz[skip:], length=settings.length_s, stride=settings.stride_s
    )
    starts = series.times(skip + settings.stride_s * np.arange(len(windows)))
    nulls = np.isnan(windows).sum(axis=1)
    first, stop = part.bounds
    keep = (nulls < settings.length_s) & (starts >= first) & (starts < stop)
    windows, is_complete = windows[keep], nulls[keep] == 0
    is_disturbance = is_outside(windows, band.low_hz, band.high_hz).any(axis=1)
    notes |= {
        "disturbed_windows": is_disturbance.sum(),
        "incomplete_windows": (~is_complete).sum(),
    }
    return {
        "start_time": starts[keep],
        "is_disturbance": is_disturbance,
        "is_complete": is_complete,
        "deviation_hz": (windows - band.nominal_hz).astype(np.float32),
    }


@step(NESO_EVENTS, "ingest", "neso", is_daily=True, preview="extreme_hz")
def neso_events(neso_clean: WithMargin, band: BandSettings, settings: ExcursionSettings) -> Rows:
    """One row for each episode outside the band, in the month in which it starts."""
    series = read_part(neso_clean, MARGIN)
    episodes = find_excursions(
        series.frequency_hz,
        band_hz=(band.low_hz, band.high_hz),
        statutory_hz=(band.statutory_low_hz, band.statutory_high_hz),
        join_within_s=settings.join_within_s,
        is_slow=sampled_slowly(is_interpolated(neso_clean, series)),
    )
    return {
        "start_time": series.times(episodes.pop("start")),
        "end_time": series.times(episodes.pop("stop")),
        "direction": np.where(episodes.pop("sign") < 0, "low", "high"),
        "extreme_time": series.times(episodes.pop("extreme_at")),
        **episodes,
    }
