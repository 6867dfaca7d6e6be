"""The SHAP kernel's quadrature against Shapley's definition, summed over every coalition."""

from itertools import combinations
from math import comb

import numpy as np
import pytest

from hornbeam._engine.cpu import shap
from hornbeam._engine.data.adapters import read_features
from hornbeam._engine.kernels.flat_forest import flatten_forest
from hornbeam._engine.kernels.shap import node_covers
from hornbeam._engine.model.forest import LEAF, joined_nodes
from hornbeam._engine.runtime.threads import get_thread_pool
from tests.engine.cpu.forests import WIDTH, goes_right, random_rows, random_tree

OUTPUTS = 2
FORESTS = {
    "bushy": lambda rng: [random_tree(rng, splits, output=splits % 2) for splits in (0, 1, 20, 41)],
    "chain": lambda rng: [random_tree(rng, 30, chain=True)],
    "vectors": lambda rng: [random_tree(rng, 15, outputs=OUTPUTS)._replace(scale=0.3)],
}


def expectation(tree, rows, known, node=0):
    """Rows by outputs. A split on a feature that is not known goes both ways, by cover."""
    split = tree.nodes[node]
    if split["left"] == LEAF:
        plain = split["value"] * (np.arange(OUTPUTS) == tree.output)
        leaf = plain if tree.vectors is None else tree.vectors[node]
        return np.tile(tree.scale * leaf.astype(float), (len(rows), 1))
    sides = [split["left"], split["right"]]
    left, right = (expectation(tree, rows, known, side) for side in sides)
    if split["feature"] in known:
        return np.where(goes_right(tree, node, rows[:, split["feature"]])[:, None], right, left)
    shares = tree.nodes["cover"][sides].astype(float) / split["cover"]
    return shares[0] * left + shares[1] * right


def coalitions(without=()):
    players = [feature for feature in range(WIDTH) if feature not in without]
    for size in range(len(players) + 1):
        for members in combinations(players, size):
            yield frozenset(members), 1 / ((len(players) + 1) * comb(len(players), size))


def twin(trees, rows):
    worth = {s: sum(expectation(tree, rows, s) for tree in trees) for s, _ in coalitions()}
    values = np.zeros((len(rows), OUTPUTS, WIDTH + 1))
    pairs = np.zeros((*values.shape, WIDTH + 1))
    for i in range(WIDTH):
        values[..., i] = sum(w * (worth[s | {i}] - worth[s]) for s, w in coalitions([i]))
    for j, i in combinations(range(WIDTH), 2):
        for s, w in coalitions([i, j]):
            together = worth[s | {i, j}] - worth[s | {i}] - worth[s | {j}] + worth[s]
            pairs[..., i, j] += w / 2 * together
    return values, pairs


def explained(trees, rows, threads):
    forest, source = flatten_forest(trees), read_features(rows, np.nan, copy=False).matrix
    values = np.zeros((len(rows), OUTPUTS, WIDTH + 1), np.float32)
    pairs = np.zeros((*values.shape, WIDTH + 1), np.float32)
    shares = node_covers(forest, joined_nodes(trees)["cover"]).fractions
    shap.add_shap_values(get_thread_pool(threads), source, forest, shares, values, pairs)
    return values, pairs


@pytest.mark.parametrize("name", FORESTS)
def test_values_and_interactions_are_shapleys_on_any_threads(name):
    rng = np.random.default_rng(0)
    trees, rows = FORESTS[name](rng), random_rows(rng, 300)
    results = zip(explained(trees, rows, 1), explained(trees, rows, 3), strict=True)
    for (alone, shared), expected in zip(results, twin(trees, rows), strict=True):
        np.testing.assert_allclose(alone, expected, atol=1e-5)
        assert alone.tobytes() == shared.tobytes()
