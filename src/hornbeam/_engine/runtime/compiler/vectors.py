"""The LLVM code of the vectors that `runtime/vectors.py` declares. It suits any processor."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from hornbeam._engine.runtime import vectors
from hornbeam._engine.runtime.compiler.lowering import INT32, INT64, element_address, lowers


class Vector(types.Type):  # type: ignore[misc]
    """Numba's type for `count` lanes of `dtype`."""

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
        empty, context.cast(builder, value, kind, vector.dtype), INT32(0)
    )
    return builder.shuffle_vector(
        first, empty, ir.Constant(ir.VectorType(INT32, vector.count), None)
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
        instruction = f"f{name}" if isinstance(dtype, types.Float) else name
        return getattr(builder, instruction)(one, two)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, one: Any, two: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, one, two)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, one, two)

    return emit


for _name in ("add", "sub", "mul", "and_", "or_"):
    _define_operator(getattr(operator, _name), _arithmetic(_name), compares=False)
_define_operator(operator.rshift, _arithmetic("lshr"), compares=False)  # Of unsigned lanes.
for _name, _symbol in {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol), compares=True)


def _load_signature(array: Any, index: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    return Vector(array.dtype, lanes.literal_value)(array, index, lanes)


@lowers(vectors.load, _load_signature)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = context.get_value_type(signature.return_type).as_pointer()
    address = builder.bitcast(element_address(context, builder, signature, arguments), pointer)
    return builder.load(address, align=1)


def _fill_signature(value: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    return Vector(types.unliteral(value), lanes.literal_value)(value, lanes)


@lowers(vectors.fill, _fill_signature)
def _fill(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _as_vector(context, builder, arguments[0], signature.args[0], signature.return_type)


def _store_signature(array: Any, index: Any, vector: Any) -> Any:
    return types.void(array, index, vector) if vector.dtype == array.dtype else None


@lowers(vectors.store, _store_signature)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    address = element_address(context, builder, signature, arguments)
    builder.store(arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), align=1)


def _select_signature(mask: Any, chosen: Any, other: Any) -> Any:
    vector = _vector_among(chosen, other)
    return None if vector is None else vector(mask, chosen, other)


@lowers(vectors.select, _select_signature)
def _select(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pairs = zip(arguments[1:], signature.args[1:], strict=True)
    sides = [_as_vector(context, builder, *pair, signature.return_type) for pair in pairs]
    return builder.select(arguments[0], *sides)


def _load_as_signature(array: Any, like: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    return Vector(like, lanes.literal_value)(array, like, lanes)


@lowers(vectors.load_as, _load_as_signature)
def _load_as(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    pointer = context.get_value_type(signature.return_type).as_pointer()
    return builder.load(builder.bitcast(data, pointer), align=1)


def _gather_signature(table: Any, indices: Any, start: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    dtype = table.dtype if table.dtype == types.float32 else types.uint32
    return Vector(dtype, lanes.literal_value)(table, indices, types.int64, lanes)


@lowers(vectors.gather, _gather_signature)
def _gather(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Scalar loads, since the processors' own gathers are slow on many of them."""
    pairs = zip(signature.args[:2], arguments, strict=False)
    table, indices = (context.make_array(kind)(context, builder, each) for kind, each in pairs)
    count = signature.return_type.count
    result = ir.Constant(
        ir.VectorType(context.get_value_type(signature.args[0].dtype), count), None
    )
    for lane in range(count):
        index = builder.load(builder.gep(indices.data, [builder.add(arguments[2], INT64(lane))]))
        place = [builder.zext(index, INT64)]
        value = builder.load(
            cgutils.get_item_pointer(context, builder, signature.args[0], table, place)
        )
        result = builder.insert_element(result, value, INT32(lane))
    if signature.return_type.dtype == types.float32:
        return result
    return builder.zext(result, ir.VectorType(INT32, count))


@lowers(vectors.permute, lambda vector, order: vector(vector, order))
def _permute(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """LLVM makes this one instruction where the processor has such a one."""
    vector, order = arguments
    count = signature.return_type.count
    order = builder.and_(order, ir.Constant(order.type, [count - 1] * count))
    result = ir.Constant(vector.type, None)
    for lane in range(count):
        value = builder.extract_element(vector, builder.extract_element(order, INT32(lane)))
        result = builder.insert_element(result, value, INT32(lane))
    return result


@lowers(vectors.bits_of, lambda mask: types.int64(mask))
def _bits_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.zext(builder.bitcast(arguments[0], ir.IntType(signature.args[0].count)), INT64)
