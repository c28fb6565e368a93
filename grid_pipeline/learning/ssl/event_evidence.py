"""What the classifier says of one site, weighed against what was measured at all of them."""

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.constants import LABELS

NORMAL = LABELS.index("normal")
UNDAMPED_BELOW = 0.01
"""A damping ratio that a fit of some seconds cannot tell from none."""
# How many times likelier a shape makes its class, seen at one site and at several. Swings can
# hide a loss from one site, but nothing else leaves several at one new level.
_SUPPORT = {"step": ("rise_fall", 2, 1e9), "oscillation": ("transient", 30, 1e5)}
_LEAST_PROBABILITY = 1e-6


def weigh_evidence(
    probabilities: Floats, shapes: np.ndarray, series_counts: Ints, is_undamped: Bools
) -> Floats:
    """The probabilities of (events, classes), given the shape of each event's disturbance.

    A lasting step or an undamped mode is never `normal`. The shapes say nothing of classes that
    people have declared, which follow LABELS and keep their probability.
    """
    built_in = probabilities[:, : len(LABELS)]
    odds = np.maximum(built_in, _LEAST_PROBABILITY, dtype=np.float64)
    for shape, (label, alone, together) in _SUPPORT.items():
        rows = shapes == shape
        odds[rows, LABELS.index(label)] *= np.where(series_counts[rows] > 1, together, alone)
    for rows, label in ((shapes == "step", "rise_fall"), (is_undamped, "transient")):
        odds[rows, LABELS.index(label)] += odds[rows, NORMAL]
        odds[rows, NORMAL] = 0
    odds *= (built_in.sum(axis=1) / odds.sum(axis=1))[:, None]
    return np.hstack([odds, probabilities[:, len(LABELS) :]])
