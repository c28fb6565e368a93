"""Frequency quality as Article 131 of EU Regulation 2017/1485 defines it, in parts that add up."""

from collections.abc import Sequence

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.signals.spans import find_spans, span_indices
from grid_pipeline.signals.summaries.excursions import TOLERANCE_HZ

DECIMALS = 5
"""Values are rounded to 0.01 mHz, so that a day has few distinct ones."""
BRIDGED_S = 60


def is_beyond(deviation_hz: Floats, limit_hz: float, *, rate_hz: int) -> Bools:
    """Where the deviation exceeds the limit. A short gap between two such samples does too."""
    flags = deviation_hz > limit_hz + TOLERANCE_HZ
    starts, stops = find_spans(np.isnan(deviation_hz))
    padded = np.pad(flags, 1)
    is_bridged = padded[starts] & padded[stops + 1] & (stops - starts <= BRIDGED_S * rate_hz)
    flags[span_indices(starts[is_bridged], stops[is_bridged])] = True
    return flags


def late_returns(
    deviation_hz: Floats, *, beyond_hz: float, back_hz: float, within_s: float, rate_hz: int
) -> Ints:
    """Where the deviation passed one limit, and then was not back at another in time.

    Only positive deviations count. An event that the recording does not show to be late is not.
    """
    starts, stops = find_spans(is_beyond(deviation_hz, back_hz, rate_hz=rate_hz))
    passed = np.append(np.flatnonzero(deviation_hz > beyond_hz + TOLERANCE_HZ), len(deviation_hz))
    firsts = passed[np.searchsorted(passed, starts)]
    return firsts[stops - firsts > within_s * rate_hz]


def percentiles(values: Floats, counts: Ints, percents: Sequence[float]) -> Floats:
    """What `np.percentile` gives for each value repeated so many times."""
    order = np.argsort(values, kind="stable")
    values, totals = values[order], np.cumsum(counts[order])
    ranks = (totals[-1] - 1) * np.asarray(percents) / 100
    lower, upper = (values[np.searchsorted(totals, r(ranks), "right")] for r in (np.floor, np.ceil))
    return lower + (upper - lower) * (ranks % 1)
