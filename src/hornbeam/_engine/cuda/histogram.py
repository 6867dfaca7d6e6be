"""Histograms, built in shared memory.

That memory adds 32 bits in one step. So a row's gradient and Hessian are cut into 16-bit digits:
one where they are packed, and otherwise four. A block adds one pair of digits for one tile of
features, and flushes its local histogram into the node's before a cell can overflow.

A dense local histogram has a row for each code, and a column for each of the memory's 32 banks: the
gradients and Hessians of 16 features. The threads of a warp take the columns in different orders,
so they never wait for each other. Codes past its last row go straight to global memory.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U32, U64, Array
from hornbeam._engine.backend import RowSample
from hornbeam._engine.cuda.tree import LEFT_STOP, GpuTree, RowsToSum, find_task, set_run
from hornbeam._engine.cuda_runtime.collectives import block_add
from hornbeam._engine.cuda_runtime.grids import block_stride, grid_stride, grid_thread
from hornbeam._engine.cuda_runtime.intrinsics import (
    atomic_add,
    barrier,
    block_count,
    block_index,
    shared_array,
    thread_index,
)
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.data.layouts import DensePage, Page, SparsePage, shape_of
from hornbeam._engine.kernels.nodes import NONE
from hornbeam._engine.maths.fixed_point import PACKED_ROWS, to_fixed
from hornbeam._engine.maths.random import is_sampled
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline

_CODES, _FEATURES = 256, 16
_CELLS = 2 * _CODES * _FEATURES

WIDE_DIGITS = 4
HISTOGRAM_THREADS = 2 * _CODES
LEAST_ROWS = 4 * HISTOGRAM_THREADS  # For a block, to be worth clearing and flushing.
SHARED_BYTES = 4 * _CELLS


@inline
def _lowest_digit(value: int) -> int:
    """The low 16 bits as a signed digit, so that a small negative value has no high digits."""
    return ((value + 0x8000) & 0xFFFF) - 0x8000


@gpu_kernel
def quantise(
    sample: RowSample, first_row: int, tree: GpuTree, gradients: F32, scales: F64, digits: I32
) -> None:
    """Fill `digits`, as (outputs, digits, rows), list the rows, and add up the sampled ones.

    The list is the root's own, unless `draw_rows` is still to draw that from it.
    """
    rows = tree.lists[signed(sample.is_partial)]
    if grid_thread() == 0:
        tree.batch[0], tree.batch[1] = 0, 1
        set_run(tree.runs[0], 0, len(rows))
        tree.runs[0, LEFT_STOP] = 0 if sample.is_partial else len(rows)
    for output in range(len(gradients)):
        grad_sum = hess_sum = 0
        for row in grid_stride(len(rows)):
            at = unsigned(row)
            grad = signed(to_fixed(gradients[output, 0, at], scales[output, 0]))
            hess = signed(to_fixed(gradients[output, 1, at], scales[output, 1]))
            if not sample.is_partial or is_sampled(sample, row, first_row):
                grad_sum, hess_sum = grad_sum + grad, hess_sum + hess
            for digit in range(digits.shape[1]):
                high, low = _lowest_digit(grad), _lowest_digit(hess)
                digits[output, digit, at] = (high << 16) | (low & 0xFFFF)
                grad, hess = (grad - high) >> 16, (hess - low) >> 16
            rows[at] = row
        block_add(tree.nodes.sums[0, output], 0, grad_sum)
        block_add(tree.nodes.sums[0, output], 1, hess_sum)


class DenseGpuTiles(NamedTuple):
    """A dense page, whose features are divided into tiles of 16."""

    page: DensePage
    words: U64  # The page's rows.


class SparseGpuTiles(NamedTuple):
    """A sparse page as one tile, whose local histogram holds the first slots of a node's."""

    page: SparsePage


GpuTiles = DenseGpuTiles | SparseGpuTiles


