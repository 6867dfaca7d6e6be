"""How values become integers, whose sums are the same in any order.

The largest value times the row count would bound a sum, but one huge weight would then take every
other row's bits. So that bound only sets the scale of a first, rough sum, which sets the real one.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F64, I64
from hornbeam._engine.errors import NotFiniteError
from hornbeam._engine.runtime.intrinsics import float64_from_bits
from hornbeam._engine.runtime.jit import inline

PACKED_BITS = 15
PACKED_ROWS = 65_536  # So many values below 2**15 sum to less than 2**31.
UNDERFLOW = 2.0**-12  # Below this share of the largest, a packed value keeps at most three bits.

_SUM_BITS = 62  # One bit below an int64's limit is left for what rounding adds.
_ROW_BITS = 36  # Room for 68 billion rows in a cluster, and so 26 bits a row in the rough sum.
_MAX_EXPONENT = 900


class Magnitudes(NamedTuple):
    """The magnitudes of one plane's values, over all workers."""

    largest: float
    scale: float  # The power of two at which the values' magnitudes sum to 62 bits.
    nonzero: int
    underflows: int  # How many of the non-zero values are below `UNDERFLOW * largest`.


@inline
def to_fixed(value: float, scale: float) -> int:
    return round(np.float64(value) * scale)


def scale_for(bound: float, bits: int) -> float:
    """The greatest power of two that keeps `bound` below 2**bits."""
    return math.ldexp(1.0, min(bits - math.frexp(bound)[1], _MAX_EXPONENT))


def rough_scales(largest: F64) -> F64:
    """The scales of the first sum. Raises `NotFiniteError` if a largest value is not finite."""
    peaks = largest.tolist()
    if not all(map(math.isfinite, peaks)):
        raise NotFiniteError
    return np.array([scale_for(peak, _SUM_BITS - _ROW_BITS) for peak in peaks])


@inline
def rough_scale_from_bits(largest: int) -> float:
    """One of `rough_scales` in compiled code, from the bits of a finite value above 0."""
    exponent = min(_SUM_BITS - _ROW_BITS - ((largest >> 52) - 1022), _MAX_EXPONENT)
    return float(float64_from_bits((exponent + 1023) << 52))


def magnitudes_of(largest: F64, rough: F64, totals: I64) -> list[Magnitudes]:
    """Each plane's `Magnitudes`, from its rough sum and its two counts, which are in `totals`."""
    planes = zip(largest.tolist(), rough.tolist(), totals.tolist(), strict=True)
    return [
        Magnitudes(peak, scale_for(bound / scale, _SUM_BITS), nonzero, underflows)
        for peak, scale, (bound, nonzero, underflows) in planes
    ]
