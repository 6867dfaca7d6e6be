"""Other libraries' GPU arrays, exchanged without a copy by DLPack or the CUDA array interface."""

import sys
from typing import Any

from hornbeam._engine.cuda_runtime.arrays import CudaArray, layout_at, put
from hornbeam._engine.cuda_runtime.dlpack import layout_in
from hornbeam._engine.cuda_runtime.gpu import gpu_holding


def adopt(data: Any) -> CudaArray:
    """View another library's array, once it is written. Raises `TypeError` unless it is numeric."""
    if hasattr(data, "__cuda_array_interface__"):
        given, owner = data.__cuda_array_interface__, data
        if given.get("mask") is not None:
            raise TypeError("it has a mask; write NaN in the masked cells")
        address, shape, strides = given["data"][0], tuple(given["shape"]), given.get("strides")
        layout = layout_at(address, shape, given["typestr"], tuple(strides) if strides else None)
    else:
        owner = data.__dlpack__(stream=None)  # The default stream. TensorFlow takes no other.
        layout = layout_in(owner)
    if layout.dtype.kind not in "biuf" or not (layout.dtype.isnative and layout.flags.aligned):
        raise TypeError(f"its type is {getattr(data, 'dtype', layout.dtype)}")
    gpu = gpu_holding(layout.ctypes.data if layout.size else 0)
    gpu.wait()
    return CudaArray(gpu, layout, owner)


def _is_from(library: str, data: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(data).__mro__)


def like(data: Any, array: Any) -> Any:
    """Convert `array` to the library that made `data`, where that is CuPy or PyTorch."""
    if not isinstance(array, CudaArray):
        array = put(adopt(data).gpu, array)
    array.gpu.wait()
    # Unless told the device, either library may copy the array to its default one.
    if _is_from("cupy", data):
        with data.device:
            return sys.modules["cupy"].asarray(array)
    if _is_from("torch", data):
        return sys.modules["torch"].as_tensor(array, device=data.device)
    return array
