"""Kernels with their arguments bound, which Python and compiled code can both call.

A kernel that calls such steps is compiled once, whatever the types of their arguments.
"""

from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeAlias, cast

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.runtime.dispatch import Kernel
from hornbeam._engine.runtime.intrinsics import call_step
from hornbeam._engine.runtime.jit import inline
from hornbeam._engine.runtime.trampoline import FAILED, RECORD_WORDS

P = ParamSpec("P")

Step: TypeAlias = Callable[[int, int], Any]
"""A function of two integers, which returns None or an integer."""


class BoundKernel:
    """A kernel as a `Step`: all of its arguments are fixed, but for the first two."""

    def __init__(
        self, kernel: Callable[Concatenate[int, int, P], Any], *arguments: P.args, **_: P.kwargs
    ) -> None:
        self._kernel, self._arguments = cast(Kernel, kernel), arguments

    def __call__(self, first: int, second: int) -> Any:
        return self._kernel(first, second, *self._arguments)

    def write(self, record: I64) -> None:
        """Write the form that compiled code calls. That is valid only while this object lives."""
        self._kernel.write_call(record, (0, 0, *self._arguments))


def empty_records(*shape: int) -> I64:
    """Room for bound kernels to be written to."""
    return np.empty((*shape, RECORD_WORDS), np.int64)


@inline
def call(step: Step | I64, first: int, second: int) -> int:
    """Run a step. Compiled code passes the record that a `BoundKernel` wrote."""
    result = call_step(step, first, second)
    if result == FAILED:
        raise RuntimeError
    return result


@inline
def call_each(steps: Sequence[Step] | I64, first: int, second: int) -> int:
    """Run steps in order, and return the last one's result."""
    result = 0
    for index in range(len(steps)):
        result = call(steps[index], first, second)
    return result
