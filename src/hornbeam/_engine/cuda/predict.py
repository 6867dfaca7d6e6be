"""Batch prediction on a GPU, with a thread for each row.

A thread loads its row as one lane of a row block, in shared memory if that has room.
"""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.cuda_runtime.arrays import empty, put, put_cached
from hornbeam._engine.cuda_runtime.gpu import Gpu, Grid
from hornbeam._engine.cuda_runtime.grids import grid_for, grid_stride
from hornbeam._engine.cuda_runtime.intrinsics import (
    block_index,
    local_array,
    shared_array,
    thread_index,
)
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.data.layouts import Matrix, Page
from hornbeam._engine.kernels.flat_forest import FlatForest, is_in_set
from hornbeam._engine.kernels.outputs import (
    LeafOutput,
    MarginOutput,
    OutputKind,
    SaabasOutput,
    collect,
)
from hornbeam._engine.kernels.row_blocks import BLOCK, load_block
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline

LANES = BLOCK
_MAX_SHARED_BYTES = 48 * 1024
MAX_SCRATCH = 2**26  # Cells of float32.


@inline
def _leaf_of(forest: FlatForest, tree: int, lane: F32) -> Any:
    at = unsigned(tree)
    node, has_sets = np.uint32(forest.roots[at]), forest.sets.in_tree[at]
    for _ in range(forest.depths[at]):
        value = lane[forest.offsets[node]]
        goes_right = value >= forest.thresholds[node]
        if has_sets:
            goes_right |= is_in_set(forest.sets, signed(node), value)
        node = forest.children[unsigned(2 * signed(node) + goes_right)]
    return node


@generic
def _score(result: OutputKind, forest: FlatForest, row: int, lane: F32) -> None:
    raise NotImplementedError


@case(_score, LeafOutput, SaabasOutput)
def _collect_all(result: OutputKind, forest: FlatForest, row: int, lane: F32) -> None:
    places = local_array(1, np.uint32)
    for tree in range(len(forest.roots)):
        places[0] = _leaf_of(forest, tree, lane)
        collect(result, forest, tree, row, places)


@case(_score, MarginOutput)
def _add_all(result: MarginOutput, forest: FlatForest, row: int, lane: F32) -> None:
    """Add a row's leaf values, one output at a time so that its sum stays in a register."""
    for output in range(result.out.shape[1]):
        total = result.out[row, output]
        for tree in range(len(forest.roots)):
            own = output - forest.outputs[unsigned(tree)]
            if 0 <= own < forest.leaves.shape[1]:
                total += forest.leaves[_leaf_of(forest, tree, lane), unsigned(own)]
        result.out[row, output] = total


@gpu_kernel
def _predict_rows(
    source: Matrix | Page, forest: FlatForest, blocks: F32, result: OutputKind
) -> None:
    shared = shared_array(np.float32)
    lane = (blocks[block_index()] if len(blocks) else shared)[thread_index() :]
    for row in grid_stride(len(result.out)):
        load_block(source, row, 1, forest.inputs, lane)
        _score(result, forest, row, lane)


def block_cells(forest: FlatForest) -> int:
    """The floats in a row block. A leaf reads a column even if the model has none."""
    return (len(forest.inputs.features) + 1) * BLOCK


def predict_rows(gpu: Gpu, source: Matrix | Page, forest: FlatForest, result: OutputKind) -> None:
    grid, cells = grid_for(gpu, len(result.out), LANES), block_cells(forest)
    if 4 * cells <= _MAX_SHARED_BYTES:
        grid, blocks = grid._replace(shared_bytes=4 * cells), 0
    else:
        grid = Grid(blocks := max(1, min(grid.blocks, MAX_SCRATCH // cells)), LANES)
    scratch = empty(gpu, (blocks, cells), np.float32)
    gpu.launch(
        _predict_rows, grid, (put(gpu, source), put_cached(gpu, forest), scratch, put(gpu, result))
    )
