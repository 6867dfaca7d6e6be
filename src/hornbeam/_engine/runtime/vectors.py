"""Explicit SIMD vectors for compiled code. `compiler/vectors.py` has their LLVM code.

A vector is a fixed number of lanes of one type, and has the arithmetic and comparison operators.
A scalar beside a vector counts for every lane. Lane counts must be constants. Arrays here are
contiguous, and an index counts elements from the start of the array.
"""

from typing import Any

from hornbeam._engine.arrays import Array
from hornbeam._engine.runtime.declarations import intrinsic


@intrinsic
def load(array: Array, index: Any, lanes: int) -> Any:
    """`array[index : index + lanes]`, as a vector."""


@intrinsic
def fill(value: Any, lanes: int) -> Any:
    """A vector with `value`, of its own type, in every lane."""


@intrinsic
def store(array: Array, index: Any, vector: Any) -> None:
    """Write the lanes to `array`, which has their type, from `index` on."""


@intrinsic
def select(mask: Any, chosen: Any, other: Any) -> Any:
    """Lane by lane, `chosen if mask else other`. One of the two may be a scalar."""


@intrinsic
def load_as(array: Array, like: Any, lanes: int) -> Any:
    """The array's first bytes, as a vector of numbers of the same type as `like`."""


@intrinsic
def gather(table: Array, indices: Array, start: Any, lanes: int) -> Any:
    """`table[indices[start : start + lanes]]`, as a vector of float32, or else of uint32.

    Integers must be unsigned. The table has one axis, with any stride.
    """


@intrinsic
def permute(vector: Any, order: Any) -> Any:
    """`vector[order]`. The lanes are a power of two, and `order` counts modulo that."""


@intrinsic
def bits_of(mask: Any) -> Any:
    """The result of a comparison as an int64, with a bit for each lane from the lowest up."""
