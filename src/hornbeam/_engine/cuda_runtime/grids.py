"""How a kernel's threads share out its items, and combine what they find."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.cuda_runtime.driver import Gpu, Grid
from hornbeam._engine.cuda_runtime.ptx_compiler import IS_SIMULATED, THREADS, cuda
from hornbeam._engine.runtime.jit import inline

_THREADS_PER_PROCESSOR = 2 * THREADS if IS_SIMULATED else 2048


def most_blocks(gpu: Gpu, threads: int = THREADS) -> int:
    """As many as can run at once."""
    return gpu.processors * max(1, _THREADS_PER_PROCESSOR // threads)


def grid_for(gpu: Gpu, items: int, threads: int = THREADS) -> Grid:
    return Grid(max(1, min(-(-items // threads), most_blocks(gpu, threads))), threads)


@inline
def own_items(items: int) -> range:
    """This thread's. Neighbouring threads get neighbouring items, so that their loads combine."""
    return range(cuda.grid(1), items, cuda.gridsize(1))


@inline
def within_block(start: int, stop: int) -> range:
    """This thread's part of a range that its block works on."""
    return range(start + cuda.threadIdx.x, stop, cuda.blockDim.x)


@inline
def _across_block(value: int, is_maximum: bool) -> Any:
    cells, thread = cuda.shared.array(THREADS, np.int64), cuda.threadIdx.x
    cells[thread], half = value, THREADS // 2
    while half:
        cuda.syncthreads()
        if thread < half:
            own, other = cells[thread], cells[thread + half]
            cells[thread] = max(own, other) if is_maximum else own + other
        half //= 2
    cuda.syncthreads()
    return cells[thread]


@inline
def add_from_all(out: I64, index: Any, value: int) -> None:
    """Add every thread's value, with one atomic operation for the block. All must call it."""
    total = _across_block(value, False)
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(out, index, total)


@inline
def max_from_all(out: I64, index: Any, value: int) -> None:
    highest = _across_block(value, True)
    if cuda.threadIdx.x == 0:
        cuda.atomic.max(out, index, highest)


@inline
def own_cells(rows: int, width: int) -> tuple[range, range]:
    """This thread's columns of a matrix, and its rows in each. It keeps to few columns."""
    thread, across = cuda.grid(1), max(1, min(width, cuda.gridsize(1)))
    down = cuda.gridsize(1) // across
    first_row = thread // across if thread // across < down else rows
    return range(thread % across, width, across), range(first_row, rows, down)
