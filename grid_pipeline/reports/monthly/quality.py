"""The sections on the grid's frequency as a whole: the month, and how it stands to earlier ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.words import duration, hertz, number
from grid_pipeline.settings.grid import BandSettings, GridSettings

DAY_COLUMNS = ["day", "quarters_below_s", "quarters_above_s", "outline_s", "outline_hz"]


@dataclass
class Quality:
    month: str
    months: pd.DataFrame
    """`frequency_quality` of this month and the twelve before it, indexed by month."""
    days: pd.DataFrame
    """This month's `neso_days` or `pmu_days`."""
    band: BandSettings
    grid: GridSettings

    @cached_property
    def now(self) -> dict[str, Any]:
        return self.months.loc[self.month].to_dict() | self._summary(self.months.loc[[self.month]])

    @cached_property
    def before(self) -> dict[str, float] | None:
        earlier = self.months.drop(self.month)
        return self._summary(earlier) if len(earlier) else None

    @cached_property
    def year(self) -> dict[str, float]:
        return self._summary(self.months[self.months.index >= self.month[:4]])

    @property
    def coverage(self) -> float:
        return self.now["seconds"] / (pd.Timestamp(self.month).days_in_month * 86_400)

    @property
    def allowed_minutes(self) -> int | None:
        """The year's allowance, unless the band is not the regulation's standard range."""
        rules = self.grid.regulation(self.band)
        reach_hz = [50 - self.band.low_hz, self.band.high_hz - 50]
        return rules.allowed_minutes if rules and np.allclose(reach_hz, rules.standard_hz) else None

    def _summary(self, months: pd.DataFrame) -> dict[str, float]:
        seconds, outside = months.seconds.sum(), (months.seconds_below + months.seconds_above).sum()
        squares = months.sd_hz**2 + (months.mean_hz - self.band.nominal_hz) ** 2
        figures = {
            "seconds": seconds,
            "seconds_outside": outside,
            "percent_outside": 100 * outside / seconds,
            "seconds_outside_statutory": months.seconds_outside_statutory.sum(),
            "departures_a_day": months.departures.sum() * 86_400 / seconds,
            "rms_mhz": 1000 * np.sqrt(np.average(squares, weights=months.seconds)),
            "lowest_hz": months.lowest_hz.min(),
            "highest_hz": months.highest_hz.max(),
        }
        return {name: float(value) for name, value in figures.items()}

    def figures(self) -> dict[str, float]:
        """What the index says of the month."""
        return self._summary(self.months.loc[[self.month]])

    def spread(self) -> dict[str, str]:
        now = self.now
        figures = {"Mean": hertz(now["mean_hz"], 4), "SD": f"{number(1000 * now['sd_hz'], 1)} mHz"}
        return figures | {f"Percentile {p}": hertz(now[f"p{p}_hz"]) for p in (1, 5, 10, 90, 95, 99)}

    def limit_rows(self) -> list[dict[str, str]]:
        def row(name: str, column: str, is_time: bool) -> dict[str, str]:
            below, above = (self.now[column.format(side)] for side in ("below", "above"))
            words = duration if is_time else lambda count: number(count, 0)
            return {"": name, "Below": words(below), "Above": words(above)}

        band = self.band
        rows = [row(f"Time outside {band.low_hz:g}–{band.high_hz:g} Hz", "seconds_{}", True)]
        if rules := self.grid.regulation(band):
            far = f"Time beyond the maximum instantaneous deviation, {_mhz(rules.instantaneous_hz)}"
            rows.append(row(far, "seconds_{}_maximum", True))
            for name, rule in rules.deadlines().items():
                late = (
                    f"Events beyond {_mhz(rule['beyond_hz'])} that were not back within "
                    f"{_mhz(rule['back_hz'])} in {duration(rule['within_s'])}"
                )
                rows.append(row(late, name + "_{}", False))
        return rows

    def history(self) -> list[Chart]:
        months = pd.DataFrame([self._summary(self.months.loc[[m]]) for m in self.months.index])
        places = np.array([pd.Period(month).ordinal for month in self.months.index])
        places -= places[-1]
        first = min(-4, places[0])
        names = {
            place: f"{(pd.Period(self.month) + place).strftime('%b %y')}"
            for place in range(0, first - 1, first // 3)
        }
        titles = {
            "percent_outside": "Time outside the band, %",
            "departures_a_day": "Departures from it a day",
            "rms_mhz": "RMS deviation, mHz",
        }
        charts = []
        for column, title in titles.items():
            chart = Chart(title, height=120, x_span=(first - 0.6, 0.6), x_labels=names)
            chart.bars(places[:-1], months[column][:-1], "pale")
            chart.bars(places[-1:], months[column][-1:], "blue")
            charts.append(chart)
        return charts

    def time_outside(self) -> tuple[Chart, Chart]:
        """By UTC day, and by hour of the local day."""
        offsets = np.arange(96) * np.timedelta64(15, "m")
        starts = self.days.day.to_numpy("datetime64[us]")[:, None] + offsets
        quarters = pd.DatetimeIndex(starts.ravel(), tz="UTC")
        last_day = pd.Timestamp(self.month).days_in_month
        by_day = Chart("Minutes", "Day of the month", 150, (0.4, last_day + 0.6))
        for day in set(range(1, last_day + 1)) - set(quarters.day):
            by_day.shade("grey", x=(day - 0.5, day + 0.5))
        by_hour = Chart("Minutes", f"Hour of the day, {self.grid.time_zone}", 150, (-0.6, 23.6))
        hours = quarters.tz_convert(self.grid.time_zone).hour
        for chart, places in (by_day, quarters.day), (by_hour, hours):
            below, above = (
                np.bincount(places, np.concatenate(self.days[f"quarters_{side}_s"].tolist())) / 60
                for side in ("below", "above")
            )
            chart.bars(np.arange(len(below)), below, "blue", f"Below {self.band.low_hz:g} Hz")
            name = f"Above {self.band.high_hz:g} Hz"
            chart.bars(np.arange(len(above)), above, "orange", name, base=below)
        return by_day, by_hour


def overview(days: pd.DataFrame, band: BandSettings, height: int = 260) -> Chart:
    """Frequency through the days, over the band."""
    chart = Chart("Hz", height=height)
    chart.shade("green", y=(band.low_hz, band.high_hz))
    for day in days.itertuples():
        offsets = (day.outline_s.astype(float) * 1000).astype("timedelta64[ms]")
        chart.line(day.day.to_datetime64() + offsets, day.outline_hz)
    for limit_hz in (band.statutory_low_hz, band.statutory_high_hz):
        chart.limit(limit_hz)
    return chart


def _mhz(hz: float) -> str:
    return f"±{1000 * hz:,.0f}\xa0mHz"
