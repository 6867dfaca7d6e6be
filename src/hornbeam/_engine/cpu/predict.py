"""Batch prediction on the CPU.

A block of rows goes through the top of a tree by SIMD traversal. It descends the rest a level at a
time, without a branch, so that the processor overlaps many rows' loads.
"""

import math
import weakref
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I8, I64, U8, U32, Array
from hornbeam._engine.cpu.simd_traversal import (
    NO_SIMD,
    SimdTraversal,
    find_tags,
    make_simd_traversal,
    make_strips,
)
from hornbeam._engine.cpu.small_batch import SMALL_BATCH_ROWS
from hornbeam._engine.data.layouts import Matrix, Page
from hornbeam._engine.kernels.flat_forest import FlatForest, PreparedForest, is_in_set
from hornbeam._engine.kernels.outputs import (
    LeafOutput,
    MarginOutput,
    OutputKind,
    SaabasOutput,
    collect,
)
from hornbeam._engine.kernels.row_blocks import BLOCK, BlockColumns, load_block
from hornbeam._engine.runtime.binding import BoundKernel, call, empty_records
from hornbeam._engine.runtime.interrupts import interruptible_ranges
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline, kernel
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span
from hornbeam._engine.runtime.vectors import gather, load, store

_STEPS_PER_TASK, _STEPS_PER_CALL = 20_000, 4_000_000  # A step is one row in one tree.
# What building a SIMD traversal costs: in rows for each tree, and in steps besides.
_SIMD_SETUP_ROWS, _SIMD_SETUP_STEPS = 2048, 100_000
_LINE, _LANES = 64, 8


@generic
def _collect_exits(
    result: OutputKind, forest: FlatForest, values: F32, tree: int, first: int, tags: U8
) -> bool:
    """Like `collect`, for a tree that SIMD traversal covers whole. False if this cannot."""
    raise NotImplementedError


case(_collect_exits, LeafOutput, SaabasOutput)(
    lambda result, forest, values, tree, first, tags: False
)


@case(_collect_exits, MarginOutput)
def _add_exits(
    result: MarginOutput, forest: FlatForest, values: F32, tree: int, first: int, tags: U8
) -> bool:
    if forest.leaves.shape[1] > 1:
        return False
    if result.out.shape[1] == 1 and len(tags) == BLOCK:
        for row in range(0, BLOCK, _LANES):
            sums = load(result.out, first + row, _LANES) + gather(values, tags, row, _LANES)
            store(result.out, first + row, sums)
        return True
    margins = result.out[first : first + len(tags), forest.outputs[tree]]
    for row in range(len(tags)):
        margins[row] += values[tags[row]]
    return True


@inline
def _descend(forest: FlatForest, tree: int, levels: int, block: F32, places: U32) -> None:
    has_sets = forest.sets.in_tree[tree]
    for _ in range(levels):
        for row in range(len(places)):
            node = places[row]
            value = block[unsigned(forest.offsets[node] + row)]
            goes_right = value >= forest.thresholds[node]
            if has_sets:
                goes_right |= is_in_set(forest.sets, signed(node), value)
            places[row] = forest.children[unsigned(2 * signed(node) + goes_right)]


class _PredictScratch(NamedTuple):
    """Buffers for one block of rows, with a first axis for the workers."""

    blocks: F32
    places: U32
    strips: I8
    tags: U8


@kernel
def block_loader(
    first: int, worker: int, source: Matrix | Page, rows: int, inputs: BlockColumns, blocks: F32
) -> None:
    """Load the rows from `first` on into a worker's block, whatever the layout of their source."""
    load_block(source, first, min(rows - first, BLOCK), inputs, blocks[worker])


