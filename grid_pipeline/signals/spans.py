"""Spans of consecutive flags, as half-open index ranges."""

import numpy as np

from grid_pipeline.arrays import Bools, Ints


def find_spans(flags: Bools, *, join_within: int = 0) -> tuple[Ints, Ints]:
    """Starts and stops of the spans of True. Spans at most `join_within` apart become one."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    gaps = edges[1:-1].reshape(-1, 2)
    gaps = gaps[gaps[:, 1] - gaps[:, 0] > join_within]
    return np.concatenate([edges[:1], gaps[:, 1]]), np.concatenate([gaps[:, 0], edges[-1:]])


def span_indices(starts: Ints, stops: Ints) -> Ints:
    """Every index inside the spans, in order."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)


def spans_of(indices: Ints) -> tuple[Ints, Ints]:
    """Starts and stops of the spans of consecutive numbers among rising indices."""
    breaks = np.flatnonzero(np.diff(indices) > 1)
    return np.r_[indices[:1], indices[breaks + 1]], np.r_[indices[breaks], indices[-1:]] + 1
