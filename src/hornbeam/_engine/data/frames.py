"""Data frames of pandas, Polars and Arrow, read through Narwhals."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.categories import as_levels
from hornbeam._engine.data.names import require_unique
from hornbeam._engine.errors import HornbeamError

Column = tuple[str, Array, Array | None]
"""XGBoost's word for the column's type, its numbers with nulls as NaN, and any categories."""


def is_frame(data: Any) -> bool:
    tests = nw.dependencies
    return bool(
        tests.is_into_dataframe(data)
        or tests.is_into_series(data)
        or tests.is_polars_lazyframe(data)
    )


def _name(label: Any) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def as_frame(data: Any) -> nw.DataFrame[Any]:
    if nw.dependencies.is_polars_lazyframe(data):
        data = data.collect()
    if nw.dependencies.is_into_series(data):
        data = nw.from_native(data, series_only=True).to_frame().to_native()
    if nw.dependencies.is_pandas_like_dataframe(data):
        names = [_name(label) for label in data.columns]
        require_unique(names)
        data = data.set_axis(names, axis=1)
    elif nw.dependencies.is_pyarrow_table(data):
        require_unique(data.column_names)
    frame: nw.DataFrame[Any] = nw.from_native(data, eager_only=True)
    return frame


def read_column(column: nw.Series[Any]) -> Column:
    dtype, native = column.dtype, column.to_native()
    if dtype in (nw.Categorical, nw.Enum):
        codes, levels = _codes_and_levels(column)
        return "c", np.where(codes < 0, np.float32("nan"), codes.astype(np.float32)), levels
    if hasattr(native, "sparse"):
        return read_column(nw.from_native(native.sparse.to_dense(), series_only=True))
    if dtype.is_numeric() or dtype == nw.Boolean:
        kind = "i" if dtype == nw.Boolean else "int" if dtype.is_integer() else "float"
        numbers = column.to_numpy()
        # Nullable booleans and decimals have no NumPy type.
        return (
            kind,
            column.cast(nw.Float64).to_numpy() if numbers.dtype == object else numbers,
            None,
        )
    if column.null_count() == len(column):
        return "float", np.full(len(column), np.nan), None
    raise HornbeamError(
        f"Column {column.name!r} has the type {dtype}, but must hold numbers, booleans or "
        "categories. Convert it, with astype('category') if it is text, or leave it out."
    )


def _codes_and_levels(column: nw.Series[Any]) -> tuple[Array, Array]:
    """A null's code is -1."""
    native, name = column.to_native(), column.name
    if nw.dependencies.is_polars_series(native):
        if column.dtype == nw.Categorical:  # Its own list is shared by unrelated columns.
            texts = column.cast(nw.String)
            native = texts.cast(nw.Enum(texts.drop_nulls().unique().sort().to_list())).to_native()
        codes = native.to_physical().cast(int).fill_null(-1).to_numpy()
        return codes, as_levels(native.dtype.categories.to_list(), name)
    if hasattr(native, "cat"):
        return native.cat.codes.to_numpy(), as_levels(native.cat.categories, name)
    import pyarrow as pa

    joined = pa.chunked_array(pa.table([native], [name])[0]).combine_chunks()
    known = joined.dictionary.drop_null().unique()
    codes = pa.compute.index_in(joined.dictionary, known).take(joined.indices)
    return codes.fill_null(-1).to_numpy(), as_levels(known.to_numpy(zero_copy_only=False), name)
