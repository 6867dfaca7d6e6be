"""Adding a round's few trees to the margins of an evaluation set.

Batch prediction first flattens its forest and copies each block of rows, which only many trees
repay. Here each split of the model's own tree partitions its rows, as in training.
"""

from typing import NamedTuple, cast

import numpy as np

from hornbeam._engine.arrays import F32, I32, I64, U8, U32, Array
from hornbeam._engine.cpu.row_lists import append_rest, place_row
from hornbeam._engine.cpu.simd_partition import (
    EVERY_LANE,
    LANES,
    place_lanes,
    send_outside,
    send_unlisted,
)
from hornbeam._engine.data.layouts import Dense, DensePage, shape_of
from hornbeam._engine.kernels.nodes import bitset_bytes
from hornbeam._engine.maths.ordering import lower_bound
from hornbeam._engine.model.forest import LEAF, Tree
from hornbeam._engine.runtime.intrinsics import either, signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span, tasks_for
from hornbeam._engine.runtime.vectors import bits_of, gather

_BLOCK_ROWS, _ROWS_PER_TASK = 2**14, 2048
_MAX_CODES = 2**12  # Of a category or a bin.
_FEW_TREES, _FEW_STEPS = 4, 2**17  # A step is one row in one tree.


class _Scratch(NamedTuple):
    """Buffers with a first axis for the workers."""

    rows: U32  # (workers, 2, rows): a block's list of rows, and spare room.
    listed: U8  # (workers, 2, bytes): a bit for each category that goes right, by code and by bin.
    pending: I64  # (workers, depth, 3): nodes, each with the range of its rows in the list.


@generic
def _send_left(source: Dense | DensePage, node: Array, listed: U8, rows: U32, spare: U32) -> int:
    """Move the rows that go left to the front and the others to `spare`; count the former."""
    raise NotImplementedError


@inline
def _is_listed(value: float, listed: U8) -> int:
    code = signed(either((value >= 0) & (value < _MAX_CODES), value, np.float32(_MAX_CODES)))
    return int(listed[unsigned(code >> 3)] >> (code & 7) & 1)


@case(_send_left, Dense)
def _send_values(source: Dense, node: Array, listed: U8, rows: U32, spare: U32) -> int:
    column, threshold = source.values[:, node["feature"]], node["value"]
    is_set, default_right = node["category_count"] > 0, node["default_left"] == 0
    kept, whole = 0, len(rows) & -LANES
    for index in range(0, whole, LANES):
        values = gather(column, rows, index, LANES)
        right = bits_of(values >= threshold)
        if is_set:
            right = 0
            for lane in range(LANES):
                right |= _is_listed(column[rows[unsigned(index + lane)]], listed[0]) << lane
        missing = bits_of(values == values) ^ EVERY_LANE
        kept = place_lanes(rows, spare, index, kept, right | (missing if default_right else 0))
    for index in range(whole, len(rows)):
        value = column[rows[index]]
        goes_right = _is_listed(value, listed[0]) if is_set else signed(value >= threshold)
        goes_right |= (value != value) & default_right
        kept = place_row(rows, spare, index, kept, rows[index], not goes_right)
    return kept


@case(_send_left, DensePage)
def _send_codes(source: DensePage, node: Array, listed: U8, rows: U32, spare: U32) -> int:
    """A bin goes where its least value does."""
    starts, feature, default_left = source.cuts.starts, node["feature"], node["default_left"] != 0
    edges = source.cuts.edges[starts[feature] : starts[feature + 1] - 1]
    codes, missing = source.by_column[feature], len(edges)
    if not node["category_count"]:
        low = lower_bound(edges, 0, missing, node["value"])
        return send_outside(codes, low, missing + 1 - default_left, rows, spare)
    for first in range(0, missing, 8):
        bits = 0
        for index in range(first, min(first + 8, missing)):
            bits |= _is_listed(edges[index], listed[0]) << (index - first)
        listed[1, first >> 3] = bits
    return send_unlisted(codes, listed[1], missing, default_left, rows, spare)


@subroutine
def _add_leaf(value: float, rows: U32, margins: F32) -> None:
    for index in range(len(rows)):
        margins[rows[index]] += value


@parallel
def _add_tree(
    task: int,
    worker: int,
    tasks: int,
    source: Dense | DensePage,
    nodes: Array,
    categories: I32,
    scale: float,
    scratch: _Scratch,
    margins: F32,
    output: int,
) -> None:
    block, spare = scratch.rows[worker, 0], scratch.rows[worker, 1]
    listed, pending = scratch.listed[worker], scratch.pending[worker]
    first_row, last_row = span(task, tasks, len(margins))
    for first in range(first_row, last_row, _BLOCK_ROWS):
        count, waiting = min(_BLOCK_ROWS, last_row - first), 1
        for index in range(count):
            block[index] = first + index
        pending[0, 0], pending[0, 1], pending[0, 2] = 0, 0, count
        while waiting:
            waiting -= 1
            node, start, stop = nodes[pending[waiting, 0]], pending[waiting, 1], pending[waiting, 2]
            rows = block[start:stop]
            if node["left"] == LEAF:
                _add_leaf(node["value"] * np.float32(scale), rows, margins[:, output])
            elif len(rows):
                codes = categories[node["first_category"] :][: node["category_count"]]
                for code in codes:
                    listed[0, code >> 3] |= 1 << (code & 7)
                kept = _send_left(source, node, listed, rows, spare)
                for code in codes:
                    listed[0, code >> 3] = 0
                append_rest(rows, spare, kept)
                pending[waiting, 0], pending[waiting, 2] = node["left"], start + kept
                pending[waiting + 1, 0], pending[waiting + 1, 1] = node["right"], start + kept
                pending[waiting + 1, 2], waiting = stop, waiting + 2


def takes(source: Dense | DensePage, trees: list[Tree]) -> bool:
    """Whether `add_trees` can add these trees, and is the quicker way."""
    has_wide_codes = isinstance(source, DensePage) and source.by_row.itemsize > 1
    if has_wide_codes and np.diff(cast(DensePage, source).cuts.starts).max() > _MAX_CODES:
        return False
    return (len(trees) <= _FEW_TREES or shape_of(source)[0] * len(trees) <= _FEW_STEPS) and all(
        tree.vectors is None and tree.categories.max(initial=0) < _MAX_CODES for tree in trees
    )


def add_trees(pool: ThreadPool, source: Dense | DensePage, trees: list[Tree], margins: F32) -> None:
    """Add what the trees give each row to `margins`, with the bits of batch prediction."""
    workers, depth = size(pool), max((tree.depth for tree in trees), default=0)
    scratch = _Scratch(
        np.empty((workers, 2, _BLOCK_ROWS), np.uint32),
        np.zeros((workers, 2, bitset_bytes(_MAX_CODES + 1)), np.uint8),
        np.empty((workers, depth + 8, 3), np.int64),
    )
    most = workers * (1 + len(margins) // _BLOCK_ROWS)  # Each task pays for a visit to every node.
    tasks = min(tasks_for(pool, len(margins), _ROWS_PER_TASK), most)
    for tree in trees:
        arrays = tree.nodes, tree.categories
        _add_tree(pool, tasks, tasks, source, *arrays, tree.scale, scratch, margins, tree.output)
