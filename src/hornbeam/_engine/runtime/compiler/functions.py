"""Handing the declared functions to Numba, with all of the options for compiling them.

`fastmath` stays off, because a model's bits must not depend on how a compiler reorders sums.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import overload, register_jitable

from hornbeam._engine.runtime.compiler import intrinsics, vectors  # noqa: F401  They register.
from hornbeam._engine.runtime.compiler.lowering import (
    ADDRESS_CALL,
    INT64,
    call_named,
    lowers,
    returning,
)
from hornbeam._engine.runtime.declarations import DECLARED, Function
from hornbeam._engine.runtime.machine_code import PAUSE

_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}
if numba.version_info.short == (0, 68):
    from hornbeam._engine.runtime.compiler.pipeline import KernelCompiler

    _OPTIONS["pipeline_class"] = KernelCompiler
else:
    # The results are the same, but slower to come: Numba also links machine code of its own. That
    # never runs, so any address serves for the function that is defined later.
    llvm.add_symbol(PAUSE, 1)
_INLINED = _OPTIONS | {"forceinline": True}

_C_TYPES = {
    int: types.int64,
    float: types.float64,
    bool: types.intc,
    np.intc: types.intc,
    None: types.void,
}


@functools.cache
def compile_function(function: Function, argument_types: tuple[Any, ...]) -> Any:
    """Numba's result for a function, whose `library` holds its LLVM code and its callees'."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher.compile(argument_types)
    [compiled] = dispatcher.overloads.values()
    return compiled


def _register_generic(function: Function) -> None:
    def choose(*given: Any) -> Function:
        return DECLARED.generics[function][given[0].instance_class]

    overload(function, jit_options=_INLINED, strict=False)(choose)


def _register_external(function: Function) -> None:
    *arguments, result = (_C_TYPES[each] for each in function.__annotations__.values())

    @lowers(function, lambda *_: result(*arguments))
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if result is not types.void:
            return call_named(builder, function.__name__, context.get_value_type(result), values)
        call_named(builder, function.__name__, ir.VoidType(), values)
        return None


def _register_task_body(entry_to_body: Function) -> None:
    @lowers(entry_to_body, returning(types.int64))
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        argument_types = (types.int64, types.int64, *signature.args[0])
        body = compile_function(DECLARED.task_bodies[entry_to_body], argument_types)
        context.add_linking_libs([body.library])
        entry = ir.Function(builder.module, ADDRESS_CALL, f"{builder.function.name}.entry")
        entry.linkage = "internal"
        inner = ir.IRBuilder(entry.append_basic_block())
        address, task, worker = entry.args
        stored = inner.load(inner.inttoptr(address, values[0].type.as_pointer()))
        status, _ = context.call_internal_no_propagate(
            inner, body.fndesc, body.signature, [task, worker, *cgutils.unpack_tuple(inner, stored)]
        )
        inner.ret(inner.zext(status.is_error, INT64))
        return builder.ptrtoint(entry, INT64)


_REGISTERED: set[Function] = set()


def register_functions() -> None:
    """Let Numba compile calls to every function that has been declared so far."""
    ways: list[tuple[Any, Callable[[Function], object]]] = [
        (DECLARED.inlined, register_jitable(**_INLINED)),
        (DECLARED.subroutines, register_jitable(**_OPTIONS)),
        (DECLARED.generics, _register_generic),
        (DECLARED.externals, _register_external),
        (DECLARED.task_bodies, _register_task_body),
    ]
    for functions, register in ways:
        for function in list(functions):
            if function not in _REGISTERED:
                register(function)
                _REGISTERED.add(function)
