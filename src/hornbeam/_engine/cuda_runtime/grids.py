"""How a kernel's threads share out its items."""

from hornbeam._engine.cuda_runtime.gpu import Gpu, Grid
from hornbeam._engine.cuda_runtime.intrinsics import (
    block_count,
    block_index,
    block_size,
    thread_index,
)
from hornbeam._engine.cuda_runtime.ptx import THREADS, WARP
from hornbeam._engine.runtime.jit import inline

_THREADS_PER_PROCESSOR = 2048


def resident_blocks(gpu: Gpu, threads: int = THREADS) -> int:
    """The most blocks of this size that the GPU may run at once."""
    return gpu.processors * max(1, _THREADS_PER_PROCESSOR // threads)


def grid_for(gpu: Gpu, items: int, threads: int = THREADS) -> Grid:
    return Grid(max(1, min(-(-items // threads), resident_blocks(gpu, threads))), threads)


def threads_for(items: int) -> int:
    """The size of a block that has a thread for each item, as far as it can."""
    return min(max(1, -(-items // WARP)) * WARP, THREADS)


@inline
def grid_thread() -> int:
    """This thread's number in the whole grid."""
    return block_index() * block_size() + thread_index()


@inline
def grid_stride(items: int) -> range:
    """This thread's items. Neighbouring threads get neighbouring items, so loads coalesce."""
    return range(grid_thread(), items, block_count() * block_size())


@inline
def block_stride(start: int, stop: int) -> range:
    """This thread's part of a range that its block works on."""
    return range(start + thread_index(), stop, block_size())


@inline
def grid_stride_2d(rows: int, width: int) -> tuple[range, range]:
    """This thread's columns of a matrix, which are few, and its rows in each."""
    thread, threads = grid_thread(), block_count() * block_size()
    across = max(1, min(width, threads))
    down = threads // across
    first_row = thread // across if thread // across < down else rows
    return range(thread % across, width, across), range(first_row, rows, down)
