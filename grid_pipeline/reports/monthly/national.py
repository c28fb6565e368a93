"""The sections on NESO's 1 Hz series: the month against earlier ones, its events and its drift."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from grid_pipeline.arrays import Floats
from grid_pipeline.reports.event_plots import (
    Card,
    Trace,
    duration,
    event_figure,
    millihertz,
    moment,
)
from grid_pipeline.reports.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    envelope,
    new_figure,
    plot_envelope,
)
from grid_pipeline.reports.pages import number
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.signals.drift import LEVELS_MHZ, STEPS_MHZ, distance
from grid_pipeline.signals.excursions import is_outside

CARDS, MOST_CARDS, TRIP_CARDS = 6, 12, 2
LISTED = 200
PALE = "#b8c4d4"
# A trip this close before an excursion is taken to be its cause.
CAUSE = pd.Timedelta(seconds=60)
HORIZON = pd.Timedelta(seconds=300)
DRIFT_MEASURES = {
    "level_counts": ("Deviation from nominal", LEVELS_MHZ),
    "step_counts": ("Size of one-second steps", STEPS_MHZ),
}


def summarise(days: pd.DataFrame) -> dict[str, float]:
    """Rows of `neso_days` as one set of figures."""
    seconds = days.seconds.sum()
    outside = days.seconds_below.sum() + days.seconds_above.sum()
    return {
        "seconds": seconds,
        "seconds_outside": outside,
        "percent_outside": 100 * outside / seconds,
        "seconds_outside_statutory": days.seconds_outside_statutory.sum(),
        "excursions": days.excursions.sum(),
        "excursions_a_day": days.excursions.sum() * 86_400 / seconds,
        "trips": days.trips.sum(),
        "trips_a_day": days.trips.sum() * 86_400 / seconds,
        "rms_mhz": 1000 * np.sqrt(np.average(days.rms_deviation_hz**2, weights=days.seconds)),
        "lowest_hz": days.lowest_hz.min(),
        "highest_hz": days.highest_hz.max(),
    }


@dataclass
class NationalMonth:
    """What the template shows. Each table is the lake's of the same name."""

    month: str
    band: BandSettings
    times: np.ndarray
    frequency_hz: Floats
    trace: Callable[[np.datetime64, float, float], Trace]
    """The samples from some seconds before a time to some seconds after it."""
    days: pd.DataFrame
    """This month's and those of the months before it."""
    excursions: pd.DataFrame
    trips: pd.DataFrame
    reference: pd.DataFrame | None
    warnings: pd.DataFrame | None

    @cached_property
    def by_month(self) -> dict[str, pd.DataFrame]:
        return dict(list(self.days.groupby(self.days.day.dt.strftime("%Y-%m"))))

    @cached_property
    def now(self) -> dict[str, float]:
        return summarise(self.by_month[self.month])

    @cached_property
    def before(self) -> dict[str, float] | None:
        earlier = self.days.drop(self.by_month[self.month].index)
        return summarise(earlier) if len(earlier) else None

    @cached_property
    def faults(self) -> pd.DataFrame:
        return self.trips[~self.trips.is_on_half_hour]

    def overview(self) -> Figure:
        figure, axes = new_figure(height=3)
        axes.axhspan(self.band.low_hz, self.band.high_hz, color=GREEN, alpha=0.07, linewidth=0)
        known = np.flatnonzero(~np.isnan(self.frequency_hz))
        recorded = slice(known[0], known[-1] + 1)
        plot_envelope(axes, *envelope(self.times[recorded], self.frequency_hz[recorded]))
        faults, excursions = self.faults, self.excursions
        for times, levels_hz, label, marker, colour in (
            (faults.start_time, faults.extreme_hz - faults.size_hz / 2, "Trip", "D", ORANGE),
            (excursions.extreme_time, excursions.extreme_hz, "Excursion", "o", RED),
        ):
            if len(times):
                axes.plot(times, levels_hz, marker, color=colour, markersize=3.5, label=label)
                axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
        low, high = axes.get_ylim()
        for limit_hz in (self.band.statutory_low_hz, self.band.statutory_high_hz):
            if low < limit_hz < high:
                axes.axhline(limit_hz, color=RED, linewidth=0.8, linestyle="--")
        axes.set_ylabel("Hz")
        return figure

    def history(self) -> Figure:
        months = pd.DataFrame({month: summarise(days) for month, days in self.by_month.items()}).T
        names = [f"{pd.Timestamp(month):%b %y}" for month in months.index]
        colours = [BLUE if month == self.month else PALE for month in months.index]
        titles = {
            "percent_outside": "Time outside the band, %",
            "excursions_a_day": "Excursions a day",
            "trips_a_day": "Trips a day",
            "rms_mhz": "RMS deviation, mHz",
        }
        figure, panels = new_figure(1, len(titles), height=2.1)
        for axes, (column, title) in zip(panels, titles.items(), strict=True):
            axes.bar(names, months[column], color=colours, width=0.7)
            axes.set(title=title, xticks=range(len(names) - 1, -1, -(len(names) // 4 + 1)))
            axes.set(xlim=(min(-0.6, len(names) - 5), len(names) - 0.4), ylim=(0, None))
            axes.grid(axis="x", visible=False)
        return figure

    def time_outside(self) -> Figure:
        outside = np.flatnonzero(is_outside(self.frequency_hz, self.band.low_hz, self.band.high_hz))
        times, is_low = (
            pd.DatetimeIndex(self.times[outside]),
            self.frequency_hz[outside] < self.band.nominal_hz,
        )
        last_day = pd.Timestamp(self.month).days_in_month
        figure, (by_day, by_hour) = new_figure(1, 2, height=2.4, width_ratios=[4, 3])
        for axes, values, ticks in (
            (by_day, times.day, range(1, last_day + 1)),
            (by_hour, times.hour, range(24)),
        ):
            below, above = (
                np.bincount(values[side], minlength=32)[ticks] for side in (is_low, ~is_low)
            )
            axes.bar(ticks, below, color=BLUE, label=f"Below {self.band.low_hz:g} Hz")
            axes.bar(
                ticks, above, bottom=below, color=ORANGE, label=f"Above {self.band.high_hz:g} Hz"
            )
            axes.set(xticks=ticks[::3], xlim=(ticks[0] - 0.6, ticks[-1] + 0.6))
            axes.set_ylim(0, 1.08 * (below + above).max())
            axes.grid(axis="x", visible=False)
        for day in set(range(1, last_day + 1)) - set(self.by_month[self.month].day.dt.day):
            by_day.axvspan(day - 0.5, day + 0.5, color=GREY, alpha=0.08, linewidth=0)
        by_day.set(title="By day of the month", ylabel="Seconds")
        by_hour.set(title="By hour of the day")
        by_day.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
        return figure

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The excursions, furthest from nominal first."""
        distance_hz = (self.excursions.extreme_hz - self.band.nominal_hz).abs()
        return self.excursions.loc[distance_hz.sort_values(ascending=False, kind="stable").index]

    def cards(self) -> list[Card]:
        """Every statutory excursion, the deepest others, and the largest trips inside the band."""
        inside = self.faults[~self.faults.leaves_band]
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

    def warned(self) -> int:
        """How many excursions had an alarm in the five minutes before them."""
        assert self.warnings is not None
        alarms, starts = self.warnings.time[self.warnings.is_alarm_300s], self.excursions.start_time
        return int(np.sum(alarms.searchsorted(starts) > alarms.searchsorted(starts - HORIZON)))

    def drift(self) -> dict[str, float]:
        return {
            DRIFT_MEASURES[column][0]: distance(*self._counts(column)) for column in DRIFT_MEASURES
        }

    def drift_figure(self) -> Figure:
        figure, panels = new_figure(1, 2, height=2.3)
        for axes, (column, (title, bins_mhz)) in zip(panels, DRIFT_MEASURES.items(), strict=True):
            now, trained = (100 * counts / max(1, counts.sum()) for counts in self._counts(column))
            axes.fill_between(bins_mhz, trained, step="mid", color=PALE, label="Training months")
            axes.step(bins_mhz, now, where="mid", color=BLUE, label="This month")
            axes.set(title=title, xlabel="mHz", ylabel="% of seconds", ylim=(0, None))
            axes.margins(x=0)
        panels[1].legend()
        return figure

    def _counts(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        assert self.reference is not None
        return self.by_month[self.month][column].sum(), self.reference[column].sum()

    def _kind(self, excursion: pd.Series) -> str:
        side = "Low" if excursion.direction == "low" else "High"
        causes = self.trips[
            (self.trips.direction == excursion.direction)
            & self.trips.start_time.between(excursion.start_time - CAUSE, excursion.extreme_time)
        ]
        if causes.empty:
            return f"{side}, gradual"
        return f"{side}, " + (
            "on the half hour" if causes.is_on_half_hour.all() else "after a trip"
        )

    def _facts(self, excursion: pd.Series) -> dict[str, str]:
        return {
            "Extreme": f"{excursion.extreme_hz:.3f} Hz",
            "Outside the band": duration(excursion.seconds_outside),
            "Beyond statutory": duration(excursion.seconds_outside_statutory),
            "Steepest": f"{number(excursion.max_rocof_hz_per_s)} Hz/s",
        }

    def _excursion_card(self, row: pd.Series) -> Card:
        is_statutory = row.seconds_outside_statutory > 0
        return Card(
            moment(row.start_time),
            self._kind(row),
            self._figure(row, 120),
            self._facts(row),
            is_statutory,
        )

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
