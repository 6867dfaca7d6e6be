"""The one C function through which Python calls every kernel.

It walks the arguments, nested tuples included, and writes two lists: a key that tells their types
apart, and their values. The key finds the kernel's machine code in a dict, and that code takes the
values. A call costs a fraction of a microsecond, however many arrays it has.

It uses CPython's stable ABI and NumPy's array struct, so one build serves every Python from 3.11.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.runtime import c_api
from hornbeam._engine.runtime.declarations import DECLARED
from hornbeam._engine.runtime.intrinsics import bits_of_float64, call_address, stack_words, words_at

Trampoline = Callable[..., Any]

# The words of an ndarray that follow its object header.
ARRAY_DATA, _ARRAY_AXES, ARRAY_SHAPE, ARRAY_STRIDES, _, _ARRAY_DTYPE, _ARRAY_FLAGS = range(7)
_CONTIGUOUS_AND_ALIGNED = 0x101

WORDS_PER_VALUE = 2
"""An array has the address of its fields. A number has itself as an int64, then as a float64."""

_MOST_ITEMS = 160
_VALUE_WORDS = WORDS_PER_VALUE * _MOST_ITEMS
_METH_VARARGS = 1

RECORD_WORDS = 1 + _VALUE_WORDS
"""A recorded call has the address of a kernel's entry, and then the values."""

FROM_PYTHON = FAILED = -(2**63)
"""An entry takes the values and two integers. Unless the first is `FROM_PYTHON`, they replace the
kernel's first two arguments, the GIL is left alone, and the result is an integer or `FAILED`."""

# The objects that compiled code needs the addresses of. It gets those, then the header's size.
_OBJECTS = (
    tuple,
    np.ndarray,
    np.uint64,
    None,
    RuntimeError,
    "A compiled kernel raised an exception. This is a bug in hornbeam.",
    "A kernel's arguments hold too many items. This is a bug in hornbeam.",
)
_TUPLE, _NDARRAY, _UINT64, _NONE, _ERROR, _FAILED, _TOO_MANY, _HEADER = range(len(_OBJECTS) + 1)


def _read_value(item: int, kind: int, constants: I64, value: I64) -> int:
    """Write the value of an item that is no tuple, and return its part of the key."""
    if kind == constants[_NDARRAY] or c_api.PyType_IsSubtype(kind, constants[_NDARRAY]):
        value[0] = item + constants[_HEADER]
        fields = words_at(value[0])
        layout = (fields[_ARRAY_FLAGS] & _CONTIGUOUS_AND_ALIGNED) | (fields[_ARRAY_AXES] & 127) << 1
        return int(c_api.PyObject_Hash(fields[_ARRAY_DTYPE]) ^ layout)
    if kind == constants[_UINT64]:
        value[0] = c_api.PyLong_AsUnsignedLongLongMask(item)
    elif c_api.PyIndex_Check(item):
        value[0] = c_api.PyLong_AsLongLong(item)
        value[1] = bits_of_float64(np.float64(value[0]))
    elif item != constants[_NONE]:
        number = c_api.PyFloat_AsDouble(item)
        value[0], value[1] = number != 0, bits_of_float64(number)  # NumPy's booleans come here.
    return kind


DECLARED.inlined.append(_read_value)


def call_kernel(bound: int, given: int) -> int:
    """Run `entries[key]` on `arguments`, where `given` holds both. If it is absent, return the key.

    With an array as a third item, it records the call there in place of running it.

    As in any C function of CPython's, 0 means that an exception has been set.
    """
    constants = words_at(c_api.PyBytes_AsString(bound))
    key, values = stack_words(_MOST_ITEMS), stack_words(_VALUE_WORDS)
    pending = words_at(stack_words(_MOST_ITEMS))
    pending[0] = c_api.PyTuple_GetItem(given, 1)
    pending_count, key_length, next_value = 1, 0, values
    while pending_count:
        pending_count -= 1
        item = pending[pending_count]
        kind = words_at(item + constants[_HEADER] - 8)[0]  # The header's last word.
        if kind != constants[_NDARRAY] and c_api.PyType_IsSubtype(kind, constants[_TUPLE]):
            size = c_api.PyTuple_Size(item)
            if key_length + 1 + pending_count + size > _MOST_ITEMS:
                c_api.PyErr_SetObject(constants[_ERROR], constants[_TOO_MANY])
                return 0
            for index in range(size):
                pending[pending_count + index] = c_api.PyTuple_GetItem(item, size - 1 - index)
            pending_count += size
            words_at(key)[key_length] = kind ^ size << 56
        else:
            words_at(key)[key_length] = _read_value(item, kind, constants, words_at(next_value))
            next_value += 8 * WORDS_PER_VALUE
        key_length += 1
    if c_api.PyErr_Occurred():
        return 0

    key_bytes = c_api.PyBytes_FromStringAndSize(key, 8 * key_length)
    if not key_bytes:
        return 0
    entry = c_api.PyDict_GetItem(c_api.PyTuple_GetItem(given, 0), key_bytes)
    if not entry:
        return key_bytes
    c_api.Py_DecRef(key_bytes)
    if c_api.PyTuple_Size(given) > 2:
        record = words_at(
            words_at(c_api.PyTuple_GetItem(given, 2) + constants[_HEADER])[ARRAY_DATA]
        )
        record[0] = c_api.PyLong_AsLongLong(entry)
        for word in range((next_value - values) // 8):
            record[1 + word] = words_at(values)[word]
        c_api.Py_IncRef(constants[_NONE])
        return int(constants[_NONE])
    result = call_address(c_api.PyLong_AsLongLong(entry), values, FROM_PYTHON, 0)
    if not result and not c_api.PyErr_Occurred():
        c_api.PyErr_SetObject(constants[_ERROR], constants[_FAILED])
    return result


class _MethodDefinition(ctypes.Structure):
    """CPython's `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def as_builtin(address: int) -> Trampoline:
    """A built-in function over the machine code of `call_kernel`."""
    definition = _MethodDefinition(b"call_kernel", address, _METH_VARARGS, None)
    constants = np.array([*map(id, _OBJECTS), object.__basicsize__], np.int64).tobytes()
    new_function = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
        ("PyCFunction_NewEx", ctypes.pythonapi)
    )
    # The function may be called during exit, so what it points to must never be freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((definition, _OBJECTS)))
    builtin: Trampoline = new_function(ctypes.addressof(definition), id(constants), None)
    return builtin
