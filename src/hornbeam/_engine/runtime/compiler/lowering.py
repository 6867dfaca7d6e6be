"""What the definitions of intrinsics share."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.extending import lower_builtin, type_callable

from hornbeam._engine.runtime.declarations import Function

INT32, INT64 = ir.IntType(32), ir.IntType(64)
POINTER = ir.IntType(8).as_pointer()
ADDRESS_CALL = ir.FunctionType(INT64, [INT64, INT64, INT64])
"""The type of the C functions that `call_address` calls."""

Emit = Callable[[Any, Any, Any, Any], Any]


def lowers(function: Function, signature_for: Function) -> Callable[[Emit], Emit]:
    """Make `emit(context, builder, signature, arguments)` the LLVM code of a function.

    `signature_for` takes the arguments' Numba types. It returns None to refuse them.
    """

    def typer(*given: Any) -> Any:
        return signature_for(*given)

    def register(emit: Emit) -> Emit:
        vars(typer)["pysig"] = inspect.signature(function)
        type_callable(function)(lambda _: typer)
        lower_builtin(function, types.VarArg(types.Any))(emit)
        return emit

    return register


def returning(result: Any) -> Function:
    """For `lowers`: the signature that takes any arguments as they are."""
    return lambda *given: typing.signature(result, *given)


def element_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `array[index]`, from an intrinsic's first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.gep(array.data, [index])


def call_named(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    """Call a C function, or one of LLVM's intrinsics."""
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)
