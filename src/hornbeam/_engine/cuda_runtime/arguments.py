"""A kernel's arguments: arrays on the GPU, int, float and bool, and tuples of them."""

import struct
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numba
import numpy as np

from hornbeam._engine.arrays import I64, Array

_INTEGER, _FLOAT = struct.Struct("<q").pack, struct.Struct("<d").pack
_TYPE_KEYS: dict[Hashable, object] = {}  # A token for each, which is quicker to hash.


class ArrayArgument:
    """A GPU array as a kernel's argument. `layout` is a NumPy array at an address on the GPU.

    NumPy works out its views, and Numba its type. Reading an element would end the process.
    """

    def __init__(self, layout: Array) -> None:
        self._layout = layout

    @cached_property
    def _packed(self) -> tuple[Hashable, bytes]:
        """Numba's array: two unused pointers, the sizes, the address, the shape and the strides."""
        layout, flags = self._layout, self._layout.flags
        words = [0, 0, layout.size, layout.itemsize, layout.ctypes.data]
        words += [*layout.shape, *layout.strides]
        kind = layout.dtype, layout.ndim, flags.c_contiguous, flags.f_contiguous
        return kind, struct.pack(f"<{len(words)}q", *words)


class PackedArguments:
    """A tuple that many launches take, and that is therefore packed only once."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values, self._packed = values, _pack(values)


def _pack(values: tuple[Any, ...]) -> tuple[Hashable, bytes]:
    kinds: list[Hashable] = [values.__class__]
    words = []
    for value in values:
        if isinstance(value, (ArrayArgument, PackedArguments)):
            kind, word = value._packed
        elif isinstance(value, tuple):
            kind, word = _pack(value)
        else:
            kind, word = value.__class__, (_FLOAT if isinstance(value, float) else _INTEGER)(value)
        kinds.append(kind)
        words.append(word)
    return _TYPE_KEYS.setdefault(tuple(kinds), object()), b"".join(words)


def flatten(arguments: tuple[Any, ...]) -> tuple[Hashable, I64]:
    """A key for the arguments' types, and a word for each parameter of the PTX."""
    kind, words = _pack(arguments)
    return kind, np.frombuffer(words, np.int64)


def for_python(value: Any) -> Any:
    """The arguments as NumPy arrays and scalars, which mix types as compiled code does."""
    if isinstance(value, PackedArguments):
        return for_python(value.values)
    if isinstance(value, tuple):
        items = map(for_python, value)
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return value._layout if isinstance(value, ArrayArgument) else np.asarray(value)[()]


def signature_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, for_python(arguments)))
