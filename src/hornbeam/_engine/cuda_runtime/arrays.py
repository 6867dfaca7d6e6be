"""Arrays on a GPU, which are `Tensor`s to the layers above.

Kernels are annotated with NumPy's types, so the functions that make their arguments return `Any`.
"""

import math
import weakref
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hornbeam._engine.arrays import Array, DeviceArray, mapped
from hornbeam._engine.cuda_runtime import arithmetic
from hornbeam._engine.cuda_runtime.arguments import ArrayArgument
from hornbeam._engine.cuda_runtime.gpu import Gpu
from hornbeam._engine.cuda_runtime.grids import grid_for

T = TypeVar("T")

_NOWHERE = 256  # For an empty array's null pointer, which older releases of NumPy refuse.


def layout_at(address: int, shape: tuple[int, ...], typestr: str, strides: Any = None) -> Array:
    address = address or _NOWHERE
    interface = {"data": (address, False), "shape": shape, "typestr": typestr, "strides": strides}
    return np.asarray(SimpleNamespace(__array_interface__=interface | {"version": 3}))


class _Memory:
    def __init__(self, gpu: Gpu, size: int) -> None:
        self.address = gpu.allocate(size)
        weakref.finalize(self, gpu.release, self.address, size).atexit = False


class CudaArray(ArrayArgument, DeviceArray, NDArrayOperatorsMixin):
    """An array in a GPU's memory, which `owner` keeps alive."""

    def __init__(self, gpu: Gpu, layout: Array, owner: object) -> None:
        super().__init__(layout)
        self.gpu, self._owner = gpu, owner
        self.shape, self.dtype = layout.shape, layout.dtype
        self.ndim, self.size, self.itemsize = layout.ndim, layout.size, layout.itemsize

    def _with_layout(self, layout: Array) -> "CudaArray":
        return CudaArray(self.gpu, layout, self._owner)

    def __len__(self) -> int:
        return len(self._layout)

    def __iter__(self) -> Iterator["CudaArray"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "CudaArray":
        """A view. Other kinds of index are refused, since NumPy would read the elements."""
        parts = index if isinstance(index, tuple) else (index,)
        assert all(isinstance(part, int | np.integer | slice | str | None) for part in parts)
        return self._with_layout(self._layout[index if isinstance(index, str) else (*parts, ...)])

    def __setitem__(self, index: Any, value: Any) -> None:
        self[index].fill(value)

    @property
    def T(self) -> "CudaArray":
        return self._with_layout(self._layout.T)

    def view(self, dtype: Any) -> "CudaArray":
        return self._with_layout(self._layout.view(dtype))

    def reshape(self, *shape: int) -> "CudaArray":
        return self._with_layout(self.contiguous()._layout.reshape(shape))

    def ravel(self) -> "CudaArray":
        return self.reshape(self.size)

    def contiguous(self) -> "CudaArray":
        return self if self._layout.flags.c_contiguous else self.copy()

    def astype(self, dtype: Any) -> "CudaArray":
        out: CudaArray = empty(self.gpu, self.shape, dtype)
        if self.dtype != np.float16:
            out.fill(self)
        elif out.dtype == np.float16:
            out.view(np.uint16).fill(self.view(np.uint16))
        else:
            out._launch(arithmetic.widen, self.view(np.uint16))
        return out

    def copy(self) -> "CudaArray":
        return self.astype(self.dtype)

    def fill(self, value: Any) -> None:
        """Fill it with a number, or with an array from the GPU or the host."""
        form = self.shape, self.dtype
        is_alike = isinstance(value, np.ndarray) and (value.shape, value.dtype) == form
        if is_alike and self._layout.flags.c_contiguous:
            if self.size:
                self.gpu.upload(self._layout.ctypes.data, np.ascontiguousarray(value))
        else:
            self._launch(arithmetic.assign, value)

    def clear(self) -> None:
        """Fill a contiguous array with zeros."""
        assert self._layout.flags.c_contiguous
        if self.size:
            self.gpu.clear(self._layout.ctypes.data, self._layout.nbytes)

    def without(self, marker: Any) -> "CudaArray":
        out = self.astype(np.float32)
        out._launch(arithmetic.mask_value, marker)
        return out

    def download(self) -> Array:
        """Queue a copy to the host. The result holds it after `Gpu.finish_downloads`."""
        out, source = np.empty(self.shape, self.dtype), self.contiguous()
        if out.size:
            self.gpu.download(out, source._layout.ctypes.data)
        return out

    def to_host(self) -> Array:
        out = self.download()
        self.gpu.finish_downloads()
        return out

    def _launch(
        self, kernel: Callable[..., None], *operands: Any, operation: int | None = None
    ) -> None:
        """Run an element-wise kernel. All arrays get three axes, so that few are compiled."""
        shape = (1,) * (3 - self.ndim) + self.shape
        arrays = [put(self.gpu, each) for each in (self, *map(_as_array, operands))]
        broadcast = [each._with_layout(_broadcast(each._layout, shape)) for each in arrays]
        operations = () if operation is None else (operation,)
        self.gpu.launch(kernel, grid_for(self.gpu, self.size), (*operations, *broadcast))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **given: Any) -> Any:
        if method != "__call__" or ufunc not in arithmetic.OPERATIONS or given.keys() - {"out"}:
            return NotImplemented
        # As in NumPy, a Python number takes the type of the array beside it.
        kinds = [getattr(each, "dtype", type(each)) for each in inputs]
        *taken, result = ufunc.resolve_dtypes((*kinds, None))
        operands = [
            each if hasattr(each, "dtype") else dtype.type(each)
            for each, dtype in zip(inputs, taken, strict=True)
        ]
        shape = np.broadcast_shapes(*(each.shape for each in operands))
        out = given["out"][0] if given else empty(self.gpu, shape, result)
        out._launch(
            arithmetic.combine, operands[0], operands[-1], operation=arithmetic.OPERATIONS[ufunc]
        )
        return out

    def __array_function__(self, function: Any, _: Any, arguments: Any, given: Any) -> Any:
        if function is not np.concatenate or len(arguments) > 1 or given:
            return NotImplemented
        parts, start = arguments[0], 0
        out = empty(self.gpu, (sum(map(len, parts)), *self.shape[1:]), self.dtype)
        for part in parts:
            out[start : start + len(part)] = part
            start += len(part)
        return out

    def tally(self) -> list[int]:
        counts = zeros(self.gpu, 3, np.int64)
        self.gpu.launch(arithmetic.tally, grid_for(self.gpu, self.size), (self.ravel(), counts))
        return list(counts.to_host().tolist())

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if isinstance(self._owner, _Memory):
            self.gpu.mark_exported(self._owner.address)
        interface = self._layout.__array_interface__
        needed = {name: interface[name] for name in ("data", "shape", "strides", "typestr")}
        return needed | {"version": 3, "stream": 1}  # 1 is the default stream.

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.to_host(),)


