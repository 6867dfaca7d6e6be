"""Taking rows to their leaves.

A staged block of rows is swept through the top of a tree, and walks the rest a level at a time,
without a branch, so that the processor overlaps many rows' loads. A sink then takes what its
caller wants from the leaves.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I8, I32, I64, U8, U32, Array
from hornbeam._engine.cpu.flat_forest import FlatForest, is_in_set
from hornbeam._engine.cpu.row_blocks import BLOCK, stage
from hornbeam._engine.cpu.simd_traversal import (
    NO_SWEEP,
    SimdTraversal,
    find_tags,
    make_strips,
    make_sweep,
)
from hornbeam._engine.data.layouts import Matrix, Page
from hornbeam._engine.runtime.interrupts import interruptible_ranges
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span

FEW_ROWS = 24  # A sweep costs as much for a few rows as for a block.
_STEPS_PER_TASK, _STEPS_PER_STRETCH = 20_000, 4_000_000  # A step is one row in one tree.
_SWEEP_ROWS, _SWEEP_STEPS = 2048, 100_000  # What preparing a sweep costs, for each tree and in all.
_LINE = 64


class Margins(NamedTuple):
    """Adds the leaves' values in float32, tree by tree, exactly as training did."""

    out: F32


class Leaves(NamedTuple):
    """Notes each leaf's number within its tree, as rows by trees."""

    out: I32


class Steps(NamedTuple):
    """Credits each split's feature with the change in the mean leaf that a row's turn makes."""

    out: F32  # (rows, outputs, features + 1)
    parents: I64
    means: F64


OutputKind = Margins | Leaves | Steps


@generic
def collect(sink: OutputKind, plan: FlatForest, tree: int, first: int, places: U32) -> None:
    raise NotImplementedError


@case(collect, Margins)
def _add_values(sink: Margins, plan: FlatForest, tree: int, first: int, places: U32) -> None:
    margins = sink.out[first : first + len(places)]
    for lane in range(plan.leaves.shape[1]):
        output = unsigned(plan.outputs[tree] + lane)
        for row in range(len(places)):
            margins[row, output] += plan.leaves[places[row], lane]


@case(collect, Leaves)
def _note_leaves(sink: Leaves, plan: FlatForest, tree: int, first: int, places: U32) -> None:
    for row in range(len(places)):
        sink.out[first + row, tree] = places[row] - plan.roots[tree]


