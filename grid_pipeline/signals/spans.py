"""Spans of consecutive flags, as half-open index ranges."""

import numpy as np

from grid_pipeline.arrays import Bools, Ints


def find_spans(flags: Bools, *, join_within: int = 0) -> tuple[Ints, Ints]:
    """Starts and stops of the spans of True. Spans at most `join_within` apart become one."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    joined = np.flatnonzero(starts[1:] - stops[:-1] <= join_within)
    return np.delete(starts, joined + 1), np.delete(stops, joined)


def span_indices(starts: Ints, stops: Ints) -> Ints:
    """Every index inside the spans, in order."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)


def spans_of(indices: Ints) -> tuple[Ints, Ints]:
    """Starts and stops of the spans of consecutive numbers among rising indices."""
    breaks = np.flatnonzero(np.diff(indices) > 1)
    return np.r_[indices[:1], indices[breaks + 1]], np.r_[indices[breaks], indices[-1:]] + 1