def make_tiles(page: Page) -> tuple[GpuTiles, int]:
    if isinstance(page, SparsePage):
        return SparseGpuTiles(page), 1
    return DenseGpuTiles(page, page.by_row.view(np.uint64)), -(-shape_of(page)[1] // _FEATURES)


class _Target(NamedTuple):
    """A block's local histogram, and the node's histogram that it is flushed into."""

    local: Array
    histogram: I64
    shift: int  # Of the digit.


@inline
def _add_to_global(target: _Target, slot: int, lane: int, digits: int) -> None:
    if digits:
        atomic_add(target.histogram, 2 * slot + lane, signed(digits) << target.shift)


@inline
def _flush_cell(target: _Target, cell: int, slot: int, lane: int) -> None:
    _add_to_global(target, slot, lane, target.local[unsigned(cell)])
    target.local[unsigned(cell)] = 0


@generic
def _add_rows(tiles: GpuTiles, tile: int, rows: U32, digits: I32, target: _Target) -> None:
    raise NotImplementedError


@generic
def _flush_local(tiles: GpuTiles, tile: int, target: _Target) -> None:
    raise NotImplementedError


@inline
def _unpacked(pair: Any) -> tuple[int, int]:
    return signed(pair) >> 16, _lowest_digit(signed(pair))


@case(_add_rows, DenseGpuTiles)
def _add_dense_rows(
    tiles: DenseGpuTiles, tile: int, rows: U32, digits: I32, target: _Target
) -> None:
    bits = np.iinfo(tiles.page.by_row.dtype).bits  # A constant, so the inner loop is unrolled.
    per_word, words, thread = 64 // bits, _FEATURES * bits // 64, thread_index()
    word, turn, side = thread % words, thread // words % per_word, thread // _FEATURES % 2
    if tile * words + word >= tiles.words.shape[1]:
        return
    for index in range(thread // words, len(rows), HISTOGRAM_THREADS // words):
        row = rows[unsigned(index)]
        codes = tiles.words[row, unsigned(tile * words + word)]
        grad, hess = _unpacked(digits[row])
        if not grad | hess:
            continue
        first, second = (
            (np.int32(hess), np.int32(grad)) if side else (np.int32(grad), np.int32(hess))
        )
        for step in range(per_word):
            place = (step + turn) & (per_word - 1)
            code = signed(codes >> unsigned(bits * place)) & ((1 << bits) - 1)
            column = word * per_word + place
            if code < _CODES:
                cell = 2 * (_FEATURES * code + column) + side
                atomic_add(target.local, cell, first)
                atomic_add(target.local, cell ^ 1, second)
            else:
                slot = tiles.page.cuts.starts[tile * _FEATURES + column] + code
                _add_to_global(target, slot, 0, grad)
                _add_to_global(target, slot, 1, hess)


@case(_flush_local, DenseGpuTiles)
def _flush_dense(tiles: DenseGpuTiles, tile: int, target: _Target) -> None:
    """Flush the features' columns. Those that pad a row are never read, so need no clearing."""
    starts = tiles.page.cuts.starts[tile * _FEATURES :]
    code, lane = thread_index() >> 1, thread_index() & 1
    for column in range(min(_FEATURES, len(starts) - 1)):
        if code < starts[column + 1] - starts[column]:
            _flush_cell(target, 2 * (_FEATURES * code + column) + lane, starts[column] + code, lane)


@case(_add_rows, SparseGpuTiles)
def _add_sparse_rows(
    tiles: SparseGpuTiles, tile: int, rows: U32, digits: I32, target: _Target
) -> None:
    for index in block_stride(0, len(rows)):
        row = signed(rows[index])
        pair = _unpacked(digits[row])
        for place in range(tiles.page.row_starts[row], tiles.page.row_starts[row + 1]):
            slot = signed(tiles.page.slots[place])
            for lane in range(2):
                if 2 * slot < _CELLS:
                    atomic_add(target.local, 2 * slot + lane, np.int32(pair[lane]))
                else:
                    _add_to_global(target, slot, lane, pair[lane])


@case(_flush_local, SparseGpuTiles)
def _flush_sparse(tiles: SparseGpuTiles, tile: int, target: _Target) -> None:
    for cell in block_stride(0, min(_CELLS, len(target.histogram))):
        _flush_cell(target, cell, cell >> 1, cell & 1)


@gpu_kernel
def accumulate(
    tiles: GpuTiles, tile_count: int, digits: I32, tree: GpuTree, histograms: I64
) -> None:
    """Build the histograms marked `from_rows`. Each task has a block for every tile and digit."""
    jobs = tile_count * digits.shape[0] * digits.shape[1]
    task, job = divmod(block_index(), jobs)
    node, start, stop = find_task(RowsToSum(tree), task, block_count() // jobs, LEAST_ROWS)
    if node == NONE:
        return
    plane, tile = divmod(job, tile_count)
    output, digit = divmod(plane, digits.shape[1])
    local, info = shared_array(np.int32), tree.nodes.info[node]
    for index in range(thread_index(), _CELLS, HISTOGRAM_THREADS):
        local[unsigned(index)] = 0
    target = _Target(local, histograms[info["histogram"], output], 16 * digit)
    for first in range(start, stop, PACKED_ROWS):
        barrier()
        rows = tree.lists[info["depth"] & 1, first : min(first + PACKED_ROWS, stop)]
        _add_rows(tiles, tile, rows, digits[output, digit], target)
        barrier()
        _flush_local(tiles, tile, target)
