"""The registry of functions that compiled code may call, which the compiler reads when it runs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar, cast

Function: TypeAlias = Callable[..., Any]
F = TypeVar("F", bound=Function)


@dataclass
class Declarations:
    """Functions by how they are compiled."""

    inlined: list[Function] = field(default_factory=list)
    subroutines: list[Function] = field(default_factory=list)
    interleaved: list[Function] = field(default_factory=list)
    generics: dict[Function, dict[type, Function]] = field(default_factory=dict)
    """Each generic function's bodies, by the class of the first argument."""
    task_bodies: dict[Function, Function] = field(default_factory=dict)
    """Each body of a parallel loop, by the intrinsic that gives its address."""
    externals: list[Function] = field(default_factory=list)


DECLARED = Declarations()


def intrinsic(declaration: F) -> F:
    """Declare a function that only compiled code can call. The compiler holds its LLVM code."""

    @functools.wraps(declaration)
    def in_python(*_: Any) -> Any:
        raise TypeError(f"{declaration.__name__} can be called only from compiled code.")

    return cast(F, in_python)


def external(declaration: F) -> F:
    """Declare a C function of the process, by its name and its annotations.

    `int` stands for any 64-bit integer or pointer, and `bool` or `np.intc` for C's own `int`.
    """
    function = intrinsic(declaration)
    DECLARED.externals.append(function)
    return function