def _as_array(value: Any) -> Any:
    return value if isinstance(value, CudaArray) else np.asarray(value)


def _broadcast(layout: Array, shape: tuple[int, ...]) -> Array:
    broadcast = np.broadcast_to(layout, shape)
    return layout_at(layout.ctypes.data, shape, layout.dtype.str, broadcast.strides)


def empty(gpu: Gpu, shape: int | tuple[int, ...], dtype: Any) -> Any:
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    memory = _Memory(gpu, max(size, 1))
    layout = np.ndarray(shape, dtype, layout_at(memory.address, (max(size, 1),), "|u1").data)
    return CudaArray(gpu, layout, memory)


def zeros(gpu: Gpu, shape: int | tuple[int, ...], dtype: Any) -> Any:
    out = empty(gpu, shape, dtype)
    out.clear()
    return out


def put(gpu: Gpu, arrays: T) -> T:
    """An array, or a tuple with some, on this GPU. What is not there yet is copied."""

    def moved(array: Any) -> Any:
        if isinstance(array, CudaArray) and array.gpu is gpu:
            return array
        out = empty(gpu, array.shape, array.dtype)
        out.fill(array.to_host() if isinstance(array, CudaArray) else array)
        return out

    return mapped(moved, arrays)


_CACHED: dict[tuple[Gpu, int], CudaArray] = {}


def put_cached(gpu: Gpu, arrays: T) -> T:
    """Like `put`, for what never changes: the copy serves for as long as the original lives.

    Views of one array, such as the labels of each output, share one copy.
    """

    def found(array: Any) -> Any:
        if isinstance(array, CudaArray) or not array.size:
            return put(gpu, array)
        whole = array.base if isinstance(array.base, np.ndarray) else array
        if not whole.flags.c_contiguous:
            whole = array
        if (key := (gpu, id(whole))) not in _CACHED:
            _CACHED[key] = cast(CudaArray, put(gpu, whole))  # Another thread may be doing so too.
            weakref.finalize(whole, _CACHED.pop, key, None).atexit = False
        copy = _CACHED[key]
        if whole is array:
            return copy
        offset = array.ctypes.data - whole.ctypes.data
        memory = copy._layout.reshape(-1).view(np.uint8)
        return copy._with_layout(
            np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
        )

    return mapped(found, arrays)
