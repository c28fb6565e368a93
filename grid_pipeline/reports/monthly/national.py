"""The sections on NESO's 1 Hz series: the month at a glance, and against earlier ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from grid_pipeline.arrays import Floats
from grid_pipeline.reports.event_plots import PALE
from grid_pipeline.reports.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    envelope,
    legend_above,
    new_figure,
    plot_envelope,
)
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.signals.excursions import is_outside

HORIZON = pd.Timedelta(seconds=300)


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
    days: pd.DataFrame
    """This month's and those of the months before it."""
    excursions: pd.DataFrame
    trips: pd.DataFrame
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

    def overview(self) -> Figure:
        figure, axes = new_figure(height=3)
        axes.axhspan(self.band.low_hz, self.band.high_hz, color=GREEN, alpha=0.07, linewidth=0)
        known = np.flatnonzero(~np.isnan(self.frequency_hz))
        recorded = slice(known[0], known[-1] + 1)
        plot_envelope(axes, *envelope(self.times[recorded], self.frequency_hz[recorded]))
        faults, excursions = self.trips[~self.trips.is_on_half_hour], self.excursions
        for times, levels_hz, label, marker, colour in (
            (faults.start_time, faults.extreme_hz - faults.size_hz / 2, "Trip", "D", ORANGE),
            (excursions.extreme_time, excursions.extreme_hz, "Excursion", "o", RED),
        ):
            if len(times):
                axes.plot(times, levels_hz, marker, color=colour, markersize=3.5, label=label)
                legend_above(axes)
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
        latest = len(names) - 1
        named = range(latest, -1, -(len(names) // 4 + 1))
        leftmost = min(-0.6, latest - 4)  # room for five bars, or two would be very wide
        figure, panels = new_figure(1, len(titles), height=2.1)
        for axes, (column, title) in zip(panels, titles.items(), strict=True):
            axes.bar(names, months[column], color=colours, width=0.7)
            axes.set(title=title, xticks=named, xlim=(leftmost, latest + 0.6), ylim=(0, None))
            axes.grid(axis="x", visible=False)
        return figure

    def time_outside(self) -> Figure:
        outside = np.flatnonzero(is_outside(self.frequency_hz, self.band.low_hz, self.band.high_hz))
        times = pd.DatetimeIndex(self.times[outside])
        is_low = self.frequency_hz[outside] < self.band.nominal_hz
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
        legend_above(by_day)
        return figure

    def warned(self) -> int:
        """How many excursions had an alarm in the five minutes before them."""
        assert self.warnings is not None
        alarms, starts = self.warnings.time[self.warnings.is_alarm_300s], self.excursions.start_time
        return int(np.sum(alarms.searchsorted(starts) > alarms.searchsorted(starts - HORIZON)))
