"""Reading a DLPack capsule, whose layout is the standard's `DLTensor`."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64
from typing import Any

from hornbeam._engine.arrays import Array
from hornbeam._engine.cuda_runtime.arrays import layout_at

_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # NumPy's letter for each `DLDataTypeCode`.


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_size_t),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_tensor_in = ctypes.PYFUNCTYPE(POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def layout_in(capsule: Any) -> Array:
    """The layout of a capsule's tensor. The capsule is not consumed, and so keeps that alive."""
    tensor = _tensor_in(capsule, b"dltensor").contents
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError("NumPy has no equivalent of its type")
    itemsize, strides = tensor.bits // 8, None
    if tensor.strides:
        strides = tuple(step * itemsize for step in tensor.strides[: tensor.ndim])
    shape, typestr = tuple(tensor.shape[: tensor.ndim]), f"<{_KINDS[tensor.code]}{itemsize}"
    return layout_at(tensor.data + tensor.byte_offset, shape, typestr, strides)
