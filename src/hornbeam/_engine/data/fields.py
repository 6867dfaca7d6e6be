"""Checks on what comes with the features: labels, weights, margins, groups and so on."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, I64
from hornbeam._engine.data.device_arrays import to_host
from hornbeam._engine.data.layouts import starts_from
from hornbeam._engine.data.numbers import as_float32, require
from hornbeam._engine.errors import HornbeamError


def read_per_row(data: Any, what: str, rows: int) -> F32:
    """A finite copy of `data`, as rows by columns."""
    values = as_float32(data, what, copy=True)
    if values.ndim not in (1, 2) or len(values) != rows or values.shape[1:] == (0,):
        raise HornbeamError(f"{what} has the shape {values.shape}, but the data has {rows:,} rows.")
    require(np.isfinite(values), values, f"{what} must be finite in float32")
    return values[:, None] if values.ndim == 1 else values


def read_margins(data: Any, what: str, rows: int) -> F32:
    """Like `read_per_row`, but several outputs may also come flat, row after row."""
    values = as_float32(data, what, copy=False)
    if values.ndim == 1 and 0 < rows < len(values) and len(values) % rows == 0:
        values = values.reshape(rows, -1)
    return read_per_row(values, what, rows)


def _read_column(data: Any, what: str) -> F32:
    values = as_float32(data, what, copy=True)
    if values.ndim == 0 or values.size != len(values):
        raise HornbeamError(f"{what} must be one column, not the shape {values.shape}.")
    return values.reshape(-1)


def _require_length(values: Any, what: str, length: int, unit: str = "rows") -> None:
    if len(values) != length:
        raise HornbeamError(
            f"{what} has {len(values):,} values, but the data has {length:,} {unit}."
        )


def read_weights(data: Any, what: str, most: int, unit: str = "rows") -> F32:
    """Checked weights. Fewer than the rows may be those of groups that are yet to be set."""
    weights = _read_column(data, what)
    if len(weights) > most or unit != "rows":
        _require_length(weights, what, most, unit)
    require(np.isfinite(weights) & (weights >= 0), weights, f"{what} must be finite, from 0 up")
    return weights


def read_times(data: Any, what: str, rows: int) -> F32:
    """A survival time for each row, which may be infinite."""
    times = _read_column(data, what)
    _require_length(times, what, rows)
    require(~np.isnan(times), times, f"{what} must not be NaN (an open end is 0 or inf)")
    return times


def read_group_sizes(data: Any, rows: int) -> I64:
    """Turn the sizes of query groups into the first row of each, and the number of rows."""
    sizes = np.asarray(to_host(data, "group"))
    if sizes.dtype.kind not in "iuf" or sizes.ndim == 0 or sizes.size != len(sizes):
        raise HornbeamError("group must be a list of whole numbers: the rows in each group.")
    sizes = sizes.reshape(-1)
    valid = (sizes >= 0) & (sizes <= rows) & (sizes == np.floor(sizes))
    require(valid, sizes, f"Each size in group must be a whole number from 0 to {rows:,}")
    starts = starts_from(sizes.astype(np.int64))
    if starts[-1] != rows:
        raise HornbeamError(
            f"The sizes in group sum to {starts[-1]:,}, but there are {rows:,} rows."
        )
    return starts


def read_query_ids(data: Any, rows: int) -> I64:
    """Like `read_group_sizes`, from an identifier for each row."""
    ids = np.asarray(to_host(data, "qid")).reshape(-1)
    _require_length(ids, "qid", rows)
    if ids.dtype == object:  # It may hold None, NaN or pandas.NA.
        missing = [each is None or str(each == each) != "True" for each in ids]
    else:
        missing = ids != ids
    if np.any(missing):
        raise HornbeamError(f"qid is missing in row {np.argmax(missing):,}.")
    firsts = np.flatnonzero(np.append(rows > 0, ids[1:] != ids[:-1]))
    if len(set(ids[firsts].tolist())) < len(firsts):
        raise HornbeamError("qid must keep each query's rows together. Sort the data by qid.")
    return np.append(firsts, rows)
