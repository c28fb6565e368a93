"""The section on NESO's notable excursions and trips."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from grid_pipeline.reports.event_plots import Card, Trace, event_figure
from grid_pipeline.reports.words import duration, millihertz, moment, number
from grid_pipeline.settings.grid import BandSettings

CARDS, MOST_CARDS, TRIP_CARDS = 6, 12, 2
LISTED = 200
# A trip this close before an excursion is taken to be its cause.
CAUSE = pd.Timedelta(seconds=60)


@dataclass
class NotableEvents:
    """The month's `neso_events` and `neso_trips`, as cards and lists."""

    band: BandSettings
    excursions: pd.DataFrame
    trips: pd.DataFrame
    trace: Callable[[np.datetime64, float, float], Trace]
    """The samples from some seconds before a time to some seconds after it."""

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The excursions, furthest from nominal first."""
        distance_hz = (self.excursions.extreme_hz - self.band.nominal_hz).abs()
        return self.excursions.loc[distance_hz.sort_values(ascending=False, kind="stable").index]

    def cards(self) -> list[Card]:
        """Every statutory excursion, the deepest others, and the largest trips inside the band."""
        inside = self.trips[~self.trips.is_on_half_hour & ~self.trips.leaves_band]
        inside = inside.sort_values("size_hz", key=np.abs, ascending=False, kind="stable")
        statutory = min(MOST_CARDS, (self.excursions.seconds_outside_statutory > 0).sum())
        deepest = self.ranked.head(max(statutory, CARDS - min(TRIP_CARDS, len(inside))))
        cards = [self._excursion_card(row) for _, row in deepest.iterrows()]
        largest = inside.head(max(TRIP_CARDS, CARDS - len(cards)))
        return cards + [self._trip_card(row) for _, row in largest.iterrows()]

    def excursion_rows(self) -> list[dict[str, str]]:
        return [
            {"Start": moment(row.start_time), "Kind": self._kind(row), **self._facts(row)}
            for _, row in self.ranked.head(LISTED).sort_values("start_time").iterrows()
        ]

    def trip_rows(self) -> list[dict[str, str]]:
        largest = self.trips.loc[self.trips.size_hz.abs().nlargest(LISTED).index].sort_index()
        return [
            {
                "Start": moment(row.start_time),
                "Kind": "On the half hour" if row.is_on_half_hour else "Trip",
                **_trip_facts(row),
            }
            for _, row in largest.iterrows()
        ]

    def _kind(self, excursion: pd.Series) -> str:
        side = "Low" if excursion.direction == "low" else "High"
        causes = self.trips[
            (self.trips.direction == excursion.direction)
            & self.trips.start_time.between(excursion.start_time - CAUSE, excursion.extreme_time)
        ]
        if causes.empty:
            return f"{side}, gradual"
        cause = "on the half hour" if causes.is_on_half_hour.all() else "after a trip"
        return f"{side}, {cause}"

    def _facts(self, excursion: pd.Series) -> dict[str, str]:
        return {
            "Extreme": f"{excursion.extreme_hz:.3f} Hz",
            "Outside the band": duration(excursion.seconds_outside),
            "Beyond statutory": duration(excursion.seconds_outside_statutory),
            "Steepest": f"{number(excursion.max_rocof_hz_per_s)} Hz/s",
        }

    def _excursion_card(self, row: pd.Series) -> Card:
        figure, is_statutory = self._figure(row, 120), row.seconds_outside_statutory > 0
        return Card(moment(row.start_time), self._kind(row), figure, self._facts(row), is_statutory)

    def _trip_card(self, row: pd.Series) -> Card:
        tag = "Trip inside the band"
        return Card(moment(row.start_time), tag, self._figure(row, 60), _trip_facts(row))

    def _figure(self, row: pd.Series, context_s: float) -> Figure:
        length_s = (row.end_time - row.start_time).total_seconds()
        trace = self.trace(row.start_time.to_datetime64(), context_s, length_s + context_s)
        band = self.band
        limits_hz = (band.statutory_low_hz, band.low_hz, band.high_hz, band.statutory_high_hz)
        return event_figure(trace, length_s, limits_hz)


def _trip_facts(trip: pd.Series) -> dict[str, str]:
    return {
        "Size": millihertz(trip.size_hz),
        "Extreme": f"{trip.extreme_hz:.3f} Hz",
        "Steepest": f"{trip.max_rocof_hz_per_s:.3f} Hz/s",
    }
