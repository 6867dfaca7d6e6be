"""A GPU's own operations. `lowering.py` has their LLVM code.

An atomic operation takes an array of one axis, and an index that is not negative.
"""
# mypy: disable-error-code="empty-body"

from typing import Any

from hornbeam._engine.arrays import I64, Array
from hornbeam._engine.runtime.declarations import intrinsic


@intrinsic
def thread_index() -> int:
    """This thread's number in its block."""


@intrinsic
def block_size() -> int:
    """How many threads a block has: always whole warps."""


@intrinsic
def block_index() -> int:
    """This block's number in the grid."""


@intrinsic
def block_count() -> int:
    """How many blocks the grid has."""


@intrinsic
def barrier() -> None:
    """Wait for all threads of the block, whose earlier writes are then visible."""


@intrinsic
def shuffle(value: int, lane: int) -> int:
    """The value that another lane of the warp passes. All of its 32 lanes must call it."""


@intrinsic
def shuffle_up(value: int, distance: int) -> int:
    """`shuffle` from so many lanes below. Where there is no such lane, a thread's own value."""


@intrinsic
def shuffle_xor(value: int, mask: int) -> int:
    """`shuffle` from the lane whose number differs in the bits of `mask`."""


@intrinsic
def shared_array(dtype: Any) -> Array:
    """The block's shared memory, whose size is the launch's `shared_bytes`."""


@intrinsic
def warp_cells() -> I64:
    """A cell of shared memory for each warp, apart from `shared_array`."""


@intrinsic
def local_array(length: int, dtype: Any) -> Array:
    """An array of constant length for this thread. With constant indices, it is in registers."""


@intrinsic
def atomic_load(array: I64, index: int) -> int:
    """Read an element that other threads may be changing."""


@intrinsic
def atomic_add(array: Array, index: int, value: Any) -> Any:
    """Add to an integer of 32 or 64 bits, and return what it was."""


@intrinsic
def atomic_max(array: I64, index: int, value: int) -> int:
    """Raise an element to at least `value`, and return what it was."""


@intrinsic
def compare_and_swap(array: I64, index: int, expected: int, value: int) -> int:
    """Store `value` if the element equals `expected`, and return what it was."""
