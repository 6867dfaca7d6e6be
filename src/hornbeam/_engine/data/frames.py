"""Data frames of pandas, Polars and Arrow, read through Narwhals."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.categories import as_levels
from hornbeam._engine.data.names import require_unique
from hornbeam._engine.errors import HornbeamError, listed, warn

Column = tuple[str, Array, Array | None]
"""XGBoost's word for the column's type, its numbers with nulls as NaN, and any categories."""

_KINDS = {"b": "i", "i": "int", "u": "int", "f": "float"}
_FEW_CATEGORIES = 10  # So few numbers do as well as categories.


def _is_arrow(data: Any, kind: str) -> bool:
    arrow = nw.dependencies.get_pyarrow()
    return arrow is not None and isinstance(data, getattr(arrow, kind))


def is_frame(data: Any) -> bool:
    tests = nw.dependencies
    return bool(
        tests.is_into_dataframe(data)
        or tests.is_into_series(data)
        or tests.is_polars_lazyframe(data)
        or _is_arrow(data, "RecordBatch")
    )


def _name(label: Any) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def as_frame(data: Any) -> nw.DataFrame[Any]:
    if nw.dependencies.is_polars_lazyframe(data):
        data = data.collect()
    if _is_arrow(data, "RecordBatch"):
        data = nw.dependencies.get_pyarrow().table(data)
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
        return _categorical(*_codes_and_levels(column))
    own_type = getattr(native, "dtype", None)
    if isinstance(own_type, np.dtype) and own_type.kind in _KINDS:  # Of either byte order.
        return _KINDS[own_type.kind], native.to_numpy(), None
    if str(own_type).startswith("Sparse["):
        return read_column(nw.from_native(native.sparse.to_dense(), series_only=True))
    if dtype.is_numeric() or dtype == nw.Boolean:
        kind = "i" if dtype == nw.Boolean else "int" if dtype.is_integer() else "float"
        has_numpy_type = dtype not in (nw.Boolean, nw.Decimal, nw.Int128, nw.UInt128)
        return kind, (column if has_numpy_type else column.cast(nw.Float64)).to_numpy(), None
    if column.null_count() == len(column):
        return "float", np.full(len(column), np.nan), None
    if dtype == nw.String:
        return _categorical(*_codes_and_texts(column))
    raise HornbeamError(
        f"Column {column.name!r} has the type {dtype}, but must hold numbers, booleans, text or "
        "categories. Convert it, or leave it out."
    )


def _categorical(codes: Array, levels: Array) -> Column:
    return "c", np.where(codes < 0, np.float32("nan"), codes.astype(np.float32)), levels


def _codes_and_texts(column: nw.Series[Any]) -> tuple[Array, Array]:
    """In sorted order, as `astype("category")` would give them."""
    import pandas as pd

    codes, texts = pd.factorize(column.to_numpy())
    for odd in (each for each in texts if not isinstance(each, str)):
        raise HornbeamError(
            f"Column {column.name!r} mixes text with other values, such as {odd!r}. "
            "Convert it to numbers, or all of it to text."
        )
    levels, places = np.unique(texts, return_inverse=True)
    return np.append(places, -1)[codes], as_levels(levels, column.name)


def warn_of_numbers_in_text(column: nw.Series[Any], levels: Array) -> None:
    """One stray word in a file is enough to turn its column of numbers into text."""
    if column.dtype != nw.String or len(levels) <= _FEW_CATEGORIES:
        return
    import pandas as pd

    is_word = np.isnan(pd.to_numeric(levels, errors="coerce"))
    if is_word.mean() < 0.5:
        others = f", unlike {listed(levels[is_word].tolist(), 3)}" * bool(is_word.any())
        warn(
            f"Column {column.name!r} is text, and so is taken as categories, but most of its "
            f"values are numbers{others}. Convert it to numbers, or with astype('category')."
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
    if str(getattr(native, "dtype", "")) == "category":
        return native.cat.codes.to_numpy(), as_levels(native.cat.categories, name)
    import pyarrow as pa
    from pyarrow import compute

    joined = pa.chunked_array(pa.table([native], [name])[0]).combine_chunks()
    known = joined.dictionary.drop_null().unique()
    codes = compute.index_in(joined.dictionary, known).take(joined.indices)
    return codes.fill_null(-1).to_numpy(), as_levels(known.to_numpy(zero_copy_only=False), name)
