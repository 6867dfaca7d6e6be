"""Exact SHAP values (Lundberg and others, 2020) by quadrature, for a block of rows at a time.

Take a leaf with the value v. For each feature j on its path, let w be the share of the cover that
passes j's splits, and s be 1 if the row passes them and 0 if not. With f(t) = (1 - t) w + t s,

    the value of i = ∫ v ∏ f(t) · r_i(t) dt from 0 to 1,  where r = (s - w) / f,

and the interaction of i and j is half the same integral with r_i r_j. Both integrands are
polynomials, so Gauss-Legendre points give them exactly. One walk over a tree serves all leaves:
the product is extended on the way down, leaves are summed on the way up, and each edge is credited
with the change that it makes to its feature's r. A row enters only through s, so every step is a
choice among three numbers, the same for all rows of a block.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Array
from hornbeam._engine.cpu.flat_forest import FlatForest, is_in_set
from hornbeam._engine.cpu.predict import blocks_for
from hornbeam._engine.cpu.row_blocks import BLOCK, stage
from hornbeam._engine.data.layouts import Matrix, Page
from hornbeam._engine.runtime.intrinsics import signed
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span
from hornbeam._engine.runtime.vectors import fill, load, select, store

_MOST_POINTS = 32  # Exact for up to 64 different features on a path, and very close beyond.
_LEAST_SHARE = 1e-12  # XGBoost's, for a child that no training row reached.
PRODUCT, SUM, CHANGE = range(3)

_STEP = np.dtype(
    [(name, np.int64) for name in ("node", "feature", "column", "next_child")] + [("share", float)]
)


class Covers(NamedTuple):
    parents: I64
    shares: F64  # Of the parent's cover.
    means: F64  # Of the leaves below, by cover.


class _Path(NamedTuple):
    """One worker's walk. Index 0 is the root, and index d the edge down to depth d."""

    steps: Array
    passes: F32  # (depth + 2, BLOCK): s. The last row is scratch.
    terms: F32  # (depth + 1, points, 3, BLOCK)
    totals: F32  # Laid out like a staged block.


def covers_of(plan: FlatForest, covers: F32) -> Covers:
    children = plan.children.reshape(-1, 2).astype(np.int64)
    parents, shares = np.zeros(len(covers), np.int64), np.ones(len(covers))
    levels, level = [], plan.roots
    while len(splits := level[children[level, 0] != level]):
        levels.append(splits)
        level = children[splits].ravel()
        parents[level] = np.repeat(splits, 2)
        whole = covers[parents[level]].astype(np.float64)
        found = np.divide(covers[level], whole, out=np.full(len(level), 0.5), where=whole > 0)
        shares[level] = np.maximum(found, _LEAST_SHARE)
    means = plan.leaves.astype(np.float64)
    for splits in reversed(levels):
        means[splits] = (means[children[splits]] * shares[children[splits], None]).sum(axis=1)
    return Covers(parents, shares, means)


