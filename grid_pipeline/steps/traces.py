"""The samples around a moment, for the plots of single events."""

from collections.abc import Mapping, Sequence

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.durations import SECOND
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.stored import Stored
from grid_pipeline.steps.series import read_series


def read_trace(
    clean: Stored, centre: Time, before_s: float, after_s: float
) -> tuple[Floats, Floats]:
    """Seconds since `centre`, and the frequency then."""
    whole = centre.astype("datetime64[s]")
    series = read_series(clean, whole - int(before_s) * SECOND, whole + int(after_s + 1) * SECOND)
    seconds = (series.times(np.arange(len(series.frequency_hz))) - centre) / SECOND
    return seconds, series.frequency_hz


def read_traces(
    cleans: Mapping[str | None, Stored],
    sites: Sequence[str | None],
    centre: Time,
    span_s: tuple[float, float],
) -> dict[str | None, tuple[Floats, Floats]]:
    """The trace of each of the sites that has a clean table. The slow series is under None."""
    return {
        site: read_trace(cleans[site], centre, -span_s[0], span_s[1])
        for site in sites
        if site in cleans
    }
