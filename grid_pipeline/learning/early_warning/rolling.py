"""Rolling statistics of a 1 Hz series, worked out only at every fifth sample."""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter

from grid_pipeline.arrays import Bools, Floats

EVERY_S = 5


class Rolling:
    """Each statistic has a value at the samples `phase`, `phase` + 5, ..., from that sample and
    earlier ones. Spans are multiples of five seconds, except those of means."""

    def __init__(self, is_measured: Bools, phase: int) -> None:
        self._phase = phase
        # The small weight on null samples keeps a mean defined through long gaps.
        self._weights = self.blocks(is_measured + 1e-12)
        self._weights[:1, : EVERY_S - 1 - phase] = 0
        self._totals: dict[int, Floats] = {}

    def blocks(self, values: Floats) -> Floats:
        """A row for each fifth sample: the five that end there."""
        padded = np.r_[np.repeat(values[:1], EVERY_S - 1 - self._phase), values]
        return padded[: len(padded) // EVERY_S * EVERY_S].reshape(-1, EVERY_S)

    def means(self, values: Floats, *spans_s: int) -> list[Floats]:
        """For each span, the exponential mean of the measured past."""
        weighted = self.blocks(values) * self._weights
        for span_s in spans_s:
            if span_s not in self._totals:
                self._totals[span_s] = _fading_sum(self._weights, span_s)
        return [_fading_sum(weighted, span_s) / self._totals[span_s] for span_s in spans_s]

    def peaks(self, values: Floats, *spans_s: int) -> list[Floats]:
        """For each span, the highest value within it."""
        highest = np.maximum.reduce(list(self.blocks(values).T))
        return [_past_max(highest, span_s // EVERY_S) for span_s in spans_s]


def _fading_sum(blocks: Floats, span_s: int) -> Floats:
    kept = 1 - 1 / span_s
    return lfilter([1], [1, -(kept**EVERY_S)], blocks @ kept ** np.arange(EVERY_S)[::-1])


def _past_max(values: Floats, span: int) -> Floats:
    return maximum_filter1d(values, span, origin=(span - 1) // 2, mode="nearest")
