"""Machine operations that Numba does not offer. `compiler/intrinsics.py` has their LLVM code.

Arrays here are contiguous, and an index counts elements from the start of the array. The
conversions also run as plain Python.
"""
# mypy: disable-error-code="empty-body"

from typing import Any

import numpy as np

from hornbeam._engine.arrays import I64, Array
from hornbeam._engine.runtime.declarations import intrinsic


def signed(value: Any) -> Any:
    """A number as an int64.

    Numba turns arithmetic that mixes signed and unsigned 64-bit integers into floats.
    """
    return np.int64(int(value))


def unsigned(value: Any) -> Any:
    """A number as a uint64, for an index: Numba adds a wrap-around check to every signed one."""
    return np.uint64(int(value))


def bits_of_float64(value: Any) -> Any:
    """A float64's bits as an int64. Floats that are not negative sort like their bits."""
    return np.float64(value).view(np.int64)


def float64_from_bits(bits: Any) -> Any:
    """The inverse of `bits_of_float64`."""
    return np.int64(bits).view(np.float64)


def bits_of_float32(value: Any) -> Any:
    """A float32's bits as an int32."""
    return np.float32(value).view(np.int32)


def float32_from_bits(bits: Any) -> Any:
    """The inverse of `bits_of_float32`, from an integer's low 32 bits."""
    return np.int64(bits).astype(np.int32).view(np.float32)


@intrinsic
def either(condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, for an unpredictable condition, without a branch."""


@intrinsic
def count_bits(value: Any) -> int:
    """How many of an int64's bits are set."""


@intrinsic
def element_at(array: Array, index: Any) -> Any:
    """`array.flat[index]`."""


@intrinsic
def prefetch(array: Array, index: Any) -> None:
    """Start loading `array[index]` into the first-level cache. Any index is safe."""


@intrinsic
def prefetch_far(array: Array, index: Any) -> None:
    """Like `prefetch`, into the second-level cache."""


@intrinsic
def add_to_cell(table: I64, cell: Any, lanes: tuple[Any, ...]) -> None:
    """Add a tuple of int64 to one cell of a table whose cells are that wide, as one vector."""


@intrinsic
def atomic_load(array: I64, index: Any) -> int:
    """Read an element atomically."""


@intrinsic
def atomic_add(array: I64, index: Any, value: Any) -> int:
    """Add to an element atomically, and return what it was."""


@intrinsic
def atomic_max(array: I64, index: Any, value: Any) -> int:
    """Raise an element to at least `value` atomically, and return what it was."""


@intrinsic
def atomic_swap(array: I64, index: Any, value: Any) -> int:
    """Replace an element atomically, and return what it was."""


@intrinsic
def compare_and_swap(array: I64, index: Any, expected: Any, value: Any) -> bool:
    """Store `value` if the element equals `expected`, and say whether it did."""


@intrinsic
def pause() -> None:
    """Tell the processor that this is a spin loop."""


@intrinsic
def cpuid(leaf: int) -> tuple[int, int, int, int]:
    """EAX, EBX, ECX and EDX from x86's CPUID instruction, for subleaf 0."""


@intrinsic
def xgetbv() -> int:
    """The register states that the operating system saves on x86. It needs OSXSAVE."""


@intrinsic
def call_address(address: int, first: int, second: int, third: int) -> int:
    """Call a C function of three 64-bit integers."""


def call_step(step: Any, first: int, second: int) -> int:
    """Call a function of two integers. In compiled code it is a kernel's recorded call."""
    return step(first, second) or 0


@intrinsic
def stack_copy(values: tuple[Any, ...]) -> int:
    """The address of a copy of a tuple, which lasts until the calling function returns."""


@intrinsic
def stack_words(count: int) -> int:
    """The address of room for a constant number of int64, until the calling function returns."""


@intrinsic
def words_at(address: int) -> I64:
    """A pointer to int64, which takes an index as an array does."""