@parallel
def _predict_blocks(
    task: int,
    worker: int,
    tasks: int,
    blocks: tuple[int, int],
    loader: I64,
    forest: FlatForest,
    simd: SimdTraversal,
    scratch: _PredictScratch,
    result: OutputKind,
) -> None:
    block, strips, rows = scratch.blocks[worker], scratch.strips[worker], len(result.out)
    start, stop = span(task, tasks, blocks[1] - blocks[0])
    for first in range((blocks[0] + start) * BLOCK, (blocks[0] + stop) * BLOCK, BLOCK):
        count = rows - first if rows - first < BLOCK else BLOCK
        places, tags = scratch.places[worker, :count], scratch.tags[worker, :count]
        call(loader, first, worker)
        uses_simd = len(simd.starts) > 0 and count > SMALL_BATCH_ROWS
        if uses_simd:
            make_strips(simd, block, scratch.places[worker], strips)
        for tree in range(len(forest.roots)):
            if uses_simd:
                own = find_tags(simd, tree, strips, scratch.tags[worker])
                exits, values = simd.exits[own:], simd.values[own:]
                levels = simd.levels_left[tree]
                if not levels and _collect_exits(result, forest, values, tree, first, tags):
                    continue
                for row in range(count):
                    places[row] = exits[tags[row]]
            else:
                levels = forest.depths[tree]
                for row in range(count):
                    places[row] = forest.roots[tree]
            _descend(forest, tree, levels, block, places)
            collect(result, forest, tree, first, places)


def blocks_for(pool: ThreadPool, forest: FlatForest) -> F32:
    """Allocate a row block for each worker. A leaf reads a column even if the model has none."""
    return _aligned((size(pool), (len(forest.inputs.features) + 1) * BLOCK), np.float32)


def _aligned(shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
    """An empty array that starts a cache line, so that no vector of it straddles two."""
    count = math.prod(shape)
    spare = np.empty(count + _LINE, dtype)
    first = -spare.ctypes.data % _LINE // spare.itemsize
    return spare[first : first + count].reshape(shape)


class CpuPredictor:
    """Predicts with one forest. It builds a SIMD traversal once enough rows repay that."""

    def __init__(self, forest: FlatForest) -> None:
        self._forest, self.simd, self._rows_seen = forest, NO_SIMD, 0

    def predict(self, pool: ThreadPool, source: Matrix | Page, result: OutputKind) -> None:
        forest, rows, workers = self._forest, len(result.out), size(pool)
        if rows > SMALL_BATCH_ROWS:
            self._rows_seen += rows
        repays = (self._rows_seen - _SIMD_SETUP_ROWS) * len(forest.roots) > _SIMD_SETUP_STEPS
        if repays and self.simd is NO_SIMD:
            self.simd = make_simd_traversal(forest)
        simd = self.simd
        scratch = _PredictScratch(
            blocks_for(pool, forest),
            np.empty((workers, 2 * BLOCK), np.uint32),
            _aligned((workers, len(simd.numeric) + len(simd.categorical), BLOCK), np.int8),
            np.empty((workers, 2 * BLOCK), np.uint8),
        )
        bound = BoundKernel(block_loader, source, rows, forest.inputs, scratch.blocks)
        bound.write(loader := empty_records())
        steps = BLOCK * (1 + len(forest.roots))
        blocks, min_blocks = -(-rows // BLOCK), workers * (1 + _STEPS_PER_CALL // steps)
        for own in interruptible_ranges(blocks, min_blocks):
            count = own.stop - own.start
            tasks = max(1, min(count * steps // _STEPS_PER_TASK, count, 32 * workers))
            _predict_blocks(
                pool, tasks, tasks, (own.start, own.stop), loader, forest, simd, scratch, result
            )


_PREDICTORS: weakref.WeakKeyDictionary[PreparedForest, CpuPredictor] = weakref.WeakKeyDictionary()


def predictor_for(forest: PreparedForest) -> CpuPredictor:
    """The same predictor for as long as the forest lives, so that its traversal is built once."""
    if forest not in _PREDICTORS:
        _PREDICTORS[forest] = CpuPredictor(forest.flat)
    return _PREDICTORS[forest]
