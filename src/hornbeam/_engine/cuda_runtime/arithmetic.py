"""NumPy's element-wise operations, over arrays of three axes and one shape.

They work in float64. Rounding such a sum, product, quotient or root to float32 gives the very
number that float32 arithmetic would.
"""

import math

import numpy as np

from hornbeam._engine.arrays import I64, Array
from hornbeam._engine.cuda_runtime.collectives import block_add
from hornbeam._engine.cuda_runtime.grids import grid_stride
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.runtime.intrinsics import float32_from_bits, signed
from hornbeam._engine.runtime.jit import inline

_UFUNCS = (
    *(np.add, np.multiply, np.divide, np.minimum, np.maximum),
    *(np.greater, np.greater_equal, np.equal, np.sqrt, np.absolute),
)
OPERATIONS = {ufunc: operation for operation, ufunc in enumerate(_UFUNCS)}
_ADD, _MULTIPLY, _DIVIDE, _MINIMUM, _MAXIMUM, _GREATER, _AT_LEAST, _EQUAL, _ROOT, _ = (
    OPERATIONS.values()
)


@inline
def _unravel(index: int, out: Array) -> tuple[int, int, int]:
    rest = index // out.shape[2]
    return rest // out.shape[1], rest % out.shape[1], index % out.shape[2]


@gpu_kernel
def assign(out: Array, source: Array) -> None:
    for index in grid_stride(out.size):
        place = _unravel(index, out)
        out[place] = source[place]


@gpu_kernel
def widen(out: Array, halves: Array) -> None:
    """Convert float16 from its bits, since Numba has no such type."""
    for index in grid_stride(out.size):
        place = _unravel(index, out)
        bits = signed(halves[place])
        size = np.float64(float32_from_bits((bits & 0x7FFF) << 13)) * 2.0**112
        if bits & 0x7C00 == 0x7C00:
            size = np.float64(math.nan if bits & 0x3FF else math.inf)
        out[place] = -size if bits >> 15 else size


@inline
def _result(operation: int, one: float, two: float) -> float:
    if operation == _ADD:
        return one + two
    if operation == _MULTIPLY:
        return one * two
    if operation == _DIVIDE:
        return one / two
    if operation in (_MINIMUM, _MAXIMUM):
        return one if (one < two) == (operation == _MINIMUM) else two
    if operation in (_GREATER, _AT_LEAST, _EQUAL):
        holds = (one > two and operation != _EQUAL) or (one == two and operation != _GREATER)
        return 1.0 if holds else 0.0
    return math.sqrt(one) if operation == _ROOT else abs(one)


@gpu_kernel
def combine(operation: int, out: Array, first: Array, second: Array) -> None:
    for index in grid_stride(out.size):
        place = _unravel(index, out)
        out[place] = _result(operation, np.float64(first[place]), np.float64(second[place]))


@gpu_kernel
def mask_value(out: Array, marker: Array) -> None:
    """Replace a value with NaN."""
    for index in grid_stride(out.size):
        place = _unravel(index, out)
        if out[place] == marker[place]:
            out[place] = math.nan


@gpu_kernel
def tally(flat: Array, counts: I64) -> None:
    missing = zeros = infinite = 0
    for index in grid_stride(len(flat)):
        value = flat[index]
        missing += 1 if value != value else 0
        zeros += 1 if value == 0 else 0
        infinite += 1 if math.isinf(value) else 0
    block_add(counts, 0, missing)
    block_add(counts, 1, zeros)
    block_add(counts, 2, infinite)
