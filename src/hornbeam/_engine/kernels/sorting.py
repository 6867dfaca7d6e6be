"""A stable radix sort of the entries that `maths.ordering` makes."""

from hornbeam._engine.arrays import I64
from hornbeam._engine.runtime.intrinsics import unsigned
from hornbeam._engine.runtime.jit import subroutine

_SHORT = 48  # Below this, insertion beats the radix sort's fixed costs.
SORT_COUNTERS = 4 * 256


@subroutine
def sort_entries(entries: I64, spare: I64, counters: I64) -> None:
    """Sort entries by value, keeping equal values in order: a radix sort on the high bytes."""
    count = len(entries)
    if count < _SHORT:
        for end in range(1, count):
            entry, place = entries[end], end
            while place > 0 and entries[place - 1] >> 32 > entry >> 32:
                entries[place] = entries[place - 1]
                place -= 1
            entries[place] = entry
        return
    for index in range(SORT_COUNTERS):
        counters[index] = 0
    for index in range(count):
        rank = (entries[index] >> 32) + 2**31
        for byte in range(4):
            counters[unsigned(256 * byte + ((rank >> (8 * byte)) & 255))] += 1
    source, target = entries, spare
    for byte in range(4):
        places, total = counters[256 * byte : 256 * (byte + 1)], 0
        for digit in range(256):
            places[digit], total = total, total + places[digit]
        for index in range(count):
            entry = source[index]
            digit = unsigned((((entry >> 32) + 2**31) >> (8 * byte)) & 255)
            target[unsigned(places[digit])] = entry
            places[digit] += 1
        source, target = target, source
