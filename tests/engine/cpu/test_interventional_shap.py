"""The interventional kernel against Shapley's definition, and against every pair of rows."""

import tracemalloc
from math import comb

import numpy as np
import pytest

from hornbeam._engine.cpu import interventional_shap
from hornbeam._engine.data.adapters import read_features
from hornbeam._engine.kernels.flat_forest import flatten_forest
from hornbeam._engine.model.forest import LEAF
from hornbeam._engine.runtime.threads import get_thread_pool
from tests.coalitions import interventional_values
from tests.engine.cpu.forests import goes_right, margins_of, random_rows, random_tree

OUTPUTS = 2
FORESTS = {
    "bushy": lambda rng: [random_tree(rng, splits, output=splits % 2) for splits in (0, 1, 20, 41)],
    "chain": lambda rng: [random_tree(rng, 30, chain=True)],
    "vectors": lambda rng: [random_tree(rng, 15, outputs=OUTPUTS)._replace(scale=0.3)],
    "mixed": lambda rng: [random_tree(rng, 9, outputs=OUTPUTS), random_tree(rng, 9, output=1)],
    "listed categories": lambda rng: [random_tree(rng, 12, codes=(5, 100_000))],
    "no split": lambda rng: [random_tree(rng, 0)],
}


def explained(trees, rows, background, shares, threads=1):
    explainer = interventional_shap.InterventionalExplainer(flatten_forest(trees), OUTPUTS)
    matrices = (read_features(each, np.nan, copy=False).matrix for each in (rows, background))
    values = np.zeros((len(rows), OUTPUTS, rows.shape[1] + 1), np.float32)
    explainer.add_values(get_thread_pool(threads), *matrices, shares, values)
    return values[..., :-1]


@pytest.mark.parametrize("name", FORESTS)
def test_values_are_shapleys(name):
    rng = np.random.default_rng(0)
    trees, rows, background = FORESTS[name](rng), random_rows(rng, 12), random_rows(rng, 30)
    shares = rng.dirichlet(np.ones(30))
    expected = interventional_values(
        lambda mixed: margins_of(trees, mixed, [0] * OUTPUTS), rows, background, shares
    )
    np.testing.assert_allclose(explained(trees, rows, background, shares), expected, atol=1e-6)


def by_pairs(tree, rows, background):
    """The values for the first output, from each leaf and each pair of rows."""
    values, both = np.zeros(rows.shape), np.vstack([rows, background])
    binomial = np.vectorize(comb, otypes=[float])
    stack = [(0, np.zeros(both.shape, bool))]
    while stack:
        node, failed = stack.pop()
        split = tree.nodes[node]
        if split["left"] != LEAF:
            right = goes_right(tree, node, both[:, split["feature"]])
            for child, fails in ((split["left"], right), (split["right"], ~right)):
                stack.append((child, failed.copy()))
                stack[-1][1][:, split["feature"]] |= fails
            continue
        own, other = failed[: len(rows)] * 1.0, failed[len(rows) :] * 1.0
        b, a = own.sum(axis=1, keepdims=True).astype(int), other.sum(axis=1).astype(int)
        moved = split["value"] * (own @ other.T == 0) / binomial(a + b, a) / len(background)
        values += moved / np.maximum(a, 1) @ other
        values -= moved.sum(axis=1, keepdims=True) / np.maximum(b, 1) * own
    return values


def long_chain(rng, features):
    """Each split has a feature of its own, and lets most rows go on to the next."""
    tree = random_tree(rng, features, sets=False, chain=True)
    splits = tree.nodes["left"] != LEAF
    tree.nodes["feature"][splits], tree.nodes["value"][splits] = rng.permutation(features), -2
    return tree


@pytest.mark.parametrize("features", [8, 9, 32, 33, 100])
def test_a_path_may_have_any_number_of_features(features):
    rng = np.random.default_rng(0)
    tree, table = long_chain(rng, features), rng.normal(size=(160, features)).astype("f4")
    rows, background = table[:10], table[10:]
    found = explained([tree], rows, background, np.full(150, 1 / 150))[:, 0]
    np.testing.assert_allclose(found, by_pairs(tree, rows, background), rtol=1e-6, atol=1e-12)
    assert np.count_nonzero(found) > features


def test_the_bits_depend_neither_on_the_threads_nor_on_the_other_rows():
    rng = np.random.default_rng(0)
    trees = [random_tree(rng, 60, output=index % 2) for index in range(10)]
    rows, background, shares = random_rows(rng, 9000), random_rows(rng, 300), np.full(300, 1 / 300)
    alone = explained(trees, rows, background, shares)
    assert explained(trees, rows, background, shares, threads=3).tobytes() == alone.tobytes()
    assert explained(trees, rows[-3:], background, shares).tobytes() == alone[-3:].tobytes()


def test_batches_bound_the_memory_and_give_the_same_values(monkeypatch):
    rng = np.random.default_rng(0)
    trees, table = [long_chain(rng, 40)], rng.normal(size=(20_300, 40)).astype("f4")
    arguments = trees, table[:300], table[300:], rng.dirichlet(np.ones(20_000))
    whole = explained(*arguments)
    monkeypatch.setattr(interventional_shap, "_CELLS_AT_ONCE", 2**15)
    tracemalloc.start()
    try:
        batched, peak = explained(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(batched, whole, atol=1e-5)
    assert peak < table.nbytes / 2
