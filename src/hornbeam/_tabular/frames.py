"""Reading the columns of pandas, Polars and Arrow frames, through Narwhals."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from hornbeam._engine import (
    Array,
    HornbeamError,
    as_categories,
    is_cudf,
    listed,
    require_unique,
    warn,
)
from hornbeam._extras import needing_extras
from hornbeam._tabular.columns import (
    FEATURE_TYPES,
    ColumnData,
    Kind,
    as_codes,
    days_in_iso_text,
    days_of,
    name_of,
)

Frame = nw.DataFrame[Any]

_FEW_ROWS = 8  # Beyond these, whole columns are read sooner than rows.
_FEW_CATEGORIES = 10  # So few numbers or dates do as well as categories.


def _is_record_batch(data: Any) -> bool:
    arrow = nw.dependencies.get_pyarrow()
    return arrow is not None and isinstance(data, arrow.RecordBatch)


def is_frame(data: Any) -> bool:
    """Whether `data` is a frame, lazy or not, or a series."""
    tests = nw.dependencies
    return bool(
        tests.is_into_dataframe(data)
        or tests.is_into_series(data)
        or tests.is_polars_lazyframe(data)
        or _is_record_batch(data)
    )


def as_frame(data: Any) -> Frame:
    """An eager frame whose columns have unique names of text, as XGBoost spells them."""
    if is_cudf(data):
        data = data.to_pandas()
    if nw.dependencies.is_polars_lazyframe(data):
        data = data.collect()
    if _is_record_batch(data):
        data = nw.dependencies.get_pyarrow().table(data)
    if nw.dependencies.is_into_series(data):
        data = nw.from_native(data, series_only=True).to_frame().to_native()
    if nw.dependencies.is_pandas_like_dataframe(data):
        names = [name_of(label) for label in data.columns]
        require_unique(names)
        data = data.set_axis(names, axis=1)
    elif nw.dependencies.is_pyarrow_table(data):
        require_unique(data.column_names)
    frame: Frame = nw.from_native(data, eager_only=True)
    return frame


def few_records(data: Any) -> tuple[list[dict[Any, Any]], set[str]] | None:
    """The rows of a very short frame as dicts, and the names of its categorical columns."""
    if is_cudf(data):  # Its results belong on its GPU.
        return None
    if not (nw.dependencies.is_into_dataframe(data) and 0 < data.shape[0] <= _FEW_ROWS):
        return None
    if not nw.dependencies.is_pandas_dataframe(data):
        frame = as_frame(data)
        kinds = {name: isinstance(x, nw.Categorical | nw.Enum) for name, x in frame.schema.items()}
        return frame.rows(named=True), {name for name in kinds if kinds[name]}
    # Narwhals would take pandas' columns one by one, at about 50 µs each.
    names, types = list(map(name_of, data.columns.tolist())), data.dtypes.tolist()
    require_unique(names)
    categorical = nw.dependencies.get_pandas().CategoricalDtype
    rows = [dict(zip(names, data.iloc[row].tolist(), strict=True)) for row in range(len(data))]
    return rows, {name for name, x in zip(names, types, strict=True) if isinstance(x, categorical)}


def read_cells(name: str, cells: list[Any]) -> ColumnData:
    """Like `read_column`, for a list of Python's values."""
    import pandas as pd

    return read_column(nw.from_native(pd.Series(cells, name=name), series_only=True))


@needing_extras("Reading text and dates")
def read_column(column: nw.Series[Any]) -> ColumnData:
    """A column's values as numbers, days or codes. It needs no model."""
    data = _read_by_type(column)
    if data.values.dtype.kind != "f" or (data.categories is not None and len(data.categories)):
        return data
    # Most columns show a value in their first rows, which spares a pass over the rest.
    is_empty = np.isnan(data.values[:16]).all() and np.isnan(data.values).all()
    return data._replace(kind="empty") if is_empty else data


def _read_by_type(column: nw.Series[Any]) -> ColumnData:
    name, native = column.name, column.to_native()
    own_type = getattr(native, "dtype", None)
    if isinstance(own_type, np.dtype) and own_type.kind in FEATURE_TYPES:  # Of either byte order.
        return ColumnData(name, "number", FEATURE_TYPES[own_type.kind], native.to_numpy())
    dtype = column.dtype
    if dtype in (nw.Categorical, nw.Enum):
        codes, categories, ordered = _read_categories(column)
        return ColumnData(name, "category", "c", as_codes(codes), categories, ordered)
    if str(own_type).startswith("Sparse["):
        return _read_by_type(nw.from_native(native.sparse.to_dense(), series_only=True))
    if dtype.is_numeric() or dtype == nw.Boolean:
        feature_type = "i" if dtype == nw.Boolean else "int" if dtype.is_integer() else "float"
        has_numpy_type = dtype not in (nw.Boolean, nw.Decimal, nw.Int128, nw.UInt128)
        numbers = column if has_numpy_type else column.cast(nw.Float64)
        return ColumnData(name, "number", feature_type, numbers.to_numpy())
    if column.null_count() == len(column):
        return ColumnData(name, "empty", "float", np.full(len(column), np.nan))
    if dtype == nw.String:
        codes, categories = _read_text(column)
        return ColumnData(name, "category", "c", as_codes(codes), categories)
    kind, values = _read_with_pandas(column)
    return ColumnData(name, kind, "float", values)


