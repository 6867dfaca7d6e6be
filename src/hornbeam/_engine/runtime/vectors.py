"""Explicit vectors for compiled code, as LLVM's own type, which it fits to any processor.

A vector is a fixed number of lanes of one type, and has the arithmetic and comparison operators.
A scalar beside a vector counts for every lane. Lane counts must be constants. Arrays here are
contiguous, and an index counts elements from the start of the array.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hornbeam._engine.runtime.intrinsics import address_of, define

_INT32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)  # type: ignore[untyped-decorator]
def _model(manager: Any, vector: Vector) -> Any:
    lane = manager.lookup(vector.dtype).get_value_type()
    return models.PrimitiveModel(manager, vector, ir.VectorType(lane, vector.count))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, vector.dtype), _INT32(0)
    )
    return builder.shuffle_vector(
        first, empty, ir.Constant(ir.VectorType(_INT32, vector.count), None)
    )


def _vector_among(*kinds: Any) -> Vector | None:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _define_operator(
    function: Callable[..., Any], emit: Callable[..., Any], compares: bool
) -> None:
    def typer(one: Any, two: Any) -> Any:
        vector = _vector_among(one, two)
        return Vector(types.boolean, vector.count) if vector and compares else vector

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _vector_among(*signature.args)
        assert vector is not None
        pairs = zip(values, signature.args, strict=True)
        operands = [_as_vector(context, builder, value, kind, vector) for value, kind in pairs]
        return emit(builder, vector.dtype, *operands)

    type_callable(function)(lambda _: typer)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, one: Any, two: Any) -> Any:
        return getattr(builder, "f" * isinstance(dtype, types.Float) + name)(one, two)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, one: Any, two: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, one, two)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, one, two)

    return emit


for _name in ("add", "sub", "mul", "and_", "or_"):
    _define_operator(getattr(operator, _name), _arithmetic(_name), compares=False)
for _name, _symbol in {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol), compares=True)


def _load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index : index + lanes]`."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(vector).as_pointer()
        address = builder.bitcast(address_of(context, builder, signature, arguments), pointer)
        return builder.load(address, align=1)

    return vector(array, index, lanes), emit


def _fill(_: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value`, of its own type, in every lane."""
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], value, vector)

    return vector(value, lanes), emit


load: Callable[[Any, int, int], Any] = intrinsic(prefer_literal=True)(_load)
fill: Callable[[Any, int], Any] = intrinsic(prefer_literal=True)(_fill)


@define
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the lanes to `array`, which has their type, from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, signature, arguments)
        builder.store(
            arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), align=1
        )

    return (types.void(array, index, vector), emit) if vector.dtype == array.dtype else None


@define
def select(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Lane by lane, `chosen if mask else other`. One of the two may be a scalar."""
    vector = _vector_among(chosen, other)
    assert vector is not None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], (chosen, other), strict=True)
        sides = [_as_vector(context, builder, value, kind, vector) for value, kind in pairs]
        return builder.select(arguments[0], *sides)

    return vector(mask, chosen, other), emit
