"""The types of a kernel's arguments, and the list of those that are compiled ahead.

A type is plain data, so that it needs no compiler and can be stored as JSON: `"int64"`, `"None"`,
`"float32[:, ::1]"` for an array in C order, `"float32[:, :]"` for one with any strides, and for a
tuple, its class's name followed by its items' types.
"""

import functools
import hashlib
import json
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hornbeam._engine.runtime.declarations import Function

Type: TypeAlias = "str | tuple[Type, ...]"
Signature: TypeAlias = tuple[Type, ...]

ENGINE = "hornbeam._engine."
DECLARED_FILE = Path(__file__).with_name("signatures.json")

_CLASSES: dict[str, type] = {"tuple": tuple}
_RECORDS: dict[str, np.dtype[np.void]] = {}


class Variant(NamedTuple):
    """One function for one signature: the unit that is compiled, cached and linked."""

    function: Function
    signature: Signature | None
    """None for a function of two addresses that CPython calls itself."""

    @property
    def name(self) -> str:
        return name_of(self.function)

    def symbol(self, level: str) -> str:
        """The name of its machine code for one processor level."""
        digest = hashlib.sha256(repr((self.name, self.signature, level)).encode()).hexdigest()
        return f"hornbeam_{self.function.__name__.strip('_')}_{digest[:16]}"


def name_of(item: Any) -> str:
    """A function's or a class's full name, which is relative to the engine if it is in it."""
    return f"{item.__module__}.{item.__qualname__}".removeprefix(ENGINE)


def record(name: str, fields: Sequence[tuple[Any, ...]], align: bool = False) -> np.dtype[np.void]:
    """A structured dtype that kernels take arrays of, with its name in signatures."""
    dtype = _RECORDS[name] = np.dtype(list(fields), align=align)
    return dtype


def dtype_named(name: str) -> np.dtype[Any]:
    return _RECORDS[name] if name in _RECORDS else np.dtype(name)


def class_named(name: str) -> type:
    return _CLASSES[name] if name in _CLASSES else pkgutil.resolve_name(ENGINE + name)


def _array_type(array: np.ndarray[Any, Any]) -> str:
    if not (array.flags.aligned and array.dtype.isnative and array.ndim):
        raise TypeError("A kernel's array must be aligned, in native byte order, and have an axis.")
    name = array.dtype.name
    if array.dtype.fields:
        name = next(name for name, dtype in _RECORDS.items() if dtype == array.dtype)
    last = "::1" if array.flags.c_contiguous else ":"
    return f"{name}[{':, ' * (array.ndim - 1)}{last}]"


def type_of(value: Any) -> Type:
    """A value's type. Integers widen to 64 bits, and a read-only array counts as any other."""
    match value:
        case np.ndarray():
            return _array_type(value)
        case tuple():
            name = "tuple" if type(value) is tuple else name_of(type(value))
            _CLASSES[name] = type(value)
            return (name, *map(type_of, value))
        case None:
            return "None"
        case bool() | np.bool_():
            return "bool"
        case np.generic() if value.dtype in (np.uint64, np.float32):
            return value.dtype.name
        case int() | np.integer():
            return "int64"
        case float():
            return "float64"
    raise TypeError(f"A kernel cannot take a {type(value).__name__}.")


def is_built_in(signature: Signature) -> bool:
    """Whether the class of every named tuple in a signature is the engine's own."""
    for kind in signature:
        if isinstance(kind, tuple):
            module = class_named(str(kind[0])).__module__
            if not (module == "builtins" or module.startswith(ENGINE)) or not is_built_in(kind[1:]):
                return False
    return True


def accepts(declared: Type, given: Type) -> bool:
    """Whether code for one type also serves another: any strides, or a wider kind of number."""
    if isinstance(declared, tuple) and isinstance(given, tuple):
        return len(declared) == len(given) and all(map(accepts, declared, given))
    if isinstance(given, tuple):
        return False
    wider = {"bool": "int64", "int64": "float64"}.get(given, given.replace("::1]", ":]"))
    return declared in (given, wider)


def as_tuples(item: Any) -> Any:
    return tuple(map(as_tuples, item)) if isinstance(item, list) else item


@functools.cache
def declared_lists() -> dict[str, list[Any]]:
    """`signatures.json`, as it is stored: lists of signatures, by the kernel's name."""
    lists: dict[str, list[Any]] = json.loads(DECLARED_FILE.read_bytes())
    return lists


def declared_signatures(name: str) -> list[Signature]:
    """The signatures for which a kernel is compiled ahead."""
    return [as_tuples(each) for each in declared_lists().get(name, [])]


def signature_for(name: str, arguments: tuple[Any, ...]) -> Signature:
    """The declared signature that serves these arguments, or else their own."""
    own, declared = tuple(map(type_of, arguments)), declared_signatures(name)
    if own in declared:
        return own
    return next((each for each in declared if accepts(each, own)), own)
