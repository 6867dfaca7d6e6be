"""A raw table as a frame, and its columns of dates as days."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from hornbeam._engine import F64, HornbeamError, as_frame, is_frame

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "D")


def read_frame(data: Any) -> tuple[nw.DataFrame[Any], bool]:
    """The frame, and whether its columns came with names."""
    if sparse.issparse(data):
        raise TypeError("X is sparse. Make it dense, or use XGBClassifier or XGBRegressor.")
    if not is_frame(data) or nw.dependencies.is_into_series(data):
        data = _frame_of_cells(data)
    has_names = True
    if isinstance(data, pd.DataFrame):
        has_names = any(isinstance(label, str | tuple) for label in data.columns)
        data = data.copy(deep=False)
        for place in np.flatnonzero(data.dtypes == np.dtype(object)).tolist():
            data.isetitem(place, _typed(data.iloc[:, place]))
    return as_frame(data), has_names


def _frame_of_cells(data: Any) -> pd.DataFrame:
    # NumPy would turn the numbers in a list that also holds text into text.
    cells = np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
    if not cells.ndim:
        raise TypeError(
            f"X must be a frame, an array or a list of rows, not {type(data).__name__}."
        )
    if cells.ndim != 2:
        raise HornbeamError(
            f"X must have 2 dimensions, rows by columns, but its shape is {cells.shape}. "
            "Reshape your data: reshape(-1, 1) for one column, or reshape(1, -1) for one row."
        )
    if cells.dtype.kind == "c":
        raise HornbeamError("Complex data not supported. Give each part a column of its own.")
    cells = cells.astype(cells.dtype.newbyteorder("="), copy=False)
    return pd.DataFrame(cells if np.ma.isMaskedArray(cells) else np.asarray(cells))


def _typed(column: pd.Series) -> pd.Series:
    """pandas holds booleans with nulls, and Python's own dates and numbers, as objects."""
    match pd.api.types.infer_dtype(column):
        case "date" | "datetime" | "datetime64":
            return pd.to_datetime(column, utc=True)
        case "time":
            return pd.to_timedelta(column.map(str, na_action="ignore"))
        case "timedelta" | "timedelta64":
            return pd.to_timedelta(column)
        case "boolean" | "decimal" | "floating" | "integer" | "mixed-integer-float":
            return column.where(column.notna(), np.nan).astype(np.float64)
    return column


def days_in(column: nw.Series[Any]) -> F64 | None:
    """Days from 1970 in UTC, or from midnight, or that a duration lasts. None for other types."""
    if column.dtype == nw.Time:
        return np.asarray(_typed(pd.Series(column.to_list(), dtype=object)) / _DAY, np.float64)
    if column.dtype == nw.Duration:
        return np.asarray(pd.to_timedelta(column.to_numpy()) / _DAY, np.float64)
    return days_of(column.to_numpy()) if is_date(column) else None


def is_date(column: nw.Series[Any]) -> bool:
    return column.dtype in (nw.Date, nw.Datetime)


def days_of(dates: Any) -> F64:
    """Text must follow ISO 8601. Any that does not is NaN."""
    times = pd.to_datetime(dates, format="ISO8601", errors="coerce", utc=True)
    return np.asarray((times.tz_localize(None).to_numpy() - _EPOCH) / _DAY, np.float64)
