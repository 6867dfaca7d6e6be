"""Passes over the rows of a complete tree's leaves.

A leaf's rows are scattered. So each pass first notes by row what it needs of the leaves, in scratch
space that is in the cache, and then reads the gradients or the margins in order.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U32
from hornbeam._engine.cpu.quantised_gradients import quantise
from hornbeam._engine.cpu.row_lists import SAMPLED, UNSAMPLED, RowLists, rows_in, run_of
from hornbeam._engine.runtime.intrinsics import (
    add_to_cell,
    bits_of_float32,
    float32_from_bits,
    signed,
    unsigned,
)
from hornbeam._engine.runtime.jit import inline, kernel, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel_step, size

_BLOCK_ROWS = 256
_COPIES = 2  # Neighbouring rows add to different sums, so that neither waits for the other's store.


class LeafScratch(NamedTuple):
    """Buffers for summing leaves, with a first axis for the workers."""

    sums: I64
    pairs: I64  # A block of rows' gradients in fixed point.


def make_scratch(pool: ThreadPool, sums: int) -> LeafScratch:
    """Allocate for so many sums, and as many again for the rows outside the sample."""
    return LeafScratch(
        np.zeros((size(pool), 2 * _COPIES * sums + 16), np.int64),
        np.empty((size(pool), 2 * _BLOCK_ROWS), np.int64),
    )


@subroutine
def _mark(rows: U32, start: int, mark: int, marks: U32) -> None:
    for index in range(len(rows)):
        marks[unsigned(signed(rows[index]) - start)] = mark


@inline
def _add_block(marks: U32, pairs: I64, sums: I64) -> None:
    for row in range(len(marks)):
        lanes = pairs[unsigned(2 * row)], pairs[unsigned(2 * row + 1)]
        add_to_cell(sums, signed(marks[row]) + row % _COPIES, lanes)


@parallel_step
def _sum_segment(
    segment: int,
    worker: int,
    lists: RowLists,
    leaves: I32,
    gradients: F32,
    scales: F64,
    scratch: LeafScratch,
) -> None:
    (start, stop), marks, pairs = (
        rows_in(lists, segment),
        lists.spare[worker],
        scratch.pairs[worker],
    )
    cells = _COPIES * len(gradients)
    for leaf in range(len(leaves)):
        _mark(
            lists.order[run_of(lists, leaves[leaf], segment, SAMPLED)], start, cells * leaf, marks
        )
    _mark(lists.order[run_of(lists, 0, segment, UNSAMPLED)], start, cells * len(leaves), marks)
    for output in range(len(gradients)):
        sums = scratch.sums[worker, 2 * _COPIES * output :]
        for first in range(start, stop, _BLOCK_ROWS):
            last = min(first + _BLOCK_ROWS, stop)
            grads, hessians = gradients[output, 0, first:last], gradients[output, 1, first:last]
            quantise(grads, hessians, scales[output], pairs)
            _add_block(marks[first - start : last - start], pairs, sums)


@kernel
def sum_leaves(
    first: int,
    count: int,
    pool: ThreadPool,
    lists: RowLists,
    leaves: I32,
    gradients: F32,
    scales: F64,
    scratch: LeafScratch,
    out: I64,
) -> None:
    """Write the sums of each leaf's sampled rows to `out`, which is (leaves, outputs, 2)."""
    leaves, outputs = leaves[: (count + 1) // 2], len(gradients)
    _sum_segment(pool, len(lists.bounds), lists, leaves, gradients, scales, scratch)
    for leaf in range(len(leaves)):
        for output in range(outputs):
            out[leaf, output, 0] = out[leaf, output, 1] = 0
    for worker in range(len(scratch.sums)):
        sums = scratch.sums[worker]
        for leaf in range(len(leaves)):
            for place in range(_COPIES * outputs):
                cell = _COPIES * outputs * leaf + place
                out[leaf, place // _COPIES, 0] += sums[unsigned(2 * cell)]
                out[leaf, place // _COPIES, 1] += sums[unsigned(2 * cell + 1)]
        for index in range(2 * _COPIES * outputs * (len(leaves) + 1)):
            sums[index] = 0


@parallel_step
def _add_segment(
    segment: int, worker: int, lists: RowLists, leaves: I32, values: F32, margins: F32, output: int
) -> None:
    (start, stop), marks = rows_in(lists, segment), lists.spare[worker]
    for lane in range(values.shape[1]):
        for leaf in range(len(leaves)):
            bits = bits_of_float32(values[leaf, lane])
            for part in range(2):
                _mark(lists.order[run_of(lists, leaves[leaf], segment, part)], start, bits, marks)
        own, column = margins[start:stop], unsigned(output + lane)
        for row in range(len(own)):  # Indexed by both axes, it vectorises for a lone column.
            own[row, column] += float32_from_bits(marks[row])


@kernel
def add_to_margins(
    first: int,
    count: int,
    pool: ThreadPool,
    lists: RowLists,
    leaves: I32,
    values: F32,
    margins: F32,
    output: int,
) -> None:
    """Add each leaf's row of `values` to its rows' margins, from the column `output` on."""
    leaves = leaves[: (count + 1) // 2]
    _add_segment(pool, len(lists.bounds), lists, leaves, values, margins, output)
