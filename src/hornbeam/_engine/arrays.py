"""The array types that the engine passes around."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias, TypeVar, cast, overload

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


class Tensor(Protocol):
    """An array in the memory of whichever device holds the rows.

    This is the part of NumPy's interface that every device's arrays have. An index gives a view.
    Use `on_host` to read the elements.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def T(self) -> "Tensor": ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator["Tensor"]: ...
    def __getitem__(self, index: Any, /) -> "Tensor": ...
    def __setitem__(self, index: Any, value: Any, /) -> None: ...
    def __abs__(self) -> "Tensor": ...
    def __add__(self, other: Any, /) -> "Tensor": ...
    def __mul__(self, other: Any, /) -> "Tensor": ...
    def __rmul__(self, other: Any, /) -> "Tensor": ...
    def __truediv__(self, other: Any, /) -> "Tensor": ...
    def __gt__(self, other: Any, /) -> "Tensor": ...
    def __eq__(self, other: Any, /) -> Any: ...
    def astype(self, dtype: Any, /) -> "Tensor": ...
    def fill(self, value: Any, /) -> None: ...
    def copy(self) -> "Tensor": ...
    def ravel(self) -> "Tensor": ...
    def reshape(self, first: int, second: int, /) -> "Tensor": ...


SameTensor = TypeVar("SameTensor", bound=Tensor)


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


def squeezed(values: SameTensor) -> SameTensor:
    """A table of one column as a vector, and any other as it is."""
    return cast(SameTensor, values[:, 0]) if values.shape[1] == 1 else values


def mapped(change: Callable[[Any], Any], arrays: T) -> T:
    """An array, or a tuple, with each array in it changed."""
    if isinstance(arrays, tuple):
        items = [mapped(change, each) for each in arrays]
        return cast(T, arrays._make(items) if hasattr(arrays, "_make") else tuple(items))
    return cast(T, change(arrays)) if isinstance(arrays, np.ndarray | DeviceArray) else arrays


def as_ndarray(tensor: Tensor) -> Array:
    """A tensor that is known to be in host memory, as the NumPy array that it is."""
    assert isinstance(tensor, np.ndarray)
    return tensor


@overload
def on_host(arrays: Tensor) -> Array: ...
@overload
def on_host(arrays: T) -> T: ...
def on_host(arrays: Any) -> Any:
    """An array, or a tuple with some, in ordinary memory. What is not there yet is copied."""
    if type(arrays) is np.ndarray:
        return arrays
    return mapped(
        lambda array: array.to_host() if isinstance(array, DeviceArray) else array, arrays
    )
