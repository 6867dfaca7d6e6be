"""On an executor: reading the Arrow arrays that Spark sends."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa
import scipy.sparse

from hornbeam._engine import I64, Array, HornbeamError, starts_from

FeatureLayout = Literal["columns", "array", "sparse"]
"""What a feature column holds: a struct of columns, arrays, or the parts of vectors."""


def refuse_nulls(column: pa.Array, parameter: str) -> None:
    """Raise if a row has no value."""
    if column.null_count:
        raise HornbeamError(f"{parameter} has null values. Fill them, or leave those rows out.")


def _numbers(column: pa.Array) -> Array:
    """The column for NumPy, with NaN for a null number."""
    values: Array = column.to_numpy(zero_copy_only=False)
    return values


def _lengths(lists: pa.ListArray) -> I64:
    return _numbers(lists.value_lengths().fill_null(0)).astype(np.int64)


def _common_length(lengths: I64, parameter: str) -> int:
    if lengths.min() != lengths.max():
        raise HornbeamError(
            f"The rows of {parameter} must have one length, but have {lengths.min():,} and "
            f"{lengths.max():,} values."
        )
    if not lengths[0]:
        raise HornbeamError(f"The rows of {parameter} have no values.")
    return int(lengths[0])


def read_field(column: pa.Array, parameter: str) -> Array:
    """A column with a value or an array in each of its rows, of which there is at least one."""
    refuse_nulls(column, parameter)
    if not isinstance(column, pa.ListArray | pa.LargeListArray):
        return _numbers(column)
    width = _common_length(_lengths(column), parameter)
    return _numbers(column.flatten()).reshape(len(column), width)


def _read_vectors(vectors: pa.StructArray) -> Any:
    """Sparse and dense vectors, as one sparse matrix."""
    refuse_nulls(vectors.field("values"), "features_col")
    is_dense = _numbers(vectors.field("size").is_null())
    counts = _lengths(vectors.field("values"))
    sizes = np.where(is_dense, counts, _numbers(vectors.field("size").fill_null(0)))
    shape = len(vectors), _common_length(sizes, "features_col")
    starts = starts_from(counts)
    features = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)  # Those of dense vectors.
    features[np.repeat(~is_dense, counts)] = _numbers(vectors.field("indices").flatten())
    values = _numbers(vectors.field("values").flatten())
    return scipy.sparse.csr_array((values, features, starts), shape)


def read_features(column: pa.Array, layout: FeatureLayout) -> Any:
    """One or more rows of a feature column, as a frame, an array or a sparse matrix."""
    match layout:
        case "columns":
            return pa.Table.from_struct_array(column)
        case "array":
            return read_field(column, "features_col")
        case "sparse":
            return _read_vectors(column)
