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
from hornbeam._engine.cuda.node_batch import BatchRecords, first_row_of, overlap
from hornbeam._engine.cuda_runtime.grids import block_add, block_stride, grid_stride
from hornbeam._engine.cuda_runtime.ptx_compiler import THREADS, cuda, gpu_kernel
from hornbeam._engine.data.layouts import DensePage, Page, SparsePage, shape_of
from hornbeam._engine.maths.fixed_point import PACKED_ROWS, to_fixed
from hornbeam._engine.maths.random import is_sampled
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline
from hornbeam._engine.runtime.parallel import span

WIDE_DIGITS = 4
HISTOGRAM_THREADS = 2 * THREADS
_CODES, _FEATURES = 256, 16
_CELLS = 2 * _CODES * _FEATURES


@inline
def _lowest_digit(value: int) -> int:
    """The low 16 bits as a signed digit, so that a small negative value has no high digits."""
    return ((value + 0x8000) & 0xFFFF) - 0x8000


@gpu_kernel
def quantise(
    gradients: F32,
    scales: F64,
    sample: RowSample,
    first_row: int,
    digits: I32,
    rows: U32,
    sums: I64,
) -> None:
    """Fill `digits`, as (outputs, digits, rows), number the rows, and add up the sampled ones."""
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
        block_add(sums, 2 * output, grad_sum)
        block_add(sums, 2 * output + 1, hess_sum)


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
        cuda.atomic.add(target.histogram, 2 * slot + lane, signed(digits) << target.shift)


@inline
def _flush_cell(target: _Target, cell: int, slot: int, lane: int) -> None:
    _add_to_global(target, slot, lane, target.local[cell])
    target.local[cell] = 0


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
    per_word, words, thread = 64 // bits, _FEATURES * bits // 64, signed(cuda.threadIdx.x)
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
                cuda.atomic.add(target.local, unsigned(cell), first)
                cuda.atomic.add(target.local, unsigned(cell ^ 1), second)
            else:
                slot = tiles.page.cuts.starts[tile * _FEATURES + column] + code
                _add_to_global(target, slot, 0, grad)
                _add_to_global(target, slot, 1, hess)


@case(_flush_local, DenseGpuTiles)
def _flush_dense(tiles: DenseGpuTiles, tile: int, target: _Target) -> None:
    """Flush the features' columns. Those that pad a row are never read, so need no clearing."""
    starts = tiles.page.cuts.starts[tile * _FEATURES :]
    for column in range(min(_FEATURES, len(starts) - 1)):
        for index in block_stride(0, 2 * min(_CODES, starts[column + 1] - starts[column])):
            code, lane = index >> 1, index & 1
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
                    cuda.atomic.add(target.local, 2 * slot + lane, np.int32(pair[lane]))
                else:
                    _add_to_global(target, slot, lane, pair[lane])


@case(_flush_local, SparseGpuTiles)
def _flush_sparse(tiles: SparseGpuTiles, tile: int, target: _Target) -> None:
    for cell in block_stride(0, min(_CELLS, len(target.histogram))):
        _flush_cell(target, cell, cell >> 1, cell & 1)


@gpu_kernel
def accumulate(
    tiles: GpuTiles,
    tile_count: int,
    digits: I32,
    lists: U32,
    records: BatchRecords,
    size: int,
    histograms: I64,
) -> None:
    """Build the histograms marked `from_rows`. A job's blocks share all their rows equally."""
    jobs, block = tile_count * digits.shape[0] * digits.shape[1], signed(cuda.blockIdx.x)
    tile, plane = block % jobs % tile_count, block % jobs // tile_count
    output, digit = plane // digits.shape[1], plane % digits.shape[1]
    local, info, total = cuda.shared.array(_CELLS, np.int32), records.nodes.info, 0
    for index in block_stride(0, _CELLS):
        local[index] = 0
    for place in range(size):
        total += records.counts[place] if info[place]["from_rows"] else 0
    share, before = span(block // jobs, cuda.gridDim.x // jobs, total), 0
    for place in range(size):
        if not info[place]["from_rows"]:
            continue
        start, stop = overlap(before, records.counts[place], share)
        before += records.counts[place]
        for first in range(start, stop, PACKED_ROWS):
            rows = lists[info[place]["depth"] & 1, first_row_of(records, place) :]
            target = _Target(local, histograms[info[place]["histogram"], output], 16 * digit)
            cuda.syncthreads()
            own = rows[first : min(first + PACKED_ROWS, stop)]
            _add_rows(tiles, tile, own, digits[output, digit], target)
            cuda.syncthreads()
            _flush_local(tiles, tile, target)
