"""NumPy's element-wise operations, over arrays of three axes and one shape.

They work in float64. Rounding such a sum, product, quotient or root to float32 gives the very
number that float32 arithmetic would.
"""

import math

import numpy as np

from hornbeam._engine.arrays import I64, Array
from hornbeam._engine.cuda_runtime.grids import add_from_all, own_items
from hornbeam._engine.cuda_runtime.ptx_compiler import gpu_kernel
from hornbeam._engine.runtime.intrinsics import float32_from_bits, signed
from hornbeam._engine.runtime.jit import inline

_UFUNCS = (
    *(np.add, np.multiply, np.divide, np.minimum, np.maximum),
    *(np.greater, np.greater_equal, np.equal, np.sqrt, np.absolute),
)
STEPS = {ufunc: step for step, ufunc in enumerate(_UFUNCS)}
_ADD, _MULTIPLY, _DIVIDE, _MINIMUM, _MAXIMUM, _GREATER, _AT_LEAST, _EQUAL, _ROOT, _ = STEPS.values()


@inline
def _place(index: int, out: Array) -> tuple[int, int, int]:
    rest = index // out.shape[2]
    return rest // out.shape[1], rest % out.shape[1], index % out.shape[2]


@gpu_kernel
def assign(out: Array, source: Array) -> None:
    for index in own_items(out.size):
        place = _place(index, out)
        out[place] = source[place]


@gpu_kernel
def widen(out: Array, halves: Array) -> None:
    """From the bits of float16, which numba-cuda would convert as if they were an integer."""
    for index in own_items(out.size):
        place = _place(index, out)
        bits = signed(halves[place])
        size = np.float64(float32_from_bits((bits & 0x7FFF) << 13)) * 2.0**112
        if bits & 0x7C00 == 0x7C00:
            size = np.float64(math.nan if bits & 0x3FF else math.inf)
        out[place] = -size if bits >> 15 else size


@inline
def _result(step: int, one: float, two: float) -> float:
    if step == _ADD:
        return one + two
    if step == _MULTIPLY:
        return one * two
    if step == _DIVIDE:
        return one / two
    if step in (_MINIMUM, _MAXIMUM):
        return one if (one < two) == (step == _MINIMUM) else two
    if step in (_GREATER, _AT_LEAST, _EQUAL):
        holds = (one > two and step != _EQUAL) or (one == two and step != _GREATER)
        return 1.0 if holds else 0.0
    return math.sqrt(one) if step == _ROOT else abs(one)


@gpu_kernel
def combine(step: int, out: Array, first: Array, second: Array) -> None:
    for index in own_items(out.size):
        place = _place(index, out)
        out[place] = _result(step, np.float64(first[place]), np.float64(second[place]))


@gpu_kernel
def blank(out: Array, marker: Array) -> None:
    """Replace a value with NaN."""
    for index in own_items(out.size):
        place = _place(index, out)
        if out[place] == marker[place]:
            out[place] = math.nan


@gpu_kernel
def tally(flat: Array, counts: I64) -> None:
    missing = zeros = infinite = 0
    for index in own_items(len(flat)):
        value = flat[index]
        missing += 1 if value != value else 0
        zeros += 1 if value == 0 else 0
        infinite += 1 if math.isinf(value) else 0
    add_from_all(counts, 0, missing)
    add_from_all(counts, 1, zeros)
    add_from_all(counts, 2, infinite)
