"""The moments at which a forecast is made, what is known by then, and what follows.

Each side of the band is looked at in turn, with the series mirrored for the low side, so that
"up" always means "towards the limit" and one model learns from both. Values are in half-widths
of the band.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.settings.grid import BandSettings

EVERY_S = 5
CALM_S = 60
HOUR_S = 3600
SIDES = np.array([[1], [-1]], np.float32)
MIN_COVERAGE = 0.9
ON_LIMIT_HZ = 1e-5


class Moments:
    """Every fifth second of a 1 Hz series, where the last minute was in band.

    `start_s` is the first sample's time in seconds since 1970. Null samples are NaN.
    """

    def __init__(self, frequency_hz: Floats, start_s: int, band: BandSettings) -> None:
        self.unit_hz = (band.high_hz - band.low_hz) / 2
        limits_hz = np.array([[band.high_hz - band.nominal_hz], [band.nominal_hz - band.low_hz]])
        self.limits = (limits_hz + ON_LIMIT_HZ) / self.unit_hz
        self.is_measured = np.isfinite(frequency_hz)
        latest = np.maximum.accumulate(np.arange(len(frequency_hz)) * self.is_measured)
        self.series = np.nan_to_num((frequency_hz[latest] - band.nominal_hz) / self.unit_hz)
        self.is_outside = self.is_measured & (SIDES * self.series > self.limits).any(axis=0)
        self.start_s = start_s

        first = CALM_S - 1 + (-start_s - CALM_S + 1) % EVERY_S
        rows = np.arange(first, len(frequency_hz), EVERY_S)
        is_calm = count(self.is_outside, rows - CALM_S, rows) == 0
        is_covered = count(self.is_measured, rows - CALM_S, rows) >= MIN_COVERAGE * CALM_S
        self.rows = rows[is_calm & is_covered & self.is_measured[rows]]
        self.times_s = start_s + self.rows
        self.levels = SIDES * self.series[self.rows]

    def last_minute(self) -> Floats:
        """The samples up to and including each moment, as (moment, second)."""
        return sliding_window_view(self.series.astype(np.float32), CALM_S)[self.rows - CALM_S + 1]

    def coming_extremes(self, horizon_s: int) -> Floats:
        """How far each side reaches within the horizon; NaN where too little of it is known."""
        ends = np.minimum(self.rows + horizon_s, len(self.series) - 1)
        extremes = np.stack([past_max(side * self.series, horizon_s)[ends] for side in SIDES])
        is_known = count(self.is_measured, self.rows, ends) >= MIN_COVERAGE * horizon_s
        return np.where(is_known, extremes, np.nan)

    def features(self, horizon_s: int, period_s: int) -> Floats:
        """What is known at each moment, as (side, moment, feature)."""
        series, rows = self.series, self.rows
        level = series[rows]
        above = {span: level - self.average(series, span) for span in (3, 10, 30, 100, 300, 1000)}

        jitter, swing = abs(series - delayed(series, 5)), abs(series - delayed(series, 60))
        volatility = [np.log(self.average(jitter, span) + 0.002) for span in (60, 600, HOUR_S)]
        volatility.append(np.log(self.average(swing, HOUR_S) + 0.01))

        # Generation steps to its new schedule in the minute or so around each period's end.
        elapsed_s = self.times_s % period_s
        step_ahead = np.clip((horizon_s + 30 - (period_s - elapsed_s)) / 90, 0, 1)
        step_behind = np.exp(-elapsed_s / 60)
        is_last_of_hour = self.times_s % HOUR_S >= HOUR_S - period_s
        clock = [step_ahead, step_ahead * is_last_of_hour, step_behind, np.exp(-elapsed_s / 300)]

        # A ramp in demand makes each period's step resemble the ones before it.
        smooth = self.average(series, 20, everywhere=True)
        move = smooth - delayed(smooth, horizon_s)
        echoes = [move[np.maximum(rows - ago + horizon_s, 0)] for ago in (period_s, HOUR_S)]

        ones = np.ones(len(rows))
        ahead = [ones, level, self.average(series, 600), *echoes]
        signed = [ones, level, level * abs(level), level * volatility[1], *above.values(), *echoes]
        signed += [step_ahead * each for each in ahead]
        signed += [step_behind * level, step_behind * above[100]]
        unsigned = [abs(level), *volatility, *clock]
        sides = []
        for side in SIDES:
            peaks = [past_max(side * series, span)[rows] - side * level for span in (60, 300, 1800)]
            columns = [side * each for each in signed] + unsigned + peaks
            columns.append(np.maximum(side * level - 0.6, 0))
            sides.append(np.stack(columns, axis=1, dtype=np.float32))
        return np.stack(sides)

    def average(self, values: Floats, span_s: int, *, everywhere: bool = False) -> Floats:
        """The exponential mean of the measured past, at each moment or at every sample."""
        # The small weight on null samples keeps the ratio defined through long gaps.
        weights = self.is_measured + 1e-12
        sums, totals = lfilter([1], [1, 1 / span_s - 1], np.stack([values * weights, weights]))
        return sums / totals if everywhere else sums[self.rows] / totals[self.rows]


def count(flags: Bools, after: Ints, until: Ints) -> Ints:
    totals = np.r_[0, np.cumsum(flags)]
    return totals[until + 1] - totals[after + 1]


def past_max(values: Floats, span: int) -> Floats:
    return maximum_filter1d(values, span, origin=(span - 1) // 2, mode="nearest")


def delayed(values: Floats, samples: int) -> Floats:
    return np.r_[np.repeat(values[:1], samples), values][: len(values)]
