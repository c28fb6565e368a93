"""The order in which a person's labels would teach a classifier most."""

import numpy as np

from grid_pipeline.arrays import Floats, Ints

CANDIDATES_PER_PICK = 10
"""Only this many of the most doubtful events are considered for each one that is picked."""


def doubt(probabilities: Floats) -> Floats:
    """1 where the two likeliest classes of a row tie, falling to 0 where one is certain."""
    ranked = np.sort(probabilities, axis=1)
    return 1 - (ranked[:, -1] - ranked[:, -2])


def candidates(doubts: Floats, count: int) -> Ints:
    """The events from which `count` are picked, most doubtful first."""
    return np.argsort(-doubts, kind="stable")[: CANDIDATES_PER_PICK * count]


def review_order(doubts: Floats, embeddings: Floats, count: int) -> Ints:
    """The indices of up to `count` events, the most instructive first.

    Each pick has the largest product of its doubt and its cosine distance from the nearest earlier
    pick. So near copies of one puzzling event, such as its views from many sites, do not crowd out
    the others, and a person can stop anywhere in the list.
    """
    pool = candidates(doubts, count)
    lengths = np.linalg.norm(embeddings[pool], axis=1, keepdims=True)
    directions = embeddings[pool] / np.where(lengths > 0, lengths, 1)
    distances = np.full(len(pool), 2.0)
    picks: list[int] = []
    for _ in range(min(count, len(pool))):
        worth = doubts[pool] * distances
        worth[picks] = -np.inf
        picks.append(int(worth.argmax()))
        distances = np.minimum(distances, 1 - directions @ directions[picks[-1]])
    return pool[picks]
