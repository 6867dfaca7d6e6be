"""The LLVM code of the operations that `runtime/intrinsics.py` declares."""

from typing import Any

from llvmlite import ir
from numba import boolean, float32, float64, int32, int64, types, uint32, uint64, void
from numba.core import cgutils

from hornbeam._engine.runtime import intrinsics
from hornbeam._engine.runtime.compiler.lowering import (
    ADDRESS_CALL,
    INT32,
    INT64,
    POINTER,
    Emit,
    call_named,
    element_address,
    lowers,
    returning,
)
from hornbeam._engine.runtime.machine_code import PAUSE


@lowers(intrinsics.signed, returning(int64))
@lowers(intrinsics.unsigned, returning(uint64))
def _convert(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.cast(builder, arguments[0], signature.args[0], signature.return_type)


@lowers(intrinsics.bits_of_float64, lambda _: int64(float64))
@lowers(intrinsics.float64_from_bits, lambda _: float64(int64))
@lowers(intrinsics.bits_of_float32, lambda _: int32(float32))
@lowers(intrinsics.float32_from_bits, lambda _: float32(int32))
def _reinterpret(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@lowers(intrinsics.either, lambda *_: int64(boolean, int64, int64))
def _either(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    choice = builder.select(*arguments)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@lowers(intrinsics.count_bits, lambda _: int64(int64))
def _count_bits(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ctpop(arguments[0])


@lowers(intrinsics.element_at, lambda array, _: array.dtype(array, int64))
def _element_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(element_address(context, builder, signature, arguments))


def _prefetch(locality: int) -> Emit:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(element_address(context, builder, signature, arguments), POINTER)
        read, keep, data = INT32(0), INT32(locality), INT32(1)
        call_named(builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, keep, data])

    return emit


lowers(intrinsics.prefetch, returning(void))(_prefetch(3))
lowers(intrinsics.prefetch_far, returning(void))(_prefetch(2))


@lowers(intrinsics.add_to_cell, lambda table, _, lanes: void(table, int64, lanes))
def _add_to_cell(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    values = cgutils.unpack_tuple(builder, arguments[2])
    addend = values[0]
    if len(values) > 1:
        addend = ir.Constant(ir.VectorType(INT64, len(values)), None)
        for lane, value in enumerate(values):
            addend = builder.insert_element(addend, value, INT32(lane))
    cells = builder.bitcast(data, addend.type.as_pointer())
    address = builder.gep(cells, [arguments[1]], inbounds=True)
    builder.store(builder.add(builder.load(address, align=8), addend), address, align=8)


@lowers(intrinsics.atomic_load, returning(int64))
def _atomic_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = element_address(context, builder, signature, arguments)
    return builder.load_atomic(address, "seq_cst", 8)


def _read_modify_write(operation: str) -> Emit:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_address(context, builder, signature, arguments)
        return builder.atomic_rmw(operation, address, arguments[2], "seq_cst")

    return emit


def _atomic_signature(array: Any, index: Any, value: Any) -> Any:
    return int64(array, index, int64)


lowers(intrinsics.atomic_add, _atomic_signature)(_read_modify_write("add"))
lowers(intrinsics.atomic_max, _atomic_signature)(_read_modify_write("max"))
lowers(intrinsics.atomic_swap, _atomic_signature)(_read_modify_write("xchg"))


@lowers(intrinsics.compare_and_swap, lambda array, index, *_: boolean(array, index, int64, int64))
def _compare_and_swap(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = element_address(context, builder, signature, arguments)
    outcome = builder.cmpxchg(address, arguments[2], arguments[3], "seq_cst", "seq_cst")
    return builder.extract_value(outcome, 1)


@lowers(intrinsics.pause, returning(void))
def _pause(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    call_named(builder, PAUSE, ir.VoidType(), [])


@lowers(intrinsics.cpuid, lambda _: types.UniTuple(uint32, 4)(uint32))
def _cpuid(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    shape = ir.FunctionType(ir.LiteralStructType([INT32] * 4), [INT32, INT32])
    constraints = "={eax},={ebx},={ecx},={edx},{eax},{ecx}"
    registers = builder.asm(shape, "cpuid", constraints, [arguments[0], INT32(0)], True)
    values = cgutils.unpack_tuple(builder, registers)
    return context.make_tuple(builder, signature.return_type, values)


@lowers(intrinsics.xgetbv, returning(uint32))
def _xgetbv(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    shape = ir.FunctionType(INT32, [INT32])
    return builder.asm(shape, "xgetbv", "={eax},{ecx},~{edx}", [INT32(0)], True)


@lowers(intrinsics.call_address, lambda *_: int64(int64, int64, int64, int64))
def _call_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.call(builder.inttoptr(arguments[0], ADDRESS_CALL.as_pointer()), arguments[1:])


@lowers(intrinsics.stack_copy, returning(int64))
def _stack_copy(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ptrtoint(cgutils.alloca_once_value(builder, arguments[0]), INT64)


@lowers(intrinsics.call_step, lambda record, *_: int64(record, int64, int64))
def _call_step(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    record = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    entry = builder.inttoptr(builder.load(record), ADDRESS_CALL.as_pointer())
    values = builder.ptrtoint(builder.gep(record, [INT64(1)]), INT64)
    return builder.call(entry, [values, *arguments[1:]])


def _constant_count(count: Any) -> Any:
    return int64(count) if isinstance(count, types.IntegerLiteral) else None


@lowers(intrinsics.stack_words, _constant_count)
def _stack_words(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    room = cgutils.alloca_once(builder, INT64, size=signature.args[0].literal_value)
    return builder.ptrtoint(room, INT64)


@lowers(intrinsics.words_at, lambda _: types.CPointer(int64)(int64))
def _words_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.inttoptr(arguments[0], INT64.as_pointer())
