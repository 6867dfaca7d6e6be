"""A kernel's arguments: arrays on the card, int, float and bool, and tuples of them."""

import struct
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numba
import numpy as np

from hornbeam._engine.arrays import I64, Array

_INTEGER, _FLOAT = struct.Struct("<q").pack, struct.Struct("<d").pack


class Placed:
    """`layout` is a NumPy array at an address on the card.

    NumPy works out its views, and Numba its type. Reading an element would end the process.
    """

    def __init__(self, layout: Array) -> None:
        self._layout = layout

    @cached_property
    def _passed(self) -> tuple[Hashable, bytes]:
        """Numba's array: two unused pointers, the sizes, the address, the shape and the strides."""
        layout, flags = self._layout, self._layout.flags
        words = [0, 0, layout.size, layout.itemsize, layout.ctypes.data]
        words += [*layout.shape, *layout.strides]
        kind = layout.dtype, layout.ndim, flags.c_contiguous, flags.f_contiguous
        return kind, struct.pack(f"<{len(words)}q", *words)


def _gather(values: tuple[Any, ...], kinds: list[Hashable], words: list[bytes]) -> None:
    kinds.append((type(values), len(values)))
    for value in values:
        if isinstance(value, Placed):
            kinds.append(value._passed[0])
            words.append(value._passed[1])
        elif isinstance(value, tuple):
            _gather(value, kinds, words)
        else:
            kinds.append(value.__class__)
            words.append(_FLOAT(value) if isinstance(value, float) else _INTEGER(value))


def flatten(arguments: tuple[Any, ...]) -> tuple[Hashable, I64]:
    """A key that tells their types apart, and a word for each parameter of the PTX."""
    kinds: list[Hashable] = []
    words: list[bytes] = []
    _gather(arguments, kinds, words)
    return tuple(kinds), np.frombuffer(b"".join(words), np.int64)


def for_python(value: Any) -> Any:
    """With NumPy's arrays and scalars, which mix types as compiled code does."""
    if isinstance(value, tuple):
        items = map(for_python, value)
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return value._layout if isinstance(value, Placed) else np.asarray(value)[()]


def signature_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, for_python(arguments)))
