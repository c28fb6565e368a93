"""The moments at which a forecast is made, what is known by then, and what follows.

Each side of the band is looked at in turn, with the series mirrored for the low side, so that
"up" always means "towards the limit" and one model learns from both. Values are in half-widths
of the band.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.learning.early_warning.rolling import EVERY_S, Rolling
from grid_pipeline.settings.grid import BandSettings

CALM_S = 60
HOUR_S, DAY_S = 3600, 86_400
SIDES = np.array([[1], [-1]], np.float32)
MEAN_SPANS_S = (3, 10, 30, 100, 300, 1000)
MIN_COVERAGE = 0.9
ON_LIMIT_HZ = 1e-5
ALL = slice(None)


class Past(NamedTuple):
    """What does not depend on the horizon. By moment, but `smooth` has every fifth sample."""

    above: dict[int, Floats]
    """The level less its mean over each span."""
    slow_mean: Floats
    smooth: Floats
    volatility: list[Floats]
    peaks: list[list[Floats]]
    """For each side, how far the highest value of each span lies above the level."""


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
        self._rolling = Rolling(self.is_measured, first % EVERY_S)

    def last_minute(self, chosen: Ints | slice = ALL) -> Floats:
        """The samples up to and including each chosen moment, as (moment, second)."""
        return self._minutes[self.rows[chosen] - CALM_S + 1]

    @cached_property
    def _minutes(self) -> Floats:
        return sliding_window_view(self.series.astype(np.float32), CALM_S)

    def coming_extremes(self, horizon_s: int) -> Floats:
        """How far each side reaches within the horizon; NaN where too little of it is known."""
        padded = np.r_[self.series, np.repeat(self.series[-1:], horizon_s)]
        at = (self.rows + horizon_s) // EVERY_S
        extremes = [self._rolling.peaks(side * padded, horizon_s)[0][at] for side in SIDES]
        ends = np.minimum(self.rows + horizon_s, len(self.series) - 1)
        is_known = count(self.is_measured, self.rows, ends) >= MIN_COVERAGE * horizon_s
        return np.where(is_known, extremes, np.nan)

    @cached_property
    def _past(self) -> Past:
        rolling, series, at = self._rolling, self.series, self.rows // EVERY_S
        smooth, slow, *means = rolling.means(series, 20, 600, *MEAN_SPANS_S)
        jitters = rolling.means(abs(series - delayed(series, 5)), 60, 600, HOUR_S)
        (swing,) = rolling.means(abs(series - delayed(series, 60)), HOUR_S)
        return Past(
            {
                span: self.levels[0] - mean[at]
                for span, mean in zip(MEAN_SPANS_S, means, strict=True)
            },
            slow[at],
            smooth,
            [*(np.log(jitter[at] + 0.002) for jitter in jitters), np.log(swing[at] + 0.01)],
            [
                [peak[at] - level for peak in rolling.peaks(side * series, 60, 300, 1800)]
                for side, level in zip(SIDES, self.levels, strict=True)
            ],
        )

    def features(self, horizon_s: int, period_s: int, chosen: Ints | slice = ALL) -> Floats:
        """What is known at each chosen moment, as (side, feature, moment)."""
        past, levels, times_s = self._past, self.levels[:, chosen], self.times_s[chosen]
        level, above = levels[0], {span: each[chosen] for span, each in past.above.items()}
        volatility = [each[chosen] for each in past.volatility]

        # Generation steps to its new schedule in the minute or so around each period's end.
        elapsed_s = times_s % period_s
        step_ahead = np.clip((horizon_s + 30 - (period_s - elapsed_s)) / 90, 0, 1)
        step_behind = np.exp(-elapsed_s / 60)
        is_last_of_hour = times_s % HOUR_S >= HOUR_S - period_s
        clock = [step_ahead, step_ahead * is_last_of_hour, step_behind, np.exp(-elapsed_s / 300)]

        def smooth(ago_s: int) -> Floats:
            return past.smooth[np.maximum(self.rows[chosen] - ago_s, 0) // EVERY_S]

        # A ramp in demand makes each period's step resemble the ones before it.
        echoes = [smooth(ago_s - horizon_s) - smooth(ago_s) for ago_s in (period_s, HOUR_S)]

        ones = np.ones(len(level))
        ahead = [ones, level, past.slow_mean[chosen], *echoes]
        signed = [ones, level, level * abs(level), level * volatility[1], *above.values(), *echoes]
        signed += [step_ahead * each for each in ahead]
        signed += [step_behind * level, step_behind * above[100]]
        shared = [*signed, abs(level), *volatility, *clock]
        sides = [
            [*shared, *(peak[chosen] for peak in peaks), np.maximum(side_level - 0.6, 0)]
            for peaks, side_level in zip(past.peaks, levels, strict=True)
        ]
        features = np.array(sides, np.float32)
        features[1, : len(signed)] *= -1
        return features


def count(flags: Bools, after: Ints, until: Ints) -> Ints:
    totals = np.cumulative_sum(flags, dtype=np.int32, include_initial=True)
    return totals[until + 1] - totals[after + 1]


def delayed(values: Floats, samples: int) -> Floats:
    return np.r_[np.repeat(values[:1], samples), values][: len(values)]
