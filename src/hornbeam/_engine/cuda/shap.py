"""SHAP values by the quadrature of `kernels/shap.py`, with a thread for each row.

All threads take the same way through a tree. Their scratch arrays have the thread as the last axis,
so that their loads coalesce.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Tensor
from hornbeam._engine.cuda.predict import LANES, MAX_SCRATCH, block_cells
from hornbeam._engine.cuda_runtime.arrays import empty, put, put_cached
from hornbeam._engine.cuda_runtime.gpu import Gpu, Grid
from hornbeam._engine.cuda_runtime.grids import grid_for, grid_stride, grid_thread
from hornbeam._engine.cuda_runtime.intrinsics import block_index, thread_index
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.data.layouts import Matrix, Page
from hornbeam._engine.kernels.flat_forest import FlatForest, is_in_set
from hornbeam._engine.kernels.row_blocks import BLOCK, load_block
from hornbeam._engine.kernels.shap import CHANGE, PRODUCT, SUM, edge_terms, quadrature_points
from hornbeam._engine.runtime.intrinsics import signed
from hornbeam._engine.runtime.jit import inline

_NODE, _FEATURE, _COLUMN, _NEXT_CHILD, _PASSES = range(5)


class _RowPath(NamedTuple):
    """The path of one row. Index 0 is the root, and index d the edge down to depth d."""

    steps: I64  # (depth + 1, 5)
    fractions: F64
    terms: F32  # (depth + 1, points, 3)
    lane: F32  # The row's lane of a row block.
    totals: F32  # Laid out like it.


@inline
def _descend(forest: FlatForest, fractions: F64, points: F64, path: _RowPath, depth: int) -> None:
    above, step = path.steps[depth - 1], path.steps[depth]
    node, side = above[_NODE], above[_NEXT_CHILD]
    child, column = signed(forest.children[2 * node + side]), signed(forest.offsets[node])
    feature, value = forest.inputs.features[column // BLOCK], path.lane[column]
    earlier = depth - 1
    while earlier and path.steps[earlier, _FEATURE] != feature:
        earlier -= 1
    is_right = (value >= forest.thresholds[node]) | is_in_set(forest.sets, node, value)
    passed, before = path.steps[earlier, _PASSES], path.fractions[earlier]
    passes = passed * (is_right == (side == 1))
    above[_NEXT_CHILD], step[_NEXT_CHILD], step[_PASSES] = side + 1, 0, passes
    step[_NODE], step[_FEATURE], step[_COLUMN] = child, feature, column
    share = path.fractions[depth] = before * fractions[child]
    for point in range(points.shape[1]):
        passing, failing = edge_terms(points, point, before, share)
        factor, change = passing if passes else failing if passed else (fractions[child], 0.0)
        terms = path.terms[depth, point]
        terms[PRODUCT] = path.terms[depth - 1, point, PRODUCT] * np.float32(factor)
        terms[CHANGE], terms[SUM] = change, 0


@inline
def _ascend(path: _RowPath, depth: int, source: int, value: Any, pairs: F32) -> None:
    """Credit the edge down to `depth`, and add its leaves to the node above."""
    terms, column, feature = path.terms, path.steps[depth, _COLUMN], path.steps[depth, _FEATURE]
    total = path.totals[column]
    for point in range(terms.shape[1]):
        leaves = terms[depth, point, source] * value
        total += leaves * terms[depth, point, CHANGE]
        terms[depth - 1, point, SUM] += leaves
    path.totals[column] = total
    if not len(pairs):
        return
    for earlier in range(1, depth):
        other, total = path.steps[earlier, _FEATURE], np.float32(0)
        if other != feature:
            for point in range(terms.shape[1]):
                own = terms[depth, point, source] * terms[depth, point, CHANGE]
                total += own * terms[earlier, point, CHANGE]
            pairs[0, max(feature, other), min(feature, other)] += total * np.float32(0.5 * value)


@inline
def _explain_tree(
    forest: FlatForest,
    tree: int,
    lane: int,
    fractions: F64,
    points: F64,
    path: _RowPath,
    pairs: F32,
) -> None:
    root, depth = path.steps[0], 0
    root[_NODE], root[_NEXT_CHILD], root[_PASSES], path.fractions[0] = forest.roots[tree], 0, 1, 1.0
    for point in range(points.shape[1]):
        path.terms[0, point, PRODUCT], path.terms[0, point, SUM] = points[1, point], 0
    while depth >= 0:
        node = path.steps[depth, _NODE]
        is_leaf = forest.children[2 * node] == node
        if not is_leaf and path.steps[depth, _NEXT_CHILD] < 2:
            depth += 1
            _descend(forest, fractions, points, path, depth)
            continue
        if depth:
            value = forest.leaves[node, lane] if is_leaf else np.float32(1)
            _ascend(path, depth, PRODUCT if is_leaf else SUM, value, pairs)
        depth -= 1


@gpu_kernel
def _explain_rows(
    source: Matrix | Page,
    forest: FlatForest,
    fractions: F64,
    points: F64,
    paths: _RowPath,
    out: F32,
    pairs: F32,
) -> None:
    own, block, thread = grid_thread(), block_index(), thread_index()
    path = _RowPath(
        paths.steps[:, :, own],
        paths.fractions[:, own],
        paths.terms[:, :, :, own],
        paths.lane[block, thread:],
        paths.totals[block, thread:],
    )
    features = forest.inputs.features
    for row in grid_stride(len(out)):
        load_block(source, row, 1, forest.inputs, path.lane)
        for output in range(out.shape[1]):
            own_pairs = pairs[row : row + 1, output]
            for column in range(len(features)):
                path.totals[column * BLOCK] = 0
            for tree in range(len(forest.roots)):
                lane = output - forest.outputs[tree]
                if 0 <= lane < forest.leaves.shape[1]:
                    _explain_tree(forest, tree, lane, fractions, points, path, own_pairs)
            for column in range(len(features)):
                out[row, output, features[column]] += path.totals[column * BLOCK]


def add_shap_values(
    gpu: Gpu, source: Matrix | Page, forest: FlatForest, fractions: F64, out: Tensor, pairs: Tensor
) -> None:
    """Add SHAP values to `out` and interactions to `pairs`, as `Device.shap_values` says."""
    points = quadrature_points(forest)
    steps = int(forest.depths.max(initial=0)) + 1
    cells = block_cells(forest)
    room = MAX_SCRATCH // (2 * cells + LANES * steps * (12 + points.size))
    grid = Grid(max(1, min(grid_for(gpu, len(out), LANES).blocks, room)), LANES)
    threads = grid.blocks * LANES
    paths = _RowPath(
        empty(gpu, (steps, _PASSES + 1, threads), np.int64),
        empty(gpu, (steps, threads), np.float64),
        empty(gpu, (steps, points.shape[1], 3, threads), np.float32),
        *(empty(gpu, (grid.blocks, cells), np.float32) for _ in range(2)),
    )
    arguments = (
        put(gpu, source),
        *put_cached(gpu, (forest, fractions)),
        put(gpu, points),
        paths,
        out,
        pairs,
    )
    gpu.launch(_explain_rows, grid, arguments)
