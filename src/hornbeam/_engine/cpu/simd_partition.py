"""Partitioning a list of rows by one column's codes, a vector of rows at a time.

The rows that go left move to the front of the list and the others to `spare`, both in order.
"""

import numpy as np

from hornbeam._engine.arrays import U8, U32, Array
from hornbeam._engine.cpu.row_lists import place_row
from hornbeam._engine.kernels.nodes import BITSET_BITS
from hornbeam._engine.runtime.intrinsics import count_bits, either, signed, unsigned
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.vectors import bits_of, gather, load, load_as, permute, store

LANES = 8
EVERY_LANE = 2**LANES - 1
# For each set of lanes, an order of all lanes that has that set first.
_ORDERS = np.argsort(
    (np.arange(2**LANES)[:, None] >> np.arange(LANES)) & 1 == 0, kind="stable"
).astype(np.uint32)


@inline
def place_lanes(rows: U32, spare: U32, index: int, kept: int, right: int) -> int:
    """Like `place_row` for a vector of rows, of which those with a bit in `right` are not kept."""
    lanes, left = load(rows, index, LANES), right ^ EVERY_LANE
    store(rows, kept, permute(lanes, load(_ORDERS, LANES * left, LANES)))
    store(spare, index - kept, permute(lanes, load(_ORDERS, LANES * right, LANES)))
    return kept + count_bits(left)


@subroutine
def send_outside(codes: Array, low: int, high: int, rows: U32, spare: U32) -> int:
    """Partition rows: they go left unless their code is from `low` up to, but not, `high`."""
    kept, whole, length = 0, len(rows) & -LANES, high - low
    for index in range(0, whole, LANES):
        right = gather(codes, rows, index, LANES) - low < length
        kept = place_lanes(rows, spare, index, kept, bits_of(right))
    for index in range(whole, len(rows)):
        row = rows[index]
        goes_left = unsigned(signed(codes[row]) - low) >= unsigned(length)
        kept = place_row(rows, spare, index, kept, row, goes_left)
    return kept


@inline
def _goes_right(code: int, right_bins: U8, missing: int, default_left: bool) -> int:
    listed = right_bins[unsigned(min(code, max(0, missing - 1)) >> 3)] >> (code & 7) & 1
    return int(either(code == missing, signed(not default_left), signed(listed)))


@subroutine
def send_unlisted(
    codes: Array, right_bins: U8, missing: int, default_left: bool, rows: U32, spare: U32
) -> int:
    """Partition rows: they go left unless their category has a bit in `right_bins`."""
    also_right = -1 if default_left else missing
    kept, whole = 0, len(rows) & -LANES
    if missing <= BITSET_BITS:  # Then the bits fit one vector.
        words = load_as(right_bins, np.uint32(0), LANES)
        for index in range(0, whole, LANES):
            found = gather(codes, rows, index, LANES)
            is_listed = ((permute(words, found >> 5) >> (found & 31)) & 1 == 1) & (found < missing)
            right = bits_of(is_listed | (found == also_right))
            kept = place_lanes(rows, spare, index, kept, right)
    else:
        for index in range(0, whole, LANES):
            right = 0
            for lane in range(LANES):
                code = signed(codes[rows[unsigned(index + lane)]])
                right |= _goes_right(code, right_bins, missing, default_left) << lane
            kept = place_lanes(rows, spare, index, kept, right)
    for index in range(whole, len(rows)):
        row = rows[index]
        goes_right = _goes_right(signed(codes[row]), right_bins, missing, default_left)
        kept = place_row(rows, spare, index, kept, row, not goes_right)
    return kept
