"""Adding a round's few trees to the margins of an evaluation set.

Batch prediction first flattens its forest and copies each block of rows, which only many trees
repay. Here each split of the model's own tree partitions its rows, as in training.
"""

from typing import NamedTuple, cast

import numpy as np

from hornbeam._engine.arrays import F32, I32, I64, U32, Array, Mask
from hornbeam._engine.cpu.row_lists import append_rest, place_row
from hornbeam._engine.data.layouts import Dense, DensePage, shape_of
from hornbeam._engine.model.forest import LEAF, Tree
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span, tasks_for

_BLOCK_ROWS = 4096
_MAX_CODES = 2**12  # Of a category or a bin.
_FEW_TREES, _FEW_STEPS = 4, 2**17  # A step is one row in one tree.


class _Scratch(NamedTuple):
    """Buffers with a first axis for the workers."""

    rows: U32  # (workers, 2, rows): a block's list of rows, and spare room.
    goes_left: Mask  # By code.
    pending: I64  # (workers, depth, 3): nodes, each with the range of its rows in the list.


@generic
def _send_left(
    source: Dense | DensePage, node: Array, categories: I32, table: Mask, rows: U32, spare: U32
) -> int:
    """Move the rows that go left to the front and the others to `spare`; count the former."""
    raise NotImplementedError


@case(_send_left, Dense)
def _send_values(
    source: Dense, node: Array, categories: I32, table: Mask, rows: U32, spare: U32
) -> int:
    column, threshold = source.values[:, node["feature"]], node["value"]
    default_left, kept = node["default_left"] != 0, 0
    if not len(categories):
        for index in range(len(rows)):
            value = column[rows[index]]
            goes_left = (value < threshold) | ((value != value) & default_left)
            kept = place_row(rows, spare, index, kept, rows[index], goes_left)
        return kept
    for code in categories:
        table[code] = False
    for index in range(len(rows)):
        value = column[rows[index]]
        code = signed(value if (value >= 0) & (value < _MAX_CODES) else np.float32(_MAX_CODES))
        goes_left = table[unsigned(code)] & ((value == value) | default_left)
        kept = place_row(rows, spare, index, kept, rows[index], goes_left)
    for code in categories:
        table[code] = True
    return kept


@case(_send_left, DensePage)
def _send_codes(
    source: DensePage, node: Array, categories: I32, table: Mask, rows: U32, spare: U32
) -> int:
    """A bin goes where its least value does."""
    starts, feature, kept = source.cuts.starts, node["feature"], 0
    edges, codes = (
        source.cuts.edges[starts[feature] : starts[feature + 1]],
        source.by_column[feature],
    )
    by_bin = table[_MAX_CODES + 1 :]
    for code in categories:
        table[code] = False
    for index in range(len(edges)):
        by_bin[index] = edges[index] < node["value"]
    for index in range(len(edges) if len(categories) else 0):
        by_bin[index] = not 0 <= edges[index] < _MAX_CODES or table[signed(edges[index])]
    by_bin[len(edges) - 1] = node["default_left"] != 0
    for code in categories:
        table[code] = True
    for index in range(len(rows)):
        kept = place_row(rows, spare, index, kept, rows[index], by_bin[codes[rows[index]]])
    return kept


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
    block, spare, pending = (
        scratch.rows[worker, 0],
        scratch.rows[worker, 1],
        scratch.pending[worker],
    )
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
                listed = categories[node["first_category"] :][: node["category_count"]]
                kept = _send_left(source, node, listed, scratch.goes_left[worker], rows, spare)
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
        np.ones((workers, 2 * _MAX_CODES + 2), np.bool_),
        np.empty((workers, depth + 8, 3), np.int64),
    )
    tasks = tasks_for(pool, len(margins), _BLOCK_ROWS // 2)
    for tree in trees:
        arrays = tree.nodes, tree.categories
        _add_tree(pool, tasks, tasks, source, *arrays, tree.scale, scratch, margins, tree.output)
