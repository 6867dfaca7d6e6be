"""Machine operations that Numba does not offer, written as portable LLVM.

Arrays here are contiguous, and an index counts elements from the start of the array.
"""

import platform
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_POINTER = ir.IntType(8).as_pointer()
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")

# An intrinsic takes argument types, and returns a signature and a function that emits code.
define: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `array[index]`, from an intrinsic's first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.gep(array.data, [index])


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def _with_twin(compiled: Any, twin: Callable[[Any], Any]) -> Callable[..., Any]:
    """Let plain Python call an intrinsic, as it must in the GPU simulator."""
    compiled.__class__ = type("Twinned", (type(compiled),), {"__call__": staticmethod(twin)})
    return cast(Callable[..., Any], compiled)


def _conversion(target: Any) -> Callable[..., Any]:
    def convert(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return context.cast(builder, arguments[0], value, target)

        return target(value), emit

    return _with_twin(define(convert), lambda value: np.dtype(target.name).type(int(value)))


# Numba adds a wrap-around check to every signed index, and turns arithmetic that mixes signed and
# unsigned 64-bit integers into floats. So compute in `signed`, and index with `unsigned`.
signed, unsigned = _conversion(types.int64), _conversion(types.uint64)


def _reinterpret(source: Any, target: Any) -> Callable[..., Any]:
    def reinterpret(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), emit

    return _with_twin(
        define(reinterpret), lambda value: np.array(value).astype(source.name).view(target.name)[()]
    )


# Floats that are not negative sort like their bits, and an integer maximum vectorises.
bits_of_float64 = _reinterpret(types.float64, types.int64)
float64_from_bits = _reinterpret(types.int64, types.float64)
bits_of_float32 = _reinterpret(types.float32, types.int32)
float32_from_bits = _reinterpret(types.int32, types.float32)


@define
def either(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, for a coin toss, which LLVM might make a branch of."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), emit


def _prefetcher(locality: int) -> Callable[..., Any]:
    def prefetcher(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            address = builder.bitcast(address_of(context, builder, signature, arguments), _POINTER)
            read, keep, data = _INT32(0), _INT32(locality), _INT32(1)
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, keep, data])

        return types.void(array, index), emit

    return define(prefetcher)


# Start loading `array[index]` into the first cache, or only the second. Any index is safe.
prefetch, prefetch_far = _prefetcher(3), _prefetcher(2)


@define
def add_to_cell(_: Any, table: Any, cell: Any, lanes: Any) -> Any:
    """Add a tuple of int64 to one cell of a table whose cells are that wide, as one vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(table)(context, builder, arguments[0]).data
        values = cgutils.unpack_tuple(builder, arguments[2])
        addend = values[0]
        if len(values) > 1:
            addend = ir.Constant(ir.VectorType(_INT64, len(values)), None)
            for lane, value in enumerate(values):
                addend = builder.insert_element(addend, value, _INT32(lane))
        cells = builder.bitcast(data, addend.type.as_pointer())
        address = builder.gep(cells, [arguments[1]], inbounds=True)
        builder.store(builder.add(builder.load(address, align=8), addend), address, align=8)

    return types.void(table, types.int64, lanes), emit


@define
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(address_of(context, builder, signature, arguments), "seq_cst", 8)

    return types.int64(array, index), emit


def _read_modify_write(operation: str) -> Callable[..., Any]:
    def atomic(_: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = address_of(context, builder, signature, arguments)
            return builder.atomic_rmw(operation, address, arguments[2], "seq_cst")

        return types.int64(array, index, types.int64), emit

    return define(atomic)


# Each returns the value that was there before.
atomic_add = _read_modify_write("add")
atomic_max = _read_modify_write("max")
atomic_swap = _read_modify_write("xchg")


@define
def compare_and_swap(_: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Store `value` if the element equals `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_of(context, builder, signature, arguments)
        outcome = builder.cmpxchg(address, arguments[2], arguments[3], "seq_cst", "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, index, types.int64, types.int64), emit


@define
def pause(_: Any) -> Any:
    """Tell the processor that this is a waiting loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if _IS_X86:
            _call(builder, "llvm.x86.sse2.pause", ir.VoidType(), [])

    return types.void(), emit


# CPython's own locks work without the GIL, on every platform that it runs on.
acquire_lock = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
release_lock = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))
new_lock = types.ExternalFunction("PyThread_allocate_lock", types.intp())
free_lock = types.ExternalFunction("PyThread_free_lock", types.void(types.intp))
