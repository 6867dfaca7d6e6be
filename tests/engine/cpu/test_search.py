"""The search of histograms for a split, against NumPy's scores for every threshold."""

import numpy as np
import pytest

from hornbeam._engine.cpu import split
from hornbeam._engine.data.layouts import Cuts, starts_from
from hornbeam._engine.kernels.nodes import NODE, Nodes
from hornbeam._engine.maths.gain import Penalty, SplitRules
from hornbeam._engine.runtime.threads import get_thread_pool

UNIT, BINS = 2.0**-10, np.array([1, 256, 2, 37, 300, 1] * 8)


def score(sums, penalty):
    grad, hess = np.moveaxis(sums * UNIT, -1, 0)
    return np.maximum(abs(grad) - penalty.alpha, 0) ** 2 / (hess + penalty.lambda_)


def gains(bins, total, penalty):
    """Of sending the first k bins left: (missing values go left, k)."""
    below = np.cumsum(np.vstack([[0, 0], bins]), axis=0)
    left = np.stack([below, below + total - below[-1]])
    lighter = np.minimum(left, total - left)[..., 1] * UNIT
    found = score(left, penalty) + score(total - left, penalty) - score(total, penalty)
    return np.where((lighter > 0) & (lighter >= penalty.min_child_weight), found, 0), left


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("rows", [12, 3000])
@pytest.mark.parametrize("penalty", [Penalty(1.0, 0.0, 0.0, 0.0), Penalty(0.1, 0.5, 0.0, 2.0)])
def test_siblings_get_their_best_splits_and_the_larger_one_its_sums(threads, rows, penalty):
    rng, starts, width = np.random.default_rng(rows), starts_from(BINS + 1), len(BINS)
    edges = np.concatenate([np.arange(count + 1, dtype=np.float32) for count in BINS])
    cuts = Cuts(starts, edges, np.ones(width, bool), np.zeros(width, bool))
    pairs = np.stack([rng.integers(-2000, 2000, (2, rows)), rng.integers(1, 1000, (2, rows))], -1)
    children = np.zeros((2, starts[-1], 2), np.int64)
    for own, lanes in zip(children, pairs, strict=True):
        slots = starts[:-1] + rng.integers(BINS + 1, size=(rows, width))
        np.add.at(own, slots, lanes[:, None])
    histograms = np.stack([children[0], children.sum(axis=0)]).reshape(2, 1, -1)

    info, sums = np.zeros(3, NODE), np.zeros((3, 1, 2), np.int64)
    info["is_open"], info["histogram"][1:], info["from_rows"][1] = True, [0, 1], True
    sums[1:, 0], bounds = pairs.sum(axis=1), np.tile([-np.inf, np.inf], (3, 1, 1))
    nodes = Nodes(info, sums, np.zeros_like(sums), bounds, np.zeros((3, 0), np.uint8))
    monotone, units = np.zeros(width, np.int8), np.full((1, 2), UNIT)
    rules, pool = (
        SplitRules(penalty, units, monotone, False, 4, 64, 0.0, 1, False, 0),
        get_thread_pool(threads),
    )
    features, allowed = np.arange(width, dtype=np.uint32), rng.random((2, width)) < 0.7
    search = split.make_search(pool, cuts, rules, 1, 2)
    split.find_splits(1, 3, pool, nodes, features, allowed, rules, search, histograms)

    np.testing.assert_array_equal(histograms.reshape(children.shape), children)
    for node, (own, usable) in enumerate(zip(children, allowed, strict=True), 1):
        twins = {
            feature: gains(own[starts[feature] : starts[feature + 1] - 1], sums[node, 0], penalty)
            for feature in np.flatnonzero(usable)
        }
        best = max(found.max() for found, _ in twins.values())
        found, left = twins[info["feature"][node]]
        chosen = int(info["default_left"][node]), info["last_left_bin"][node] + 1
        assert info["gain"][node] == pytest.approx(best) == found[chosen]
        np.testing.assert_array_equal(nodes.left_sums[node, 0], left[chosen])