def _read_with_pandas(column: nw.Series[Any]) -> tuple[Kind, Array]:
    """Dates and times, and the booleans and numbers that pandas holds as Python's objects."""
    import pandas as pd

    cells = pd.Series(column.to_list() if column.dtype == nw.Time else column.to_numpy())
    match pd.api.types.infer_dtype(cells):
        case "date" | "datetime" | "datetime64":
            return "date", days_of(pd.to_datetime(cells, utc=True).dt.tz_localize(None).to_numpy())
        case "period":
            return "date", days_of(pd.PeriodIndex(cells).to_timestamp().to_numpy())
        case "time":
            return "time", days_of(pd.to_timedelta(cells.map(str, na_action="ignore")).to_numpy())
        case "timedelta" | "timedelta64":
            return "duration", days_of(pd.to_timedelta(cells).to_numpy())
        case "boolean" | "decimal" | "floating" | "integer" | "mixed-integer-float":
            return "number", cells.where(cells.notna(), np.nan).to_numpy(np.float64)
    raise HornbeamError(
        f"Column {column.name!r} has the type {column.dtype}, but must hold numbers, booleans, "
        "text, categories, dates or times. Convert it, or leave it out."
    )


def _read_text(column: nw.Series[Any]) -> tuple[Array, Array]:
    """The codes, with -1 for a null, and the texts in the order of `astype("category")`."""
    import pandas as pd

    codes, texts = pd.factorize(column.to_numpy())
    if others := [each for each in texts if not isinstance(each, str)]:
        raise HornbeamError(
            f"Column {column.name!r} mixes text with other values, such as {others[0]!r}. "
            "Convert it to numbers, or all of it to text."
        )
    categories, ranks = np.unique(texts, return_inverse=True)
    return np.append(ranks, -1)[codes], as_categories(categories, column.name)


def _read_categories(column: nw.Series[Any]) -> tuple[Array, Array, bool]:
    """The codes, with -1 for a null, the categories, and whether those have an order."""
    native, name = column.to_native(), column.name
    if nw.dependencies.is_polars_series(native):
        ordered = column.dtype == nw.Enum
        if not ordered:  # A Categorical's own list is shared by unrelated columns.
            texts = column.cast(nw.String)
            native = texts.cast(nw.Enum(texts.drop_nulls().unique().sort().to_list())).to_native()
        codes = native.to_physical().cast(int).fill_null(-1).to_numpy()
        return codes, as_categories(native.dtype.categories.to_list(), name), ordered
    if str(getattr(native, "dtype", "")) == "category":
        accessor = native.cat
        return accessor.codes.to_numpy(), as_categories(accessor.categories, name), accessor.ordered
    import pyarrow as pa
    from pyarrow import compute

    joined = pa.chunked_array(pa.table([native], [name])[0]).combine_chunks()
    known = joined.dictionary.drop_null().unique()
    codes = compute.index_in(joined.dictionary, known).take(joined.indices).fill_null(-1)
    categories = as_categories(known.to_numpy(zero_copy_only=False), name)
    return codes.to_numpy(), categories, joined.type.ordered


def warn_of_misread_text(column: nw.Series[Any], data: ColumnData, dates: bool = True) -> None:
    """Warn of text that holds numbers or dates. One word in a file is enough to cause it."""
    texts = data.categories
    if texts is None or len(texts) <= _FEW_CATEGORIES or column.dtype != nw.String:
        return
    import pandas as pd

    what, is_word = "numbers", np.isnan(pd.to_numeric(texts, errors="coerce"))
    if dates and is_word.mean() >= 0.5 and texts[len(texts) // 2][:4].isdecimal():
        what, is_word = "dates", np.isnan(days_in_iso_text(texts))
    if is_word.mean() < 0.5:
        others = f", unlike {listed(texts[is_word].tolist(), 3)}" if is_word.any() else ""
        warn(
            f"Column {column.name!r} is text, and so is taken as categories, but most of its "
            f"values are {what}{others}. Convert it to {what}, or with astype('category')."
        )
