"""Operations that a block's threads do together. All of them must call each one.

A warp combines its values in registers, and the warps then meet in shared memory. Each operation
ends at a barrier, so that the next may use that memory.

Keep a conditional expression out of such a call: Python may copy the call into both branches.
"""

from hornbeam._engine.arrays import I64
from hornbeam._engine.cuda_runtime.grids import block_stride
from hornbeam._engine.cuda_runtime.intrinsics import (
    atomic_add,
    barrier,
    block_size,
    shuffle,
    shuffle_up,
    shuffle_xor,
    thread_index,
    warp_cells,
)
from hornbeam._engine.cuda_runtime.ptx import WARP
from hornbeam._engine.runtime.intrinsics import bits_of_float64, float64_from_bits, unsigned
from hornbeam._engine.runtime.jit import inline

_LOWEST = -(2**63) + 1


@inline
def _share_among_warps(value: int, neutral: int) -> int:
    """Give lane `k` of every warp the value of warp `k`'s last lane, or else `neutral`."""
    cells, lane = warp_cells(), thread_index() % WARP
    if lane == WARP - 1:
        cells[unsigned(thread_index() // WARP)] = value
    barrier()
    shared = cells[unsigned(lane)] if lane < block_size() // WARP else neutral
    barrier()
    return shared


@inline
def _add_earlier(value: int, distance: int) -> int:
    earlier = shuffle_up(value, distance)
    return value + earlier if thread_index() % WARP >= distance else value


@inline
def _warp_scan(value: int) -> int:
    value = _add_earlier(value, 1)
    value = _add_earlier(value, 2)
    value = _add_earlier(value, 4)
    value = _add_earlier(value, 8)
    return _add_earlier(value, 16)


@inline
def _warp_max(value: int) -> int:
    value = max(value, shuffle_xor(value, 1))
    value = max(value, shuffle_xor(value, 2))
    value = max(value, shuffle_xor(value, 4))
    value = max(value, shuffle_xor(value, 8))
    return max(value, shuffle_xor(value, 16))


@inline
def block_scan(value: int) -> tuple[int, int]:
    """The inclusive prefix sum at this thread, and the sum over all threads."""
    within = _warp_scan(value)
    own = _share_among_warps(within, 0)
    across = _warp_scan(own)
    return within + shuffle(across - own, thread_index() // WARP), shuffle(across, WARP - 1)


@inline
def block_sum(value: int) -> int:
    return block_scan(value)[1]


@inline
def block_max(value: int) -> int:
    return _warp_max(_share_among_warps(_warp_max(value), _LOWEST))


@inline
def block_argmax(value: float, index: int) -> tuple[float, int]:
    """The highest value, of which none is negative, and the lowest index that comes with it."""
    bits = bits_of_float64(value)
    highest = block_max(bits)
    rank = -index if bits == highest else _LOWEST
    return float64_from_bits(highest), -block_max(rank)


@inline
def broadcast(value: int, is_source: bool) -> int:
    """The value of the one thread that is the source."""
    cells = warp_cells()
    if is_source:
        cells[0] = value
    barrier()
    shared = int(cells[0])
    barrier()
    return shared


@inline
def block_add(out: I64, index: int, value: int) -> None:
    """Add every thread's value to an element, with one atomic operation for the block."""
    total = block_sum(value)
    if thread_index() == 0:
        atomic_add(out, index, total)


@inline
def _order_pairs(entries: I64, mask: int) -> None:
    for index in block_stride(0, len(entries)):
        if index < index ^ mask < len(entries):
            low, high = unsigned(index), unsigned(index ^ mask)
            one, other = entries[low], entries[high]
            entries[low], entries[high] = min(one, other), max(one, other)


@inline
def block_sort(entries: I64) -> None:
    """Sort by Batcher's bitonic network, in the form that needs no padding to a power of two."""
    run = 1
    barrier()
    while run < len(entries):
        distance, mask = run, 2 * run - 1  # Two runs merge by pairing mirrored places first.
        while distance:
            _order_pairs(entries, mask)
            barrier()
            distance = mask = distance // 2
        run *= 2
