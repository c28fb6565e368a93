"""What the landed files tell: how far each site's data reach, and which sites have gone silent."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from grid_pipeline.alerts.alert import Alert
from grid_pipeline.constants import SECOND_US
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.links import explorer_url, timeline_path
from grid_pipeline.settings.alerts import AlertSettings
from grid_pipeline.sources.staging.cache import parsed_files

SLOW_SERIES = ""
"""The site of the slow series."""
_TOGETHER_S = 5
"""Files that arrive this close are one delivery."""
_FEWEST_DELIVERIES, _RECENT_DELIVERIES, _OVERDUE_DELIVERIES = 3, 6, 3
_FASTEST_PACE = 10
"""A feed brings a minute of data a minute. An import brings far more."""


class Delivery(NamedTuple):
    """When some of a site's rows arrived, and the time of the last. Both are seconds since 1970."""

    arrived_s: float
    reach_s: float


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class Arrivals:
    def __init__(self, lake: Lake, now: datetime) -> None:
        self._lake, self.now = lake, now
        self._names: dict[str, str] = {}
        self._days: dict[tuple[str, str], Delivery] = {}
        self._advances: dict[str, list[Delivery]] = defaultdict(list)
        for parsed in (*parsed_files(lake, "neso"), *parsed_files(lake, "pmu")):
            for piece in parsed.pieces:
                site = self._names.setdefault(piece.site.casefold(), piece.site)
                arrived_s = parsed.file.record.get("added", now.timestamp())
                self._take(site, piece.day, Delivery(arrived_s, piece.last_us / SECOND_US))

    def _take(self, site: str, day: str, new: Delivery) -> None:
        if (site, day) not in self._days or new.reach_s > self._days[site, day].reach_s:
            self._days[site, day] = new
        advances = self._advances[site]
        if advances and new.reach_s <= advances[-1].reach_s:
            return
        if advances and new.arrived_s - advances[-1].arrived_s < _TOGETHER_S:
            advances.pop()
        advances.append(new)

    @property
    def newest(self) -> datetime:
        """The time of the lake's last row."""
        return _moment(max((each[-1].reach_s for each in self._advances.values()), default=0))

    def have_passed(self, sites: Iterable[str], end: datetime, by: timedelta) -> bool:
        """Whether these sites' data go on for this long after `end`, or seem to have stopped."""
        days = [str((end + timedelta(days=ahead)).date()) for ahead in (-1, 0, 1)]
        found = [self._days[s, day] for s in sites for day in days if (s, day) in self._days]
        if any(_moment(each.reach_s) >= end + by for each in found):
            return True
        return all(self.now - _moment(each.arrived_s) > timedelta(days=2) for each in found)

    def silences(self) -> list[Alert]:
        """The sites that were being fed, and whose files have stopped coming."""
        least_s = self._lake.settings[AlertSettings].silent_s
        found = []
        for site, advances in self._advances.items():
            if len(advances) < _FEWEST_DELIVERIES:
                continue
            every_s, brings_s = np.median(np.diff(advances[-_RECENT_DELIVERIES:], axis=0), axis=0)
            waited_s = self.now.timestamp() - advances[-1].arrived_s
            is_fed = brings_s <= _FASTEST_PACE * every_s
            if is_fed and waited_s > max(least_s, _OVERDUE_DELIVERIES * every_s):
                found.append(self._silence(site, advances[-1]))
        return found

    def _silence(self, site: str, last: Delivery) -> Alert:
        name, since = site or "the slow series", _moment(last.arrived_s)
        last_hour = timeline_path(
            _moment(last.reach_s - 3600), _moment(last.reach_s + 600), [site or "neso"]
        )
        return Alert(
            rule="site_silent",
            subject=name,
            start=since,
            end=since,
            text=f"No new data have arrived from {name} since {since:%Y-%m-%d %H:%M:%S} UTC.",
            details={"site": site or None},
            link=explorer_url(self._lake.root, last_hour),
        )