@case(collect, Steps)
def _credit_steps(sink: Steps, plan: FlatForest, tree: int, first: int, places: U32) -> None:
    for row in range(len(places)):
        node = signed(places[row])
        while node != plan.roots[tree]:
            parent = sink.parents[node]
            feature = plan.inputs.features[plan.offsets[parent] // BLOCK]
            for lane in range(plan.leaves.shape[1]):
                change = sink.means[node, lane] - sink.means[parent, lane]
                sink.out[first + row, plan.outputs[tree] + lane, feature] += change
            node = parent


@generic
def _collect_exits(
    sink: OutputKind, plan: FlatForest, values: F32, tree: int, first: int, tags: U8
) -> bool:
    """A short cut for a tree that is swept to its leaves. Says whether the sink has one."""
    raise NotImplementedError


case(_collect_exits, Leaves, Steps)(lambda sink, plan, values, tree, first, tags: False)


@case(_collect_exits, Margins)
def _add_exits(
    sink: Margins, plan: FlatForest, values: F32, tree: int, first: int, tags: U8
) -> bool:
    if plan.leaves.shape[1] > 1:
        return False
    margins = sink.out[first : first + len(tags), plan.outputs[tree]]
    for row in range(len(tags)):
        margins[row] += values[tags[row]]
    return True


@inline
def _walk(plan: FlatForest, tree: int, levels: int, block: F32, places: U32) -> None:
    has_sets = plan.sets.in_tree[tree]
    for _ in range(levels):
        for row in range(len(places)):
            node = places[row]
            value = block[unsigned(plan.offsets[node] + row)]
            goes_right = value >= plan.thresholds[node]
            if has_sets:
                goes_right |= is_in_set(plan.sets, signed(node), value)
            places[row] = plan.children[unsigned(2 * signed(node) + goes_right)]


class _Scratch(NamedTuple):
    """With a first axis for the workers."""

    blocks: F32
    places: U32
    strips: I8
    tags: U8


@parallel
def _walk_blocks(
    task: int,
    worker: int,
    tasks: int,
    blocks: tuple[int, int],
    source: Matrix | Page,
    plan: FlatForest,
    sweep: SimdTraversal,
    scratch: _Scratch,
    sink: OutputKind,
) -> None:
    block, strips, rows = scratch.blocks[worker], scratch.strips[worker], len(sink.out)
    start, stop = span(task, tasks, blocks[1] - blocks[0])
    for first in range((blocks[0] + start) * BLOCK, (blocks[0] + stop) * BLOCK, BLOCK):
        count = rows - first if rows - first < BLOCK else BLOCK
        places, tags = scratch.places[worker, :count], scratch.tags[worker, :count]
        stage(source, first, count, plan.inputs, block)
        is_swept = len(sweep.starts) > 0 and count > FEW_ROWS
        if is_swept:
            make_strips(sweep, block, scratch.places[worker], strips)
        for tree in range(len(plan.roots)):
            if is_swept:
                own = find_tags(sweep, tree, strips, scratch.tags[worker])
                exits, values = sweep.exits[own:], sweep.values[own:]
                levels = sweep.levels_left[tree]
                if not levels and _collect_exits(sink, plan, values, tree, first, tags):
                    continue
                for row in range(count):
                    places[row] = exits[tags[row]]
            else:
                levels = plan.depths[tree]
                for row in range(count):
                    places[row] = plan.roots[tree]
            _walk(plan, tree, levels, block, places)
            collect(sink, plan, tree, first, places)


def blocks_for(pool: ThreadPool, plan: FlatForest) -> F32:
    """A block for each worker. A leaf reads the first column, even in a model that has none."""
    return _aligned((size(pool), (len(plan.inputs.features) + 1) * BLOCK), np.float32)


def _aligned(shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
    """An empty array that starts a cache line, so that no vector of it straddles two."""
    count = math.prod(shape)
    spare = np.empty(count + _LINE, dtype)
    first = -spare.ctypes.data % _LINE // spare.itemsize
    return spare[first : first + count].reshape(shape)


class ForestPredictor:
    """Takes rows through a plan. It prepares a sweep once it has seen enough rows to repay one."""

    def __init__(self, plan: FlatForest) -> None:
        self.plan, self._sweep, self._rows_seen = plan, NO_SWEEP, 0

    def walk(self, pool: ThreadPool, source: Matrix | Page, sink: OutputKind) -> None:
        plan, rows, workers = self.plan, len(sink.out), size(pool)
        self._rows_seen += rows * (rows > FEW_ROWS)
        repays = (self._rows_seen - _SWEEP_ROWS) * len(plan.roots) > _SWEEP_STEPS
        if repays and self._sweep is NO_SWEEP:
            self._sweep = make_sweep(plan)
        sweep = self._sweep
        scratch = _Scratch(
            blocks_for(pool, plan),
            np.empty((workers, 2 * BLOCK), np.uint32),
            _aligned((workers, len(sweep.numeric) + len(sweep.categorical), BLOCK), np.int8),
            np.empty((workers, 2 * BLOCK), np.uint8),
        )
        steps = BLOCK * (1 + len(plan.roots))
        for own in interruptible_ranges(
            -(-rows // BLOCK), workers * (1 + _STEPS_PER_STRETCH // steps)
        ):
            count = own.stop - own.start
            tasks = max(1, min(count * steps // _STEPS_PER_TASK, count, 32 * workers))
            _walk_blocks(
                pool, tasks, tasks, (own.start, own.stop), source, plan, sweep, scratch, sink
            )
