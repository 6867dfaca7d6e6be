"""Which rows are in which node.

Sums do not depend on the order of rows, so a block reserves room in each child with one atomic
addition, and nothing is sorted. Only sampled rows are listed. Once the tree is complete, every row
walks down it to find its leaf.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U8, U32, Array
from hornbeam._engine.backend import RowSample
from hornbeam._engine.cuda.node_batch import BatchRecords, overlap
from hornbeam._engine.cuda_runtime.grids import block_stride, grid_stride
from hornbeam._engine.cuda_runtime.ptx_compiler import THREADS, cuda, gpu_kernel
from hornbeam._engine.data.layouts import DensePage, Page, SparsePage
from hornbeam._engine.kernels.bin_sums import has_bit
from hornbeam._engine.kernels.nodes import NONE
from hornbeam._engine.maths.fixed_point import to_fixed
from hornbeam._engine.maths.ordering import lower_bound
from hornbeam._engine.maths.random import is_sampled
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline
from hornbeam._engine.runtime.parallel import span

_ROWS_PER_THREAD = 8
CHUNK_ROWS = THREADS * _ROWS_PER_THREAD
_SHARED_HALVES = 16 * THREADS


@generic
def _code_of(page: Page, feature: int, row: int) -> int:
    raise NotImplementedError


@case(_code_of, DensePage)
def _dense_code(page: DensePage, feature: int, row: int) -> int:
    return int(signed(page.by_column[unsigned(feature), unsigned(row)]))


@case(_code_of, SparsePage)
def _sparse_code(page: SparsePage, feature: int, row: int) -> int:
    first, spare = page.cuts.starts[feature], page.cuts.starts[feature + 1] - 1
    end = page.row_starts[row + 1]
    place = lower_bound(page.slots, page.row_starts[row], end, first)
    return int((min(signed(page.slots[place]), spare) if place < end else spare) - first)


class _SplitTest(NamedTuple):
    """A split's fields, read once for many rows."""

    page: Page
    feature: int
    missing: int
    last_left_bin: int
    default_left: bool
    is_categorical: bool
    right_bins: U8


class _SampleTest(NamedTuple):
    """Row sampling as a partition, in which the sampled rows go left."""

    sample: RowSample
    first_row: int


@inline
def _split_test(page: Page, split: Any, right_bins: U8) -> _SplitTest:
    feature = signed(split["feature"])
    missing = page.cuts.starts[feature + 1] - page.cuts.starts[feature] - 1
    last_left, default_left = signed(split["last_left_bin"]), split["default_left"]
    return _SplitTest(
        page, feature, missing, last_left, default_left, split["is_categorical"], right_bins
    )


@generic
def _goes_left(test: _SplitTest | _SampleTest, row: int) -> bool:
    raise NotImplementedError


@case(_goes_left, _SplitTest)
def _passes(test: _SplitTest, row: int) -> bool:
    code = _code_of(test.page, test.feature, row)
    if code == test.missing:
        return test.default_left
    return not has_bit(test.right_bins, code) if test.is_categorical else code <= test.last_left_bin


case(_goes_left, _SampleTest)(lambda test, row: is_sampled(test.sample, row, test.first_row))


@inline
def _scatter_chunk(test: _SplitTest | _SampleTest, rows: U32, target: U32, counts: I64) -> None:
    """Partition a chunk of rows to the two ends of `target`, which already hold `counts` rows."""
    tallies = cuda.shared.array(2, np.int32)
    firsts = cuda.shared.array(2, np.int64)
    thread, held = cuda.threadIdx.x, cuda.local.array(_ROWS_PER_THREAD, np.uint32)
    if thread < 2:
        tallies[thread] = 0
    cuda.syncthreads()
    own, marks, lefts = rows[thread * _ROWS_PER_THREAD : (thread + 1) * _ROWS_PER_THREAD], 0, 0
    for index in range(_ROWS_PER_THREAD):  # Without a branch, so that the loads overlap.
        held[index] = rows[unsigned(min(thread * _ROWS_PER_THREAD + index, len(rows) - 1))]
    for index in range(_ROWS_PER_THREAD):
        is_left = signed(_goes_left(test, signed(held[index])) & (index < len(own)))
        marks, lefts = marks | is_left << index, lefts + is_left
    left = signed(cuda.atomic.add(tallies, 0, lefts))
    right = signed(cuda.atomic.add(tallies, 1, len(own) - lefts))
    cuda.syncthreads()
    if thread < 2:
        firsts[thread] = cuda.atomic.add(counts, thread, signed(tallies[thread]))
    cuda.syncthreads()
    left, right = left + firsts[0], len(target) - 1 - right - firsts[1]
    for index in range(_ROWS_PER_THREAD):
        is_left = (marks >> index) & 1
        if index < len(own):
            target[unsigned(left if is_left else right)] = held[index]
        left, right = left + is_left, right - 1 + is_left


