"""Exact SHAP values (Lundberg and others, 2020) by quadrature.

Take a leaf with the value v. For each feature j on its path, let w be the share of the cover that
passes j's splits, and s be 1 if the row passes them and 0 if not. With f(t) = (1 - t) w + t s,

    the value of i = ∫ v ∏ f(t) · r_i(t) dt from 0 to 1,  where r = (s - w) / f,

and the interaction of i and j is half the same integral with r_i r_j. Both integrands are
polynomials, so Gauss-Legendre points give them exactly. One walk over a tree serves all leaves:
the product is extended on the way down, leaves are summed on the way up, and each edge is credited
with the change that it makes to its feature's r.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64
from hornbeam._engine.kernels.flat_forest import FlatForest
from hornbeam._engine.runtime.jit import inline

_MAX_POINTS = 32  # Exact for up to 64 different features on a path, and very close beyond.
_MIN_FRACTION = 1e-12  # XGBoost's, for a child that no training row reached.
PRODUCT, SUM, CHANGE = range(3)


class NodeCovers(NamedTuple):
    """What contributions need to know of each node of a flat forest."""

    parents: I64
    fractions: F64  # Of the parent's cover.
    means: F64  # Of the leaves below, by cover.


def split_levels(forest: FlatForest) -> list[I64]:
    """The splits at each depth of all trees. XGBoost's pruning leaves others, unreachable."""
    children = forest.children.reshape(-1, 2).astype(np.int64)
    levels, level = [], forest.roots
    while len(splits := level[children[level, 0] != level]):
        levels.append(splits)
        level = children[splits].ravel()
    return levels


def node_covers(forest: FlatForest, covers: F32) -> NodeCovers:
    children = forest.children.reshape(-1, 2).astype(np.int64)
    parents, fractions = np.zeros(len(covers), np.int64), np.ones(len(covers))
    levels = split_levels(forest)
    for splits in levels:
        level = children[splits].ravel()
        parents[level] = np.repeat(splits, 2)
        whole = covers[parents[level]].astype(np.float64)
        found = np.divide(covers[level], whole, out=np.full(len(level), 0.5), where=whole > 0)
        fractions[level] = np.maximum(found, _MIN_FRACTION)
    means = forest.leaves.astype(np.float64)
    for splits in reversed(levels):
        means[splits] = (means[children[splits]] * fractions[children[splits], None]).sum(axis=1)
    return NodeCovers(parents, fractions, means)


def quadrature_points(forest: FlatForest) -> F64:
    """The Gauss-Legendre points, as three rows: each t, its weight, and 1 / (1 - t)."""
    distinct = min(int(forest.depths.max(initial=0)), len(np.unique(forest.inputs.features)))
    places, weights = np.polynomial.legendre.leggauss(min(max(1, (distinct + 1) // 2), _MAX_POINTS))
    return np.stack([(1 + places) / 2, weights / 2, 2 / (1 - places)])


@inline
def edge_terms(points: F64, point: int, before: float, share: float) -> tuple[Any, Any]:
    """An edge's factor in the product and its change to r, as its w goes `before` to `share`.

    The first pair is for a row that passes, and the second for one that first fails here.
    """
    t = points[0, point]
    missed, undo = (1.0 - t) * share, 1.0 / ((1.0 - t) * before + t)
    old = (1.0 - before) * undo
    passing = (missed + t) * undo, (1.0 - share) / (missed + t) - old
    return passing, (missed * undo, -points[2, point] - old)
