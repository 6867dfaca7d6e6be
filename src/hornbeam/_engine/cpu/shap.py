"""SHAP values by the quadrature of `kernels/shap.py`, for a block of rows at a time.

A row enters only through s, so every step is a choice among three numbers that are the same for all
rows of a block. That makes it a vector operation.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Array
from hornbeam._engine.cpu.predict import block_loader, blocks_for
from hornbeam._engine.data.layouts import Matrix, Page
from hornbeam._engine.kernels.flat_forest import FlatForest, is_in_set
from hornbeam._engine.kernels.row_blocks import BLOCK
from hornbeam._engine.kernels.shap import CHANGE, PRODUCT, SUM, edge_terms, quadrature_points
from hornbeam._engine.runtime.binding import BoundKernel, call, empty_records
from hornbeam._engine.runtime.intrinsics import signed
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span
from hornbeam._engine.runtime.signatures import record
from hornbeam._engine.runtime.vectors import fill, load, select, store

_STEP = record(
    "Step",
    [(name, np.int64) for name in ("node", "feature", "column", "next_child")] + [("share", float)],
)


class _BlockPath(NamedTuple):
    """The path of a block of rows. Index 0 is the root, and index d the edge down to depth d."""

    steps: Array
    passes: F32  # (depth + 2, BLOCK): s. The last row is scratch.
    terms: F32  # (depth + 1, points, 3, BLOCK)
    totals: F32  # Laid out like a row block.


@inline
def _follow(
    forest: FlatForest, node: int, goes_right: bool, block: F32, earlier: F32, out: F32
) -> None:
    """Keep the rows that passed the feature's earlier splits, and that go this way here."""
    start, threshold = signed(forest.offsets[node]), forest.thresholds[node]
    if forest.sets.starts[node] < forest.sets.starts[node + 1]:
        for row in range(BLOCK):
            value = block[start + row]
            is_right = (value >= threshold) | is_in_set(forest.sets, node, value)
            out[row] = earlier[row] if is_right == goes_right else 0
    elif goes_right:
        store(out, 0, select(load(block, start, BLOCK) >= threshold, load(earlier, 0, BLOCK), 0))
    else:
        store(out, 0, select(load(block, start, BLOCK) < threshold, load(earlier, 0, BLOCK), 0))


@inline
def _descend(
    forest: FlatForest, fractions: F64, points: F64, block: F32, path: _BlockPath, depth: int
) -> None:
    """Take the next edge below the node at `depth - 1`."""
    above, step = path.steps[depth - 1], path.steps[depth]
    node, side = above["node"], above["next_child"]
    above["next_child"] += 1
    step["node"], step["next_child"] = forest.children[2 * node + side], 0
    step["column"] = forest.offsets[node]
    step["feature"] = forest.inputs.features[step["column"] // BLOCK]
    earlier = depth - 1
    while earlier and path.steps[earlier]["feature"] != step["feature"]:
        earlier -= 1
    fraction, before = fractions[step["node"]], path.steps[earlier]["share"]
    share = step["share"] = before * fraction
    _follow(forest, node, side == 1, block, path.passes[earlier], path.passes[depth])

    passes = load(path.passes[depth], 0, BLOCK) > 0
    passed = load(path.passes[earlier], 0, BLOCK) > 0
    failed_before, zeros = fill(np.float32(fraction), BLOCK), fill(np.float32(0), BLOCK)
    for point in range(points.shape[1]):
        terms = path.terms[depth, point]
        passing, failing = edge_terms(points, point, before, share)
        factor = select(passes, passing[0], select(passed, failing[0], failed_before))
        store(terms[PRODUCT], 0, load(path.terms[depth - 1, point, PRODUCT], 0, BLOCK) * factor)
        store(terms[CHANGE], 0, select(passes, passing[1], select(passed, failing[1], zeros)))
        store(terms[SUM], 0, zeros)


@inline
def _ascend(path: _BlockPath, depth: int, count: int, source: int, value: Any) -> None:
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
def _credit_pairs(
    path: _BlockPath, depth: int, count: int, source: int, value: Any, pairs: Any
) -> None:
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
    forest: FlatForest,
    tree: int,
    lane: int,
    fractions: F64,
    points: F64,
    block: F32,
    path: _BlockPath,
    pairs: Any,
) -> None:
    root, count = path.steps[0], points.shape[1]
    root["node"], root["next_child"], root["share"] = forest.roots[tree], 0, 1.0
    store(path.passes[0], 0, fill(np.float32(1), BLOCK))
    for point in range(count):
        store(path.terms[0, point, PRODUCT], 0, fill(np.float32(points[1, point]), BLOCK))
        store(path.terms[0, point, SUM], 0, fill(np.float32(0), BLOCK))
    depth = 0
    while depth >= 0:
        node = path.steps[depth]["node"]
        is_leaf = forest.children[2 * node] == node
        if not is_leaf and path.steps[depth]["next_child"] < 2:
            depth += 1
            _descend(forest, fractions, points, block, path, depth)
            continue
        if depth:
            source, value = (
                (PRODUCT, forest.leaves[node, lane]) if is_leaf else (SUM, np.float32(1))
            )
            _ascend(path, depth, count, source, value)
            if len(pairs):
                _credit_pairs(path, depth, count, source, value, pairs)
        depth -= 1


@parallel
def _explain_blocks(
    task: int,
    worker: int,
    tasks: int,
    loader: I64,
    forest: FlatForest,
    fractions: F64,
    points: F64,
    blocks: F32,
    paths: _BlockPath,
    out: F32,
    pairs: F32,
) -> None:
    block, features = blocks[worker], forest.inputs.features
    path = _BlockPath(
        paths.steps[worker], paths.passes[worker], paths.terms[worker], paths.totals[worker]
    )
    start, stop = span(task, tasks, -(-len(out) // BLOCK))
    for first in range(start * BLOCK, stop * BLOCK, BLOCK):
        rows = out[first : first + BLOCK]
        call(loader, first, worker)
        for output in range(out.shape[1]):
            own_pairs = pairs[first : first + BLOCK, output]
            for index in range(len(path.totals)):
                path.totals[index] = 0
            for tree in range(len(forest.roots)):
                lane = output - forest.outputs[tree]
                if 0 <= lane < forest.leaves.shape[1]:
                    _explain_tree(forest, tree, lane, fractions, points, block, path, own_pairs)
            for column in range(len(features)):
                for row in range(len(rows)):
                    rows[row, output, features[column]] += path.totals[column * BLOCK + row]


def add_shap_values(
    pool: ThreadPool,
    source: Matrix | Page,
    forest: FlatForest,
    fractions: F64,
    out: F32,
    pairs: F32,
) -> None:
    """Add SHAP values to `out`, which is (rows, outputs, features + 1).

    Unless `pairs` has no rows, add interactions below the diagonal of each of its squares too.
    """
    depth, workers = int(forest.depths.max(initial=0)), size(pool)
    points, blocks = quadrature_points(forest), blocks_for(pool, forest)
    paths = _BlockPath(
        np.empty((workers, depth + 3), _STEP),
        np.empty((workers, depth + 2, BLOCK), np.float32),
        np.empty((workers, depth + 1, points.shape[1], 3, BLOCK), np.float32),
        np.empty_like(blocks),
    )
    tasks = max(1, min(len(out) // BLOCK, 8 * workers))
    bound = BoundKernel(block_loader, source, len(out), forest.inputs, blocks)
    bound.write(loader := empty_records())
    _explain_blocks(
        pool, tasks, tasks, loader, forest, fractions, points, blocks, paths, out, pairs
    )
