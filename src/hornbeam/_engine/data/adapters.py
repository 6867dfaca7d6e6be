"""Reading users' arrays and sparse matrices. Kernels trust whatever comes from here."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, Array
from hornbeam._engine.data.categories import FeatureCategories
from hornbeam._engine.data.device_arrays import as_device_array, as_features, is_on_gpu
from hornbeam._engine.data.kinds import Kinds
from hornbeam._engine.data.layouts import Dense, Matrix, Sparse, starts_from
from hornbeam._engine.data.numbers import (
    as_float32,
    collapsing_columns,
    collapsing_entries,
    read_only,
)
from hornbeam._engine.errors import HornbeamError

MOST_ROWS = 2**31 - 1
MOST_FEATURES = 2**27


class Features(NamedTuple):
    """Feature values, with what is known of each column."""

    matrix: Matrix
    names: list[str] | None = None
    types: list[str] | None = None
    categories: FeatureCategories = {}  # noqa: RUF012 (it is never changed)
    kinds: Kinds = {}  # noqa: RUF012
    collapsing: Sequence[int] = ()  # Features with distinct values that are equal in float32.


def read_features(
    data: Any, missing: float | None, *, copy: bool, diagnose: bool = True
) -> Features:
    """Read an array, a list of rows or a sparse matrix as float32. `data` is never changed.

    Without `copy`, the result may be a view of it. `diagnose` fills in `Features.collapsing`.
    """
    marker = _marker(missing)
    if isinstance(data, np.ndarray | list | tuple):
        if isinstance(data, np.ndarray):
            _check_shape(data.shape)  # Before any copy of it.
        matrix = _dense(as_float32(data, "The data", copy=copy), marker)
        return Features(
            matrix, collapsing=collapsing_columns(np.ma.filled(data, 0)) if diagnose else ()
        )
    if is_on_gpu(data):
        given = as_device_array(data, "The data")
        _check_shape(given.shape)
        matrix = Dense(as_features(given, marker, copy))
        return Features(matrix, collapsing=collapsing_columns(given) if diagnose else ())
    if _is_sparse(data):
        return _sparse(data, marker, diagnose)
    if hasattr(data, "__array__"):
        return read_features(np.asarray(data), missing, copy=copy, diagnose=diagnose)
    raise TypeError(
        f"The data must be an array, a SciPy sparse matrix or a frame, not {type(data).__name__}."
    )


def _is_sparse(data: Any) -> bool:
    # SciPy is slow to import, and whoever holds one of its matrices has imported it.
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def is_matrix(data: Any) -> bool:
    """Whether `data` is an array, a list of rows or a sparse matrix, as opposed to a frame."""
    return isinstance(data, np.ndarray | list | tuple) or is_on_gpu(data) or _is_sparse(data)


def read_columns(
    columns: Iterable[tuple[str, Array, bool]],
    shape: tuple[int, int],
    missing: float | None,
    diagnose: bool,
) -> Features:
    """Like `read_features`, from each column's name, its values, and whether `missing` applies."""
    _check_shape(shape)
    marker, collapsing = _marker(missing), []
    by_column = np.empty(shape[::-1], np.float32)
    for feature, (name, values, may_be_marked) in enumerate(columns):
        singles = as_float32(values, f"Column {name!r}", copy=False)
        by_column[feature] = _without(marker, singles) if may_be_marked else singles
        if diagnose and collapsing_columns(values[:, None]):
            collapsing.append(feature)
    return Features(Dense(read_only(np.ascontiguousarray(by_column.T))), collapsing=collapsing)


def _marker(missing: float | None) -> float:
    """The value that means missing, as float32 holds it."""
    marker = as_float32(math.nan if missing is None else missing, "missing", copy=False)
    if marker.ndim:
        raise HornbeamError(f"missing must be one number, not {missing!r}.")
    return float(marker)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise HornbeamError(
            f"The data must have 2 dimensions, rows by features, but its shape is {shape}. "
            "Reshape your data: reshape(-1, 1) for one feature, or reshape(1, -1) for one row."
        )
    if shape[0] > MOST_ROWS or shape[1] > MOST_FEATURES:
        raise HornbeamError(
            f"The data's shape is {shape}; the limit is {MOST_ROWS:,} rows and "
            f"{MOST_FEATURES:,} features."
        )


def _without(marker: float, values: F32) -> F32:
    """The values with NaN in place of the marker."""
    return values if math.isnan(marker) else np.where(values == marker, np.float32("nan"), values)


def _dense(values: F32, marker: float) -> Dense:
    _check_shape(values.shape)
    return Dense(read_only(_without(marker, values)))


def _sparse(data: Any, marker: float, diagnose: bool) -> Features:
    _check_shape(data.shape)
    try:
        rows = data.copy()
        if hasattr(rows, "check_format"):
            rows.check_format(full_check=True)
            if (np.diff(rows.indptr) < 0).any():  # SciPy lets this pass where it ends at 0.
                raise ValueError("indptr must never fall")
    except ValueError as error:
        raise HornbeamError(f"The sparse matrix is malformed: {error}.") from None
    rows = rows.tocsr()
    rows.sum_duplicates()  # This sorts each row too.
    values = as_float32(rows.data, "The data", copy=False)
    starts, features = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)
    present = ~np.isnan(values) & (values != marker)
    if not present.all():
        starts, features, values = starts_from(present)[starts], features[present], values[present]
    collapsing = collapsing_entries(rows.indices, rows.data) if diagnose else ()
    return Features(Sparse(starts, features, values, int(rows.shape[1])), collapsing=collapsing)
