"""Matrices from other matrices: another layout, some of the rows, or several joined."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hornbeam._engine.arrays import I64, DeviceArray, on_host
from hornbeam._engine.data.layouts import (
    Columns,
    Dense,
    DensePage,
    Matrix,
    Page,
    Sparse,
    SparseColumns,
    SparsePage,
    shape_of,
    starts_from,
)
from hornbeam._engine.data.numbers import read_only
from hornbeam._engine.data.pages import Pages, runs_of
from hornbeam._extras import needing_extras


def values_of(source: Matrix | Page | Pages) -> Matrix:
    """Any features as a matrix of values on the host.

    Binned features give each bin's least value, which a split at the cuts treats as the whole bin.
    """
    if isinstance(source, Dense) and isinstance(source.values, DeviceArray):
        return Dense(read_only(source.values.to_host()))
    if isinstance(source, Pages):
        return join_rows([values_of(page) for _, page in runs_of(source)])
    if isinstance(source, DensePage):
        starts, edges = source.cuts.starts, source.cuts.edges.copy()
        edges[starts[1:] - 1] = np.nan
        return Dense(read_only(edges[on_host(source.by_row)[:, : len(starts) - 1] + starts[:-1]]))
    if isinstance(source, SparsePage):
        starts = source.cuts.starts
        features = (np.searchsorted(starts, source.slots, "right") - 1).astype(np.int32)
        return Sparse(source.row_starts, features, source.cuts.edges[source.slots], len(starts) - 1)
    return source


def as_sparse(matrix: Matrix) -> Sparse:
    """The values that are present, as compressed rows."""
    if isinstance(matrix, Sparse):
        return matrix
    present = ~np.isnan(matrix.values)
    features = np.nonzero(present)[1].astype(np.int32)
    return Sparse(starts_from(present.sum(1)), features, matrix.values[present], present.shape[1])


def as_scipy(matrix: Matrix) -> Any:
    """The values that are present, as a SciPy CSR matrix."""
    with needing_extras("A sparse matrix"):
        import scipy.sparse

    starts, features, values, _ = as_sparse(matrix)
    return scipy.sparse.csr_matrix((values, features, starts), shape=shape_of(matrix))


def _from_scipy(rows: Any) -> Sparse:
    starts, features = rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
    return Sparse(starts, features, rows.data, int(rows.shape[1]))


def sparse_columns(matrix: Matrix) -> SparseColumns:
    """The values that are present, as compressed columns."""
    if isinstance(matrix, Dense):
        return SparseColumns(*as_sparse(Dense(matrix.values.T))[:3])
    return SparseColumns(*_from_scipy(as_scipy(matrix).tocsc())[:3])


def columns_of(matrix: Matrix) -> Columns:
    """The matrix in a layout that can be read column by column."""
    return matrix if isinstance(matrix, Dense) else sparse_columns(matrix)


def take_rows(matrix: Matrix, rows: I64) -> Matrix:
    """A copy of these rows, in this order."""
    if isinstance(matrix, Dense):
        return Dense(read_only(matrix.values.take(rows, axis=0)))
    return _from_scipy(as_scipy(matrix)[rows])


def row_range(matrix: Matrix, start: int, stop: int) -> Matrix:
    """A view of some consecutive rows."""
    if isinstance(matrix, Dense):
        return Dense(matrix.values[start:stop])
    starts = matrix.starts[start : stop + 1]
    own = slice(starts[0], starts[-1])
    return Sparse(starts - starts[0], matrix.features[own], matrix.values[own], matrix.width)


def join_rows(matrices: Sequence[Matrix]) -> Matrix:
    """The matrices one below another, which is sparse if any of them is."""
    if all(isinstance(matrix, Dense) for matrix in matrices):
        return Dense(read_only(np.concatenate([matrix.values for matrix in matrices])))
    import scipy.sparse

    return _from_scipy(scipy.sparse.vstack(list(map(as_scipy, matrices)), format="csr"))
