"""The decorators that mark Python functions for compiling. They import no compiler.

Compiled code never allocates: its caller owns the outputs and the scratch space. That lets it
run without reference counts, and so without Numba's run-time library.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from hornbeam._engine.runtime.declarations import DECLARED, Function
from hornbeam._engine.runtime.dispatch import Kernel

F = TypeVar("F", bound=Function)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL.

    It takes arrays, numbers, None and tuples of those, by position. It returns None, a number or
    a tuple of numbers.
    """
    return cast(F, Kernel(function))


def inline(function: F) -> F:
    """Let compiled code call a function, which stays plain Python for other callers."""
    DECLARED.inlined.append(function)
    return function


def subroutine(function: F) -> F:
    """Like `inline`, for a long loop. LLVM may keep it apart, unless its caller is `inline`."""
    DECLARED.subroutines.append(function)
    return function


def interleaved(function: F) -> F:
    """Have a function's loops work on several vectors at once. It goes below the other decorators.

    That is for a long chain of arithmetic, such as `exp`, where each step waits for the last.
    """
    DECLARED.interleaved.append(function)
    return function


def generic(declaration: F) -> F:
    """Declare a compiled function whose body depends on the class of its first argument.

    That argument is a `NamedTuple`. The choice is made during compilation, so it costs nothing.
    """

    @functools.wraps(declaration)
    def in_python(*arguments: Any) -> Any:
        return bodies[type(arguments[0])](*arguments)

    bodies = DECLARED.generics[in_python] = {}
    return cast(F, in_python)


def case(declaration: Function, *classes: type) -> Callable[[F], F]:
    """Give a `generic` function its body for some classes."""

    def register(body: F) -> F:
        DECLARED.generics[declaration].update(dict.fromkeys(classes, body))
        return body

    return register
