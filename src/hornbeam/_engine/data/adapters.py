"""The one place where the user's features enter. Kernels trust whatever leaves it."""

import math
import os
import sys
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.data.layouts import Dense, Matrix, Sparse, shape_of, starts_from
from hornbeam._engine.data.numbers import as_float32, read_only
from hornbeam._engine.errors import HornbeamError, not_built

_MOST_ROWS_OR_COLUMNS = 2**31 - 1


class Table(NamedTuple):
    matrix: Matrix
    names: list[str] | None = None
    types: list[str] | None = None


def read_features(data: Any, missing: float | None, *, copy: bool) -> Table:
    """Without `copy`, the result may be a view of `data`. The caller's data is never changed."""
    marker = _marker(missing)
    if isinstance(data, np.ndarray | list | tuple):
        return Table(_dense(as_float32(data, "The data", copy=copy), marker))
    if isinstance(data, str | os.PathLike):
        raise not_built("data given as a file name", "Read the file into an array or a frame.")
    # SciPy is slow to import, and whoever holds one of its matrices has imported it.
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data):
        return Table(_sparse(data, marker))
    from hornbeam._engine.data import frames

    if frames.is_frame(data):
        values, names, types = frames.read_frame(data)
        return Table(_dense(values, marker), names, types)
    if hasattr(data, "__array__"):
        return read_features(np.asarray(data), missing, copy=copy)
    raise TypeError(
        f"The data must be an array, a SciPy sparse matrix or a frame, not {type(data).__name__}."
    )


def _marker(missing: float | None) -> float:
    marker = as_float32(math.nan if missing is None else missing, "missing", copy=False)
    if marker.ndim:
        raise HornbeamError(f"missing must be one number, not {missing!r}.")
    return float(marker)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise HornbeamError(
            f"The data must have 2 dimensions, rows by features, but its shape is {shape}. "
            "Use reshape(-1, 1) for one feature, or reshape(1, -1) for one row."
        )
    if max(shape) > _MOST_ROWS_OR_COLUMNS:
        raise HornbeamError(f"The data's shape is {shape}; the limit is {_MOST_ROWS_OR_COLUMNS:,}.")


def _dense(values: F32, marker: float) -> Dense:
    _check_shape(values.shape)
    if not math.isnan(marker):
        values = np.where(values == marker, np.float32("nan"), values)
    return Dense(read_only(values))


def _sparse(data: Any, marker: float) -> Sparse:
    _check_shape(data.shape)
    rows = data.copy()
    if hasattr(rows, "check_format"):
        try:
            rows.check_format(full_check=True)
        except ValueError as error:
            raise HornbeamError(f"The sparse matrix is malformed: {error}.") from None
    rows = rows.tocsr()
    rows.sum_duplicates()  # This sorts each row too.
    values = as_float32(rows.data, "The data", copy=False)
    starts, features = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)
    present = ~np.isnan(values) & (values != marker)
    if not present.all():
        starts, features, values = starts_from(present)[starts], features[present], values[present]
    return Sparse(starts, features, values, int(rows.shape[1]))


def refuse_infinities(table: Table) -> None:
    """No threshold lies beyond an infinite value, and one is far more often a mistake."""
    matrix = table.matrix
    values = matrix.values.reshape(-1)
    # These two skip NaN, and need no temporary array.
    if -np.inf < np.fmin.reduce(values, initial=0) and np.fmax.reduce(values, initial=0) < np.inf:
        return
    place = int(np.argmax(np.isinf(values)))
    if isinstance(matrix, Dense):
        row, feature = divmod(place, shape_of(matrix)[1])
    else:
        row = int(np.searchsorted(matrix.starts, place, "right")) - 1
        feature = int(matrix.features[place])
    column = repr(table.names[feature]) if table.names else feature
    raise HornbeamError(
        f"Column {column} holds inf, or a number too large for float32, in row {row:,}. "
        "Clip it, or mark it as missing."
    )
