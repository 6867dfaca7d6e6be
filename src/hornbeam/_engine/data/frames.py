"""Data frames, read through Narwhals."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.data.names import require_unique
from hornbeam._engine.data.numbers import as_float32
from hornbeam._engine.errors import HornbeamError, not_built


def is_frame(data: Any) -> bool:
    return nw.dependencies.is_into_dataframe(data) or nw.dependencies.is_into_series(data)


def _name(label: Any) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _feature_type(name: str, dtype: Any) -> str:
    """XGBoost's word for a column's type."""
    if dtype.is_numeric():
        return "int" if dtype.is_integer() else "float"
    if dtype == nw.Boolean:
        return "i"
    if dtype in (nw.Categorical, nw.Enum):
        raise not_built(f"categorical columns such as {name!r}", "Encode it as numbers.")
    raise HornbeamError(
        f"Column {name!r} has the type {dtype}, but must hold numbers or booleans. "
        "Convert it, or leave it out."
    )


def _numbers(name: str, column: nw.Series[Any]) -> F32:
    # Nullable integers and booleans have no NaN of their own.
    filled = column.cast(nw.Float64) if column.null_count() else column
    return as_float32(filled.to_numpy(), f"Column {name!r}", copy=False)


def read_frame(data: Any) -> tuple[F32, list[str], list[str]]:
    """A new array of the frame's values with nulls as NaN, and its columns' names and types."""
    if nw.dependencies.is_into_series(data):
        data = nw.from_native(data, series_only=True).to_frame().to_native()
    if nw.dependencies.is_pandas_like_dataframe(data):
        names = [_name(label) for label in data.columns]
        require_unique(names)
        data = data.set_axis(names, axis=1)
    frame = nw.from_native(data, eager_only=True)
    types = [_feature_type(name, dtype) for name, dtype in frame.schema.items()]
    by_column = np.empty(frame.shape[::-1], np.float32)
    for index, name in enumerate(frame.columns):
        by_column[index] = _numbers(name, frame.get_column(name))
    return np.ascontiguousarray(by_column.T), frame.columns, types
