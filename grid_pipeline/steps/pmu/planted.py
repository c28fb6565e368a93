"""Examples for the event classifier: simulated events in days of the sites' own calm."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.durations import DAY, HOUR
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.stored import Stored
from grid_pipeline.parallel import in_threads
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.steps.series import Series, days_between, read_series

PLANTED_EXAMPLES = 2000
CALM_DAYS = 24
"""The most days, over all sites, whose calm is used for planting."""


def evenly_spaced(count: int, most: int) -> Ints:
    """At most that many indices below `count`, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def _calm_days(clean: list[Stored], since: Time | None) -> Iterator[tuple[Stored, Series]]:
    """Days spread evenly over each site's recordings. A site's first and last always hold data."""
    ordered = sorted(clean, key=lambda stored: (stored.part.site, stored.part.month))
    sites = [list(months) for _, months in groupby(ordered, lambda stored: stored.part.site)]
    for site in evenly_spaced(len(sites), CALM_DAYS):
        spans = []
        for stored in sites[site]:
            first, last = np.array([stored.recording.first, stored.recording.last], "datetime64[h]")
            first = first if since is None else max(first, since.astype("datetime64[s]"))
            last = last + HOUR if stored.until is None else min(last + HOUR, stored.until)
            if first < last:
                days = days_between(first, last)
                spans += [(stored, max(day, first), min(day + DAY, last)) for day in days]
        for index in evenly_spaced(len(spans), max(1, CALM_DAYS // len(sites))):
            series = read_series(*spans[index])
            if np.isfinite(series.frequency_hz).any():
                yield spans[index][0], series


def plant_examples(
    clean: list[Stored],
    events: list[Stored],
    screen: ScreenSettings,
    seed: int,
    since: Time | None = None,
) -> tuple[Floats, Ints]:
    from grid_pipeline.signals.images import SHAPE
    from grid_pipeline.signals.planting import planted_images

    events_of = {stored.part: stored for stored in events}
    days = [day for day in _calm_days(clean, since) if day[0].part in events_of]

    def plant(number: int) -> tuple[Floats, Ints]:
        stored, series = days[number]
        bounds = events_of[stored.part].read(["start_time", "end_time"]).columns
        onsets, stops = (series.indices(times.to_numpy()) for times in bounds)
        return planted_images(
            series.frequency_hz,
            onsets,
            stops,
            count=PLANTED_EXAMPLES // len(days),
            seed=seed * CALM_DAYS + number,
            screen=screen,
        )

    if not days:
        return np.empty((0, *SHAPE), np.float32), np.empty(0, int)
    images, labels = zip(*in_threads(plant, range(len(days))), strict=True)
    return np.concatenate(images), np.concatenate(labels)
