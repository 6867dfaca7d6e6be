"""A kernel's arguments: arrays on the GPU, int, float and bool, and tuples of them."""

import struct
from collections.abc import Hashable
from functools import cached_property
from typing import Any

from hornbeam._engine.arrays import Array
from hornbeam._engine.runtime.signatures import Signature, type_of

_INTEGER, _FLOAT = struct.Struct("<q").pack, struct.Struct("<d").pack
_TYPE_KEYS: dict[Hashable, object] = {}  # A token for each, which is quicker to hash.


class ArrayArgument:
    """A GPU array as a kernel's argument. `layout` is a NumPy array at an address on the GPU.

    NumPy works out its views. Reading an element would end the process.
    """

    def __init__(self, layout: Array) -> None:
        self._layout = layout

    @cached_property
    def _packed(self) -> tuple[Hashable, bytes]:
        layout = self._layout
        words = layout.ctypes.data, *layout.shape, *layout.strides
        kind = layout.dtype, layout.ndim, layout.flags.c_contiguous
        return kind, struct.pack(f"<{len(words)}q", *words)


class PackedArguments:
    """A tuple that many launches take, and that is therefore packed only once."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values, self._packed = values, flatten(values)


def flatten(values: tuple[Any, ...]) -> tuple[Hashable, bytes]:
    """A key for the arguments' types, and their 64-bit words."""
    kinds: list[Hashable] = [values.__class__]
    words = []
    for value in values:
        if isinstance(value, (ArrayArgument, PackedArguments)):
            kind, word = value._packed
        elif isinstance(value, tuple):
            kind, word = flatten(value)
        else:
            kind, word = value.__class__, (_FLOAT if isinstance(value, float) else _INTEGER)(value)
        kinds.append(kind)
        words.append(word)
    return _TYPE_KEYS.setdefault(tuple(kinds), object()), b"".join(words)


def _as_layouts(value: Any) -> Any:
    if isinstance(value, PackedArguments):
        return _as_layouts(value.values)
    if isinstance(value, tuple):
        items = map(_as_layouts, value)
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return value._layout if isinstance(value, ArrayArgument) else value


def signature_of(arguments: tuple[Any, ...]) -> Signature:
    return tuple(map(type_of, _as_layouts(arguments)))
