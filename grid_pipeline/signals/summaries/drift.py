"""How frequency is distributed, in counts that add up over days, and how far two such lie apart."""

import numpy as np

from grid_pipeline.arrays import Floats, Ints

LEVELS_MHZ = np.arange(-300, 301, 10)
STEPS_MHZ = np.arange(16)


def level_counts(deviation_hz: Floats) -> Ints:
    """How many samples lie nearest to each of LEVELS_MHZ."""
    return _counts(deviation_hz, LEVELS_MHZ)


def step_counts(frequency_hz: Floats) -> Ints:
    """How many changes from one sample to the next lie nearest in size to each of STEPS_MHZ."""
    return _counts(np.abs(np.diff(frequency_hz)), STEPS_MHZ)


def distance(counts: Ints, reference: Ints) -> float:
    """The Kolmogorov–Smirnov distance: 0 for equal distributions, 1 for separate ones."""
    if not (counts.any() and reference.any()):
        return np.nan
    return float(np.abs(np.cumsum(counts / counts.sum() - reference / reference.sum())).max())


def _counts(values_hz: Floats, centres_mhz: Ints) -> Ints:
    # Whole millihertz first, so that float error never decides a reading on the edge of a bin.
    millihertz = np.rint(1000 * values_hz[~np.isnan(values_hz)]).astype(np.int64)
    width = centres_mhz[1] - centres_mhz[0]
    bins = (millihertz - centres_mhz[0] + width // 2) // width
    return np.bincount(np.clip(bins, 0, len(centres_mhz) - 1), minlength=len(centres_mhz))
