"""A random forest on weighted rows, stored as one table of nodes."""

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from grid_pipeline.arrays import Bools, Floats, State

TREES = 100
LEAF = -1
TIE_BREAK = 1e-4


def fit_forest(features: Floats, labels: Bools, weights: Floats, seed: int) -> State:
    """Grow each tree on a bootstrap in which a row is drawn `weights` times on average.

    These are the draws of a forest on all the rows that the weights stand for, at the cost of
    the few rows that are here.
    """
    random = np.random.default_rng(seed)
    splitting = np.random.RandomState(seed)
    trees = []
    for _ in range(TREES):
        draws = random.poisson(weights)
        if not draws.any():
            draws += 1
        grower = DecisionTreeClassifier(max_features="sqrt", random_state=splitting)
        trees.append(grower.fit(features, labels, draws, check_input=False).tree_)
    return {
        "sizes": np.array([tree.node_count for tree in trees]),
        "children": np.concatenate([np.c_[t.children_left, t.children_right] for t in trees]),
        "features": np.concatenate([tree.feature for tree in trees]),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "votes": np.concatenate([node_votes(tree) for tree in trees]),
    }


def node_votes(tree: Any) -> Floats:
    """Each node's share of positives, drawn very slightly towards its parent's.

    Most rows get no vote at all, and a disturbance among them would rank as a coin toss. This
    orders such rows by how near they came to a vote, and weighs far less than one tree.
    """
    shares = tree.value[:, 0, 1]
    parent_shares = shares.copy()
    is_split = tree.children_left != LEAF
    for children in (tree.children_left, tree.children_right):
        parent_shares[children[is_split]] = shares[is_split]
    return shares + TIE_BREAK * (parent_shares - shares)


def forest_votes(model: State, features: Floats) -> Floats:
    """The share of trees that vote for the positive class. Rows go down each tree in groups."""
    columns = np.ascontiguousarray(features.T)
    children, votes = model["children"].tolist(), model["votes"].tolist()
    totals = np.zeros(len(features))
    for root in (np.cumsum(model["sizes"]) - model["sizes"]).tolist():
        waiting = [(root, np.arange(len(features)))]
        while waiting:
            node, rows = waiting.pop()
            left, right = children[node]
            if left != LEAF and len(rows):
                goes_left = columns[model["features"][node]].take(rows) <= model["thresholds"][node]
                waiting += [(root + left, rows[goes_left]), (root + right, rows[~goes_left])]
            elif len(rows):
                totals[rows] += votes[node]
    return totals / len(model["sizes"])
