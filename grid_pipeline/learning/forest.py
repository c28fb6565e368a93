"""A random forest on weighted rows, stored as one table of nodes."""

from typing import Any

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints, State
from grid_pipeline.compiled import compiled

TREES = 100
LEAF = -1
TIE_BREAK = 1e-4
HEAVY_WEIGHT, ENOUGH_HEAVY_ROWS = 2, 150
"""Rows this heavy would be in nearly every tree. Where a class has many, a tree takes only some."""


def fit_forest(features: Floats, labels: Bools, weights: Floats, seed: int) -> State:
    """Grow each tree on a bootstrap in which a row is drawn `weights` times on average.

    So the trees stand for all the rows that the weights do, at the cost of the few that are here.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    random, splitting = np.random.default_rng(seed), np.random.RandomState(seed)
    is_heavy = weights > HEAVY_WEIGHT
    heavy_in_class = np.where(labels, is_heavy[labels].sum(), is_heavy[~labels].sum())
    chances = np.clip(ENOUGH_HEAVY_ROWS / np.where(is_heavy, heavy_in_class, 1), 0.5, 1)
    trees = []
    with config_context(skip_parameter_validation=True):
        for _ in range(TREES):
            draws = random.poisson(weights / chances) * (random.random(len(labels)) < chances)
            if not draws.any():
                draws += 1
            # On 0 and 1, squared error splits as Gini does, with none of a classifier's checks.
            grower = DecisionTreeRegressor(max_features="sqrt", random_state=splitting)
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
    shares = tree.value[:, 0, 0]
    parent_shares = shares.copy()
    is_split = tree.children_left != LEAF
    for children in (tree.children_left, tree.children_right):
        parent_shares[children[is_split]] = shares[is_split]
    return shares + TIE_BREAK * (parent_shares - shares)


def forest_votes(model: State, features: Floats) -> Floats:
    """The share of trees that vote for the positive class."""
    roots = np.cumsum(model["sizes"]) - model["sizes"]
    # Copies give the compiled loop one type, whether or not the model was read from the lake.
    nodes = [model[name].copy() for name in ("children", "features", "thresholds", "votes")]
    totals = np.zeros(len(features))
    _add_votes(roots, *nodes, np.array(features, np.float32, order="C"), totals)
    return totals / len(roots)


@compiled
def _add_votes(
    roots: Ints,
    children: Ints,
    columns: Ints,
    thresholds: Floats,
    votes: Floats,
    features: Floats,
    totals: Floats,
) -> None:
    for row in range(len(features)):
        for root in roots:
            node = root
            while children[node, 0] != LEAF:
                side = 0 if features[row, columns[node]] <= thresholds[node] else 1
                node = root + children[node, side]
            totals[row] += votes[node]
