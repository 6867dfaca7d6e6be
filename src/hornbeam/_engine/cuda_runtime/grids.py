"""How a kernel's threads share out its items, and combine what they find."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.cuda_runtime.driver import Gpu, Grid
from hornbeam._engine.cuda_runtime.ptx_compiler import IS_SIMULATED, THREADS, cuda
from hornbeam._engine.runtime.jit import inline

_THREADS_PER_PROCESSOR = 2 * THREADS if IS_SIMULATED else 2048


def resident_blocks(gpu: Gpu, threads: int = THREADS) -> int:
    """How many blocks of this size the GPU can run at once."""
    return gpu.processors * max(1, _THREADS_PER_PROCESSOR // threads)


def grid_for(gpu: Gpu, items: int, threads: int = THREADS) -> Grid:
    return Grid(max(1, min(-(-items // threads), resident_blocks(gpu, threads))), threads)


@inline
def grid_stride(items: int) -> range:
    """This thread's items. Neighbouring threads get neighbouring items, so loads coalesce."""
    return range(cuda.grid(1), items, cuda.gridsize(1))


@inline
def block_stride(start: int, stop: int) -> range:
    """This thread's part of a range that its block works on."""
    return range(start + cuda.threadIdx.x, stop, cuda.blockDim.x)


@inline
def _block_reduce(value: int, is_maximum: bool) -> Any:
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
def block_add(out: I64, index: Any, value: int) -> None:
    """Add every thread's value, with one atomic operation for the block. All must call it."""
    total = _block_reduce(value, False)
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(out, index, total)


@inline
def block_max(out: I64, index: Any, value: int) -> None:
    highest = _block_reduce(value, True)
    if cuda.threadIdx.x == 0:
        cuda.atomic.max(out, index, highest)


@inline
def grid_stride_2d(rows: int, width: int) -> tuple[range, range]:
    """This thread's columns of a matrix, which are few, and its rows in each."""
    thread, across = cuda.grid(1), max(1, min(width, cuda.gridsize(1)))
    down = cuda.gridsize(1) // across
    first_row = thread // across if thread // across < down else rows
    return range(thread % across, width, across), range(first_row, rows, down)