def points_for(plan: FlatForest) -> F64:
    """Three rows: each t, its weight, and 1 / (1 - t)."""
    distinct = min(int(plan.depths.max(initial=0)), len(np.unique(plan.inputs.features)))
    places, weights = np.polynomial.legendre.leggauss(
        min(max(1, (distinct + 1) // 2), _MOST_POINTS)
    )
    return np.stack([(1 + places) / 2, weights / 2, 2 / (1 - places)])


@inline
def edge_terms(points: F64, point: int, before: float, share: float) -> tuple[Any, Any]:
    """An edge's factor in the product and its change to r: for a row that passes, and one that
    fails here for the first time. Its feature's w goes from `before` to `share`.
    """
    t = points[0, point]
    missed, undo = (1.0 - t) * share, 1.0 / ((1.0 - t) * before + t)
    old = (1.0 - before) * undo
    passing = (missed + t) * undo, (1.0 - share) / (missed + t) - old
    return passing, (missed * undo, -points[2, point] - old)


@inline
def _follow(
    plan: FlatForest, node: int, goes_right: bool, block: F32, earlier: F32, out: F32
) -> None:
    """Keep the rows that passed the feature's earlier splits, and that go this way here."""
    start, threshold = signed(plan.offsets[node]), plan.thresholds[node]
    if plan.sets.starts[node] < plan.sets.starts[node + 1]:
        for row in range(BLOCK):
            value = block[start + row]
            is_right = (value >= threshold) | is_in_set(plan.sets, node, value)
            out[row] = earlier[row] if is_right == goes_right else 0
    elif goes_right:
        store(out, 0, select(load(block, start, BLOCK) >= threshold, load(earlier, 0, BLOCK), 0))
    else:
        store(out, 0, select(load(block, start, BLOCK) < threshold, load(earlier, 0, BLOCK), 0))


@inline
def _descend(
    plan: FlatForest, shares: F64, points: F64, block: F32, path: _Path, depth: int
) -> None:
    """Take the next edge below the node at `depth - 1`."""
    above, step = path.steps[depth - 1], path.steps[depth]
    node, side = above["node"], above["next_child"]
    above["next_child"] += 1
    step["node"], step["next_child"] = plan.children[2 * node + side], 0
    step["column"] = plan.offsets[node]
    step["feature"] = plan.inputs.features[step["column"] // BLOCK]
    earlier = depth - 1
    while earlier and path.steps[earlier]["feature"] != step["feature"]:
        earlier -= 1
    fraction, before = shares[step["node"]], path.steps[earlier]["share"]
    share = step["share"] = before * fraction
    _follow(plan, node, side == 1, block, path.passes[earlier], path.passes[depth])

    passes, passed = (
        load(path.passes[depth], 0, BLOCK) > 0,
        load(path.passes[earlier], 0, BLOCK) > 0,
    )
    failed_before, zeros = fill(np.float32(fraction), BLOCK), fill(np.float32(0), BLOCK)
    for point in range(points.shape[1]):
        terms, (passing, failing) = (
            path.terms[depth, point],
            edge_terms(points, point, before, share),
        )
        factor = select(passes, passing[0], select(passed, failing[0], failed_before))
        store(terms[PRODUCT], 0, load(path.terms[depth - 1, point, PRODUCT], 0, BLOCK) * factor)
        store(terms[CHANGE], 0, select(passes, passing[1], select(passed, failing[1], zeros)))
        store(terms[SUM], 0, zeros)


@inline
def _ascend(path: _Path, depth: int, count: int, source: int, value: Any) -> None:
    """Credit the edge down to `depth`, and add its leaves to the node above."""
    column = path.steps[depth]["column"]
    total = load(path.totals, column, BLOCK)
    for point in range(count):
        terms, above = path.terms[depth, point], path.terms[depth - 1, point, SUM]
        leaves = load(terms[source], 0, BLOCK) * value
        total = total + leaves * load(terms[CHANGE], 0, BLOCK)
        store(above, 0, load(above, 0, BLOCK) + leaves)
    store(path.totals, column, total)


@inline
def _credit_pairs(path: _Path, depth: int, count: int, source: int, value: Any, pairs: Any) -> None:
    feature, scratch = path.steps[depth]["feature"], path.passes[len(path.passes) - 1]
    for earlier in range(1, depth):
        other = path.steps[earlier]["feature"]
        if other != feature:
            total = fill(np.float32(0), BLOCK)
            for point in range(count):
                terms = path.terms[depth, point]
                own = load(terms[source], 0, BLOCK) * load(terms[CHANGE], 0, BLOCK)
                total = total + own * load(path.terms[earlier, point, CHANGE], 0, BLOCK)
            store(scratch, 0, total * (0.5 * value))
            for row in range(len(pairs)):
                pairs[row, max(feature, other), min(feature, other)] += scratch[row]


@subroutine
def _explain_tree(
    plan: FlatForest,
    tree: int,
    lane: int,
    shares: F64,
    points: F64,
    block: F32,
    path: _Path,
    pairs: Any,
) -> None:
    root, count = path.steps[0], points.shape[1]
    root["node"], root["next_child"], root["share"] = plan.roots[tree], 0, 1.0
    store(path.passes[0], 0, fill(np.float32(1), BLOCK))
    for point in range(count):
        store(path.terms[0, point, PRODUCT], 0, fill(np.float32(points[1, point]), BLOCK))
        store(path.terms[0, point, SUM], 0, fill(np.float32(0), BLOCK))
    depth = 0
    while depth >= 0:
        node = path.steps[depth]["node"]
        is_leaf = plan.children[2 * node] == node
        if not is_leaf and path.steps[depth]["next_child"] < 2:
            depth += 1
            _descend(plan, shares, points, block, path, depth)
            continue
        if depth:
            source, value = (PRODUCT, plan.leaves[node, lane]) if is_leaf else (SUM, np.float32(1))
            _ascend(path, depth, count, source, value)
            if len(pairs):
                _credit_pairs(path, depth, count, source, value, pairs)
        depth -= 1


@parallel
def _explain_blocks(
    task: int,
    worker: int,
    tasks: int,
    source: Matrix | Page,
    plan: FlatForest,
    shares: F64,
    points: F64,
    blocks: F32,
    paths: _Path,
    out: F32,
    pairs: F32,
) -> None:
    block, features = blocks[worker], plan.inputs.features
    path = _Path(
        paths.steps[worker], paths.passes[worker], paths.terms[worker], paths.totals[worker]
    )
    start, stop = span(task, tasks, -(-len(out) // BLOCK))
    for first in range(start * BLOCK, stop * BLOCK, BLOCK):
        rows = out[first : first + BLOCK]
        stage(source, first, len(rows), plan.inputs, block)
        for output in range(out.shape[1]):
            own_pairs = pairs[first : first + BLOCK, output]
            for index in range(len(path.totals)):
                path.totals[index] = 0
            for tree in range(len(plan.roots)):
                lane = output - plan.outputs[tree]
                if 0 <= lane < plan.leaves.shape[1]:
                    _explain_tree(plan, tree, lane, shares, points, block, path, own_pairs)
            for column in range(len(features)):
                for row in range(len(rows)):
                    rows[row, output, features[column]] += path.totals[column * BLOCK + row]


def explain(
    pool: ThreadPool, source: Matrix | Page, plan: FlatForest, shares: F64, out: F32, pairs: F32
) -> None:
    """Add SHAP values to `out`, which is (rows, outputs, features + 1).

    Unless `pairs` has no rows, add interactions below the diagonal of each of its squares too.
    """
    depth, workers = int(plan.depths.max(initial=0)), size(pool)
    points, blocks = points_for(plan), blocks_for(pool, plan)
    paths = _Path(
        np.empty((workers, depth + 3), _STEP),
        np.empty((workers, depth + 2, BLOCK), np.float32),
        np.empty((workers, depth + 1, points.shape[1], 3, BLOCK), np.float32),
        np.empty_like(blocks),
    )
    tasks = max(1, min(len(out) // BLOCK, 8 * workers))
    _explain_blocks(pool, tasks, tasks, source, plan, shares, points, blocks, paths, out, pairs)
