"""The array types that the engine passes around."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
F32: TypeAlias = NDArray[np.float32]
F64: TypeAlias = NDArray[np.float64]
I8: TypeAlias = NDArray[np.int8]
I32: TypeAlias = NDArray[np.int32]
I64: TypeAlias = NDArray[np.int64]
U8: TypeAlias = NDArray[np.uint8]
U32: TypeAlias = NDArray[np.uint32]
U64: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]

FLOAT32_MAX = float(np.finfo(np.float32).max)

T = TypeVar("T")


class DeviceArray:
    """An array in a GPU's memory."""

    gpu: Any

    def to_host(self) -> Array:
        raise NotImplementedError

    def without(self, marker: Any) -> Any:
        """A copy in float32, with NaN for a value, or for each column's own."""
        raise NotImplementedError

    def tally(self) -> list[int]:
        """How many elements are NaN, how many 0, and how many infinite."""
        raise NotImplementedError


def squeezed(values: Array) -> Array:
    """A table of one column as a vector, and any other as it is."""
    return values[:, 0] if values.shape[1] == 1 else values


def mapped(change: Callable[[Any], Any], arrays: T) -> T:
    """An array, or a tuple, with each array in it changed."""
    if isinstance(arrays, tuple):
        items = [mapped(change, each) for each in arrays]
        return cast(T, arrays._make(items) if hasattr(arrays, "_make") else tuple(items))
    return cast(T, change(arrays)) if isinstance(arrays, np.ndarray | DeviceArray) else arrays


def on_host(arrays: T) -> T:
    """An array, or a tuple with some, in ordinary memory. What is not there yet is copied."""
    return mapped(
        lambda array: array.to_host() if isinstance(array, DeviceArray) else array, arrays
    )
