"""Taking rows to their leaves, a thread for each row.

A thread stages its row as one lane of a block, in shared memory if that has room.
"""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.cpu.flat_forest import FlatForest, is_in_set
from hornbeam._engine.cpu.predict import Leaves, Margins, OutputKind, Steps, collect
from hornbeam._engine.cpu.row_blocks import BLOCK, stage
from hornbeam._engine.cuda_runtime.arrays import empty, kept, put
from hornbeam._engine.cuda_runtime.driver import Gpu, Grid
from hornbeam._engine.cuda_runtime.grids import grid_for, own_items
from hornbeam._engine.cuda_runtime.ptx_compiler import THREADS, cuda, gpu_kernel
from hornbeam._engine.data.layouts import Matrix, Page
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline

LANES = min(THREADS, BLOCK)
_MOST_SHARED_BYTES = 48 * 1024
MOST_SCRATCH = 2**26  # Cells of float32.


@inline
def _leaf_of(plan: FlatForest, tree: int, lane: F32) -> Any:
    at = unsigned(tree)
    node, has_sets = np.uint32(plan.roots[at]), plan.sets.in_tree[at]
    for _ in range(plan.depths[at]):
        value = lane[plan.offsets[node]]
        goes_right = value >= plan.thresholds[node]
        if has_sets:
            goes_right |= is_in_set(plan.sets, signed(node), value)
        node = plan.children[unsigned(2 * signed(node) + goes_right)]
    return node


@generic
def _score(sink: OutputKind, plan: FlatForest, row: int, lane: F32) -> None:
    raise NotImplementedError


@case(_score, Leaves, Steps)
def _collect_all(sink: OutputKind, plan: FlatForest, row: int, lane: F32) -> None:
    places = cuda.local.array(1, np.uint32)
    for tree in range(len(plan.roots)):
        places[0] = _leaf_of(plan, tree, lane)
        collect(sink, plan, tree, row, places)


@case(_score, Margins)
def _add_all(sink: Margins, plan: FlatForest, row: int, lane: F32) -> None:
    """One output at a time, so that its sum stays in a register."""
    for output in range(sink.out.shape[1]):
        total = sink.out[row, output]
        for tree in range(len(plan.roots)):
            own = output - plan.outputs[unsigned(tree)]
            if 0 <= own < plan.leaves.shape[1]:
                total += plan.leaves[_leaf_of(plan, tree, lane), unsigned(own)]
        sink.out[row, output] = total


@gpu_kernel
def _walk_rows(source: Matrix | Page, plan: FlatForest, blocks: F32, sink: OutputKind) -> None:
    shared = cuda.shared.array(0, np.float32)
    lane = (blocks[cuda.blockIdx.x] if len(blocks) else shared)[cuda.threadIdx.x :]
    for row in own_items(len(sink.out)):
        stage(source, row, 1, plan.inputs, lane)
        _score(sink, plan, row, lane)


def block_cells(plan: FlatForest) -> int:
    """A leaf reads the first column, even in a model that has none."""
    return (len(plan.inputs.features) + 1) * BLOCK


def walk(gpu: Gpu, source: Matrix | Page, plan: FlatForest, sink: OutputKind) -> None:
    grid, cells = grid_for(gpu, len(sink.out), LANES), block_cells(plan)
    if 4 * cells <= _MOST_SHARED_BYTES:
        grid, blocks = grid._replace(shared_bytes=4 * cells), 0
    else:
        grid = Grid(blocks := max(1, min(grid.blocks, MOST_SCRATCH // cells)), LANES)
    scratch = empty(gpu, (blocks, cells), np.float32)
    gpu.launch(_walk_rows, grid, (source, kept(gpu, plan), scratch, put(gpu, sink)))
