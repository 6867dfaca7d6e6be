"""On the driver: choosing and checking the columns of a Spark frame that tasks are sent."""

from typing import Any

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, functions, types

from hornbeam._engine import HornbeamError, HornbeamTypeError, listed, require_unique
from hornbeam.spark._batches import FeatureLayout

_NUMBERS = (types.NumericType, types.BooleanType)
_TEXT = (types.StringType, types.CharType, types.VarcharType)
_TIMES = (
    types.DateType,
    types.DayTimeIntervalType,
    types.TimestampNTZType,
    types.TimestampType,
    types.TimeType,
)


def _named(frame: DataFrame, name: str) -> Column:
    """The column of that name, even with a dot in it. Spark resolves any other, such as a field."""
    return functions.col("`" + name.replace("`", "``") + "`" if name in frame.columns else name)


def absent_columns(frame: DataFrame, names: list[str]) -> list[str]:
    """The names that are neither a column's, in any case, nor that of a field of one."""
    known = {column.lower() for column in frame.columns}
    return [name for name in names if not known & {name.lower(), name.lower().split(".")[0]}]


def _types_of(frame: DataFrame, names: list[str], parameter: str) -> list[Any]:
    if absent := absent_columns(frame, names):
        raise HornbeamError(
            f"{parameter} names {listed(absent)}, but the frame has {listed(frame.columns)}."
        )
    selected = frame.select(*(_named(frame, name) for name in names))
    return [field.dataType for field in selected.schema]


def _wrong_type(name: str, parameter: str, found: Any, wanted: str) -> HornbeamTypeError:
    return HornbeamTypeError(
        f"Column {name!r} has the type {found.simpleString()}, but {parameter} takes {wanted}."
    )


def _has_several_numbers(found: Any) -> bool:
    if isinstance(found, types.ArrayType):
        return isinstance(found.elementType, _NUMBERS)
    return isinstance(found, VectorUDT)


def _as_float_array(column: Column, found: Any) -> Column:
    """A vector or an array of numbers, in float32. Spark sends doubles far more slowly."""
    if isinstance(found, VectorUDT):
        return vector_to_array(column, "float32")
    return column.cast("array<float>")


def _vector_parts(vectors: Column) -> Column:
    """Vectors as a struct of `size`, which is null for a dense one, `indices` and `values`."""
    parts = functions.unwrap_udt(vectors)
    # A dense vector's indices are null, and Spark takes quadratic time to send a run of null lists.
    indices = functions.coalesce(parts["indices"], functions.array().cast("array<int>"))
    values = parts["values"].cast("array<float>")
    return functions.struct(
        parts["size"].alias("size"), indices.alias("indices"), values.alias("values")
    )


def feature_column(
    frame: DataFrame, features: str | list[str], missing: float, keeps_sparse: bool
) -> tuple[Column, FeatureLayout]:
    """The features as one column, and how tasks are to read it."""
    if keeps_sparse and missing != 0:
        raise HornbeamError(
            "enable_sparse_data_optim takes a vector's absent entries as missing, and Spark "
            "leaves out zeros where that saves space. Set missing=0, so that all zeros are alike."
        )
    if isinstance(features, list):
        if keeps_sparse:
            raise HornbeamError("enable_sparse_data_optim needs one vector column, not a list.")
        require_unique(features)
        for name, found in zip(features, _types_of(frame, features, "features_col"), strict=True):
            if not isinstance(found, (*_NUMBERS, *_TEXT, *_TIMES, types.NullType)):
                wanted = "numbers, booleans, text, dates and times"
                raise _wrong_type(name, "a list in features_col", found, wanted)
        return functions.struct(*(_named(frame, name).alias(name) for name in features)), "columns"
    (found,) = _types_of(frame, [features], "features_col")
    if keeps_sparse:
        if not isinstance(found, VectorUDT):
            raise _wrong_type(features, "enable_sparse_data_optim", found, "a vector")
        return _vector_parts(_named(frame, features)), "sparse"
    if not _has_several_numbers(found):
        wanted = "a vector, an array of numbers, or a list of columns' names"
        raise _wrong_type(features, "features_col", found, wanted)
    return _as_float_array(_named(frame, features), found), "array"


def number_column(frame: DataFrame, name: str, parameter: str) -> Column:
    """A column with a number for each row, or with one for each output."""
    (found,) = _types_of(frame, [name], parameter)
    if isinstance(found, _NUMBERS):
        return _named(frame, name).cast("double")
    if _has_several_numbers(found):
        return _as_float_array(_named(frame, name), found)
    raise _wrong_type(name, parameter, found, "numbers")


def identifier_column(frame: DataFrame, name: str, parameter: str) -> Column:
    """A column of class labels or of query ids."""
    (found,) = _types_of(frame, [name], parameter)
    if not isinstance(found, (*_NUMBERS, *_TEXT)):
        raise _wrong_type(name, parameter, found, "numbers, booleans or text")
    column = _named(frame, name)
    if isinstance(found, types.DecimalType):
        return column.cast("long" if found.scale == 0 else "double")
    return column


def flag_column(frame: DataFrame, name: str, parameter: str) -> Column:
    """A column of booleans."""
    (found,) = _types_of(frame, [name], parameter)
    if not isinstance(found, types.BooleanType):
        raise _wrong_type(name, parameter, found, "booleans")
    return _named(frame, name)
