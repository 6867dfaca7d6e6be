"""A variant as a module of LLVM code for any processor, with one C function that enters it."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hornbeam._engine.runtime import trampoline
from hornbeam._engine.runtime.compiler.functions import compile_function, register_functions
from hornbeam._engine.runtime.compiler.lowering import ADDRESS_CALL, INT64, POINTER, call_named
from hornbeam._engine.runtime.signatures import Type, Variant, class_named, dtype_named

ENTRY = "hornbeam.entry"


def _numba_type(kind: Type) -> Any:
    if isinstance(kind, tuple):
        items = [_numba_type(item) for item in kind[1:]]
        return types.BaseTuple.from_types(items, class_named(str(kind[0])))
    if kind == "None":
        return types.none
    name, _, axes = kind.partition("[")
    element = numba.from_dtype(dtype_named(name))
    if not axes:
        return element
    return types.Array(element, axes.count(",") + 1, "C" if axes.endswith("::1]") else "A")


def argument_types(variant: Variant) -> tuple[Any, ...]:
    """Numba's types of the parameters, where `*arguments` is one tuple."""
    if variant.signature is None:
        return types.int64, types.int64
    given = [_numba_type(kind) for kind in variant.signature]
    code = variant.function.__code__
    if code.co_flags & inspect.CO_VARARGS:
        named = code.co_argcount
        return *given[:named], types.BaseTuple.from_types(given[named:])
    return tuple(given)


def _word(builder: Any, address: Any, index: int, kind: Any = INT64) -> Any:
    words = builder.inttoptr(address, kind.as_pointer())
    return builder.load(builder.gep(words, [INT64(index)]))


def _read_array(context: Any, builder: Any, kind: Any, fields: Any) -> Any:
    array = context.make_array(kind)(context, builder)
    shape = _word(builder, fields, trampoline.ARRAY_SHAPE)
    strides = _word(builder, fields, trampoline.ARRAY_STRIDES)
    context.populate_array(
        array,
        data=_word(builder, fields, trampoline.ARRAY_DATA, array.data.type),
        shape=[_word(builder, shape, axis) for axis in range(kind.ndim)],
        strides=[_word(builder, strides, axis) for axis in range(kind.ndim)],
        itemsize=context.get_abi_sizeof(context.get_data_type(kind.dtype)),
        meminfo=None,
    )
    return array._getvalue()


def _read(context: Any, builder: Any, kind: Any, values: Any, places: Iterator[int]) -> Any:
    """One argument, from the values that the trampoline wrote."""
    if isinstance(kind, types.BaseTuple):
        items = [_read(context, builder, item, values, places) for item in kind]
        return context.make_tuple(builder, kind, items)
    place = next(places)
    if kind is types.none:
        return context.get_dummy_value()
    if isinstance(kind, types.Array):
        return _read_array(context, builder, kind, _word(builder, values, place))
    if isinstance(kind, types.Float):
        number = _word(builder, values, place + 1, ir.DoubleType())
        return context.cast(builder, number, types.float64, kind)
    integer = _word(builder, values, place)
    return builder.icmp_signed("!=", integer, INT64(0)) if kind is types.boolean else integer


def _as_object(context: Any, builder: Any, kind: Any, result: Any) -> Any:
    """None, a number or a tuple of numbers as a new Python object."""
    if kind == types.none:
        items = []
    elif isinstance(kind, types.BaseTuple):
        items = list(zip(cgutils.unpack_tuple(builder, result), kind, strict=True))
    else:
        items = [(result, kind)]
    codes, numbers = "", []
    for value, item in items:
        is_float = isinstance(item, types.Float)
        codes += "d" if is_float else "K" if item == types.uint64 else "L"
        widest = types.float64 if is_float else types.int64
        numbers.append(context.cast(builder, value, item, widest))
    shape = ir.FunctionType(INT64, [POINTER], var_arg=True)
    build = cgutils.get_or_insert_function(builder.module, shape, "Py_BuildValue")
    return builder.call(build, [context.insert_const_string(builder.module, codes), *numbers])


def _emit_kernel_call(compiled: Any, builder: Any, values: Any, first: Any, second: Any) -> None:
    """Run a kernel without the GIL. Python gets its result as an object, or 0 if it raised."""
    context, signature = compiled.target_context, compiled.signature
    places = itertools.count(step=trampoline.WORDS_PER_VALUE)
    arguments = [_read(context, builder, kind, values, places) for kind in signature.args]
    is_from_python = builder.icmp_signed("==", first, INT64(trampoline.FROM_PYTHON))
    is_step = signature.args[:2] == (types.int64, types.int64) and (
        signature.return_type == types.none or isinstance(signature.return_type, types.Integer)
    )
    if is_step:
        for index, given in enumerate((first, second)):
            arguments[index] = builder.select(is_from_python, arguments[index], given)
    thread = cgutils.alloca_once(builder, INT64)
    with builder.if_then(is_from_python):
        builder.store(call_named(builder, "PyEval_SaveThread", INT64, []), thread)
    status, result = context.call_internal_no_propagate(
        builder, compiled.fndesc, signature, arguments
    )
    with builder.if_then(builder.not_(is_from_python)):
        number = INT64(0) if is_step else INT64(trampoline.FAILED)
        if is_step and signature.return_type != types.none:
            number = context.cast(builder, result, signature.return_type, types.int64)
        builder.ret(builder.select(status.is_error, INT64(trampoline.FAILED), number))
    call_named(builder, "PyEval_RestoreThread", ir.VoidType(), [builder.load(thread)])
    with builder.if_then(status.is_error):
        builder.ret(INT64(0))
    builder.ret(_as_object(context, builder, signature.return_type, result))


def portable_module(variant: Variant) -> Any:
    """Compile a variant as far as LLVM code. Its function `ENTRY` is for C to call."""
    register_functions()
    compiled = compile_function(variant.function, argument_types(variant))
    context = compiled.target_context
    wrapper = context.create_module(ENTRY)
    entry = ir.Function(wrapper, ADDRESS_CALL, ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    if variant.signature is None:
        _, result = context.call_internal_no_propagate(
            builder, compiled.fndesc, compiled.signature, entry.args[:2]
        )
        builder.ret(result)
    else:
        _emit_kernel_call(compiled, builder, *entry.args)
    module = llvm.parse_assembly(str(wrapper))
    module.link_in(llvm.parse_assembly(compiled.library.get_llvm_str()))
    return module
