"""Finding the places of a block of values among ascending thresholds."""

import numpy as np

from hornbeam._engine.arrays import F32, U32
from hornbeam._engine.runtime.intrinsics import count_bits, either, signed, unsigned
from hornbeam._engine.runtime.jit import subroutine
from hornbeam._engine.runtime.vectors import bits_of, fill, load, select, store

_LANES, _COARSE_STEPS, _FINE_LANES = 64, 32, 8


@subroutine
def count_reached(thresholds: F32, values: F32, counts: U32) -> None:
    """Count the thresholds at or below each value. Both blocks have room for a multiple of 64.

    Vectors of values are first compared with some evenly spaced thresholds. A binary search narrows
    that down, one step for all values at a time, so that their loads overlap. Last, each value is
    compared with a vector of thresholds.
    """
    places = len(thresholds) + 1
    length = 1 if places <= _COARSE_STEPS else max(_FINE_LANES, -(-places // _COARSE_STEPS))
    for first in range(0, len(values), _LANES):
        lanes, starts = load(values, first, _LANES), fill(np.uint32(0), _LANES)
        for place in range(length, places, length):
            start = np.uint32(min(place, places - length))
            starts = select(lanes >= thresholds[unsigned(place - 1)], start, starts)
        store(counts, first, starts)
    while length > _FINE_LANES:
        half = length >> 1
        later = thresholds[half - 1 :]
        for index in range(len(values)):
            count = counts[index]
            counts[index] = either(later[count] <= values[index], count + half, count)
        length -= half
    for index in range(len(values) if length > 1 else 0):
        first = min(signed(counts[index]), len(thresholds) - _FINE_LANES)
        are_reached = bits_of(load(thresholds, first, _FINE_LANES) <= values[index])
        counts[index] = first + count_bits(are_reached)