@gpu_kernel
def draw_rows(sample: RowSample, first_row: int, lists: U32, counts: I64) -> None:
    """From every row in the second list, move the sampled ones to the front of the first."""
    start, stop = span(cuda.blockIdx.x, cuda.gridDim.x, lists.shape[1])
    for first in range(start, stop, CHUNK_ROWS):
        chunk = lists[1, first : min(first + CHUNK_ROWS, stop)]
        _scatter_chunk(_SampleTest(sample, first_row), chunk, lists[0], counts)


@gpu_kernel
def split_rows(page: Page, lists: U32, records: BatchRecords, size: int, histograms: I64) -> None:
    """Partition each parent's rows between its children, and clear the histograms to be built."""
    info, total = records.nodes.info, 0
    for place in range(size):
        if info[place]["from_rows"]:
            cells = histograms[info[place]["histogram"]]
            for index in grid_stride(len(cells)):
                cells[index] = 0
    for left in range(0, size - 1, 2):
        total += records.runs[left, 1] - records.runs[left, 0]
    share, before = span(cuda.blockIdx.x, cuda.gridDim.x, total), 0
    for left in range(0, size - 1, 2):
        run, parity = slice(records.runs[left, 0], records.runs[left, 1]), info[left]["depth"] & 1
        rows, target = lists[1 - parity, run], lists[parity, run]
        start, stop = overlap(before, len(rows), share)
        before += len(rows)
        for first in range(start, stop, CHUNK_ROWS):
            test = _split_test(page, records.splits[left], records.split_bins[left])
            chunk = rows[first : min(first + CHUNK_ROWS, stop)]
            _scatter_chunk(test, chunk, target, records.counts[left : left + 2])


@gpu_kernel
def find_leaves(page: Page, info: Array, right_bins: U8, numbers: I32, leaves: U32) -> None:
    """Find each row's leaf. `numbers` has each leaf's number, and NONE for any other node."""
    for row in grid_stride(len(leaves)):
        node = unsigned(0)
        while numbers[node] == NONE:
            goes_left = _goes_left(_split_test(page, info[node], right_bins[node]), row)
            node = unsigned(info[node]["left"] + (0 if goes_left else 1))
        leaves[unsigned(row)] = numbers[node]


@inline
def _add_in_halves(halves: U32, cell: int, value: int) -> None:
    """Add 64 bits as two halves, since shared memory adds only 32 in one atomic step."""
    low = value & 0xFFFFFFFF
    before = signed(cuda.atomic.add(halves, unsigned(2 * cell), np.uint32(low)))
    high = ((value >> 32) + ((before + low) >> 32)) & 0xFFFFFFFF
    cuda.atomic.add(halves, unsigned(2 * cell + 1), np.uint32(high))


@gpu_kernel
def sum_leaves(
    leaves: U32, sample: RowSample, first_row: int, planes: F32, scales: F64, sums: I64
) -> None:
    """Add the sampled rows to `sums`, which has a cell for each plane of each leaf."""
    halves, held = cuda.shared.array(_SHARED_HALVES, np.uint32), min(len(sums), _SHARED_HALVES // 2)
    for index in block_stride(0, 2 * held):
        halves[index] = 0
    cuda.syncthreads()
    for row in grid_stride(len(leaves)):
        if not sample.is_partial or is_sampled(sample, row, first_row):
            for plane in range(len(planes)):
                cell = signed(leaves[unsigned(row)]) * len(planes) + plane
                value = signed(to_fixed(planes[plane, unsigned(row)], scales[plane]))
                if cell < held:
                    _add_in_halves(halves, cell, value)
                else:
                    cuda.atomic.add(sums, cell, value)
    cuda.syncthreads()
    for cell in block_stride(0, held):
        cuda.atomic.add(sums, cell, signed(halves[2 * cell]) + (signed(halves[2 * cell + 1]) << 32))


@gpu_kernel
def add_to_margins(leaves: U32, values: F32, margins: F32, output: int) -> None:
    for row in grid_stride(len(leaves)):
        for lane in range(values.shape[1]):
            margins[row, output + lane] += values[leaves[row], lane]
