"""All of the policy for compiling Python.

Compiled code never allocates: its caller owns the outputs and the scratch space. That lets it
run without reference counts, which would be atomic operations on every array that a loop slices.
`fastmath` stays off, because a model's bits must not depend on how a compiler reorders sums.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from hornbeam._engine.runtime.cache import KernelCache
from hornbeam._engine.runtime.compiler import KernelCompiler
from hornbeam._engine.runtime.interrupts import compile_uninterrupted

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
}
_CALLED = _OPTIONS | {"no_cpython_wrapper": True}
_INLINED = _CALLED | {"forceinline": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(f"{function.__module__}.{function.__qualname__}")
    dispatcher.compile = functools.partial(compile_uninterrupted, dispatcher.compile)
    return cast(F, dispatcher)


def inline(function: F) -> F:
    """Let compiled code call a function, which stays plain Python for other callers."""
    return cast(F, register_jitable(**_INLINED)(function))


def subroutine(function: F) -> F:
    """Like `inline`, for a long loop. LLVM may keep it apart, unless its caller is `inline`."""
    return cast(F, register_jitable(**_CALLED)(function))


def callee(function: Callable[..., Any]) -> Any:
    """Numba's dispatcher for a function that only an intrinsic calls."""
    return numba.njit(**_CALLED)(function)


_CASES: dict[Callable[..., Any], dict[type, Callable[..., Any]]] = {}


def generic(declaration: F) -> F:
    """Declare a compiled function whose body depends on the class of its first argument.

    That argument is a `NamedTuple`. The choice is made during compilation, so it costs nothing.
    """

    @functools.wraps(declaration)
    def in_python(*arguments: Any) -> Any:
        return bodies[type(arguments[0])](*arguments)

    bodies = _CASES[in_python] = {}

    def choose(*types: Any) -> Callable[..., Any]:
        return bodies[types[0].instance_class]

    overload(in_python, jit_options=_INLINED, strict=False)(choose)
    return cast(F, in_python)


def case(declaration: Callable[..., Any], *classes: type) -> Callable[[F], F]:
    """Give a `generic` function its body for some classes."""

    def register(body: F) -> F:
        _CASES[declaration].update(dict.fromkeys(classes, body))
        return body

    return register
