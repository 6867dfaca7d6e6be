"""Cheap calls to kernels whose arguments are mostly the very objects of the call before.

Numba works out every argument's type on every call. For named tuples of arrays that takes ten
times as long as the rest of the call, and longer than a small tree's kernels run.
"""

from collections.abc import Callable
from itertools import compress, count
from operator import is_not
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba import _dispatcher

P = ParamSpec("P")
R = TypeVar("R")

_fingerprint: Callable[[Any], bytes] = _dispatcher.compute_fingerprint
_ENTRIES: dict[tuple[Any, ...], Callable[..., Any]] = {}


def entry_point(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """A kernel's code for arguments typed like these, without Numba's slow check of each call."""
    signature = tuple(map(numba.typeof, examples))
    if signature not in compiled.overloads:
        compiled.compile(signature)
    return cast(Callable[..., Any], compiled.overloads[signature].entry_point)


def _entry_for(kernel: Any, arguments: tuple[Any, ...], fingerprints: list[bytes]) -> Any:
    key = (kernel, *fingerprints)
    if key not in _ENTRIES:
        named = kernel.py_func.__code__.co_argcount
        if named == len(arguments):
            _ENTRIES[key] = entry_point(kernel, *arguments)
        else:  # It takes the rest as one tuple.
            entry = entry_point(kernel, *arguments[:named], arguments[named:])
            _ENTRIES[key] = lambda *given: entry(*given[:named], given[named:])
    return _ENTRIES[key]


class Caller:
    """Looks only at the arguments that are new. It keeps the last ones alive, for one thread."""

    def __init__(self) -> None:
        self._last: dict[Any, tuple[tuple[Any, ...], list[bytes], Any]] = {}

    def __call__(self, kernel: Callable[P, R], /, *arguments: P.args, **_: P.kwargs) -> R:
        last, fingerprints, entry = self._last.get(kernel, ((), [], None))
        for place in compress(count(), map(is_not, arguments, last)):
            new = arguments[place]
            is_count = type(new) is int is type(last[place])
            if not is_count and _fingerprint(new) != fingerprints[place]:
                entry = None
        if entry is None:
            fingerprints = list(map(_fingerprint, arguments))
            entry = _entry_for(kernel, arguments, fingerprints)
        self._last[kernel] = arguments, fingerprints, entry
        return entry(*arguments)  # type: ignore[no-any-return]
