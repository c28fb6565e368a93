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
from grid_pipeline.learning.early_warning.ticks import EVERY_S, Ticks, past_max
from grid_pipeline.settings.grid import BandSettings

CALM_S = 60
HOUR_S = 3600
SIDES = np.array([[1], [-1]], np.float32)
MEAN_SPANS_S = (3, 10, 30, 100, 300, 1000)
MIN_COVERAGE = 0.9
ON_LIMIT_HZ = 1e-5


class Past(NamedTuple):
    """What does not depend on the horizon. All but `smooth`, which has every tick, by moment."""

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
        self._phase = first % EVERY_S

    def last_minute(self) -> Floats:
        """The samples up to and including each moment, as (moment, second)."""
        return sliding_window_view(self.series.astype(np.float32), CALM_S)[self.rows - CALM_S + 1]

    def coming_extremes(self, horizon_s: int) -> Floats:
        """How far each side reaches within the horizon; NaN where too little of it is known."""
        ends = np.minimum(self.rows + horizon_s, len(self.series) - 1)
        extremes = np.stack([past_max(side * self.series, horizon_s)[ends] for side in SIDES])
        is_known = count(self.is_measured, self.rows, ends) >= MIN_COVERAGE * horizon_s
        return np.where(is_known, extremes, np.nan)

    @cached_property
    def _past(self) -> Past:
        ticks, series, at = Ticks(self.is_measured, self._phase), self.series, self.rows // EVERY_S
        smooth, slow, *means = ticks.means(series, 20, 600, *MEAN_SPANS_S)
        jitters = ticks.means(abs(series - delayed(series, 5)), 60, 600, HOUR_S)
        (swing,) = ticks.means(abs(series - delayed(series, 60)), HOUR_S)
        return Past(
            {
                span: series[self.rows] - mean[at]
                for span, mean in zip(MEAN_SPANS_S, means, strict=True)
            },
            slow[at],
            smooth,
            [*(np.log(jitter[at] + 0.002) for jitter in jitters), np.log(swing[at] + 0.01)],
            [
                [peak[at] - level for peak in ticks.peaks(side * series, 60, 300, 1800)]
                for side, level in zip(SIDES, self.levels, strict=True)
            ],
        )

    def features(self, horizon_s: int, period_s: int) -> Floats:
        """What is known at each moment, as (side, moment, feature)."""
        level, (above, slow_mean, smooth, volatility, peaks) = self.levels[0], self._past

        # Generation steps to its new schedule in the minute or so around each period's end.
        elapsed_s = self.times_s % period_s
        step_ahead = np.clip((horizon_s + 30 - (period_s - elapsed_s)) / 90, 0, 1)
        step_behind = np.exp(-elapsed_s / 60)
        is_last_of_hour = self.times_s % HOUR_S >= HOUR_S - period_s
        clock = [step_ahead, step_ahead * is_last_of_hour, step_behind, np.exp(-elapsed_s / 300)]

        # A ramp in demand makes each period's step resemble the ones before it.
        move = smooth - delayed(smooth, horizon_s // EVERY_S)
        echoes = [
            move[np.maximum(self.rows - ago + horizon_s, 0) // EVERY_S]
            for ago in (period_s, HOUR_S)
        ]

        ones = np.ones(len(level))
        ahead = [ones, level, slow_mean, *echoes]
        signed = [ones, level, level * abs(level), level * volatility[1], *above.values(), *echoes]
        signed += [step_ahead * each for each in ahead]
        signed += [step_behind * level, step_behind * above[100]]
        unsigned = [abs(level), *volatility, *clock]
        features = np.stack(
            [
                column
                for side_peaks, side_level in zip(peaks, self.levels, strict=True)
                for column in (*signed, *unsigned, *side_peaks, np.maximum(side_level - 0.6, 0))
            ],
            dtype=np.float32,
        )
        features = features.reshape(len(SIDES), len(features) // len(SIDES), len(level))
        features[1, : len(signed)] *= -1
        return features.swapaxes(1, 2)


def count(flags: Bools, after: Ints, until: Ints) -> Ints:
    totals = np.r_[0, np.cumsum(flags)]
    return totals[until + 1] - totals[after + 1]


def delayed(values: Floats, samples: int) -> Floats:
    return np.r_[np.repeat(values[:1], samples), values][: len(values)]
