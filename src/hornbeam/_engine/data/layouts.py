"""The forms in which kernels read feature values."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I32, I64, U32, Array, Mask


class Dense(NamedTuple):
    """Rows by features, read-only and in C order. NaN is missing."""

    values: F32


class Sparse(NamedTuple):
    """Compressed rows. Features ascend within a row, and what is absent is missing."""

    starts: I64
    features: I32
    values: F32
    width: int


class SparseColumns(NamedTuple):
    """Compressed columns. Rows ascend within a column."""

    starts: I64
    rows: I32
    values: F32


class SortedColumns(NamedTuple):
    """Each feature's present values in ascending order, as `maths.ordering` entries."""

    starts: I64
    entries: I64


class Cuts(NamedTuple):
    """The bins of every feature.

    A feature with k bins has k + 1 slots, from `starts[feature]`. In `edges` they hold each bin's
    least value, then a threshold past the last value. In a histogram they hold each bin's sums,
    then a spare slot. A missing value's code is k.
    """

    starts: I64
    edges: F32
    lossless: Mask  # Whether each of a feature's values equals its bin's edge.
    categorical: Mask  # Such a feature has a bin for each code that occurs.


class DensePage(NamedTuple):
    """Bin codes held twice: by row, for histograms, and by column, for partitions."""

    cuts: Cuts
    by_row: Array  # Rows may be padded, so that fewer of them straddle two cache lines.
    by_column: Array


class SparsePage(NamedTuple):
    """Bin codes of the present values, likewise held twice."""

    cuts: Cuts
    row_starts: I64
    slots: U32  # By row: positions in a histogram.
    column_starts: I64
    rows: I32
    codes: Array  # By column: bins within the feature.


Matrix = Dense | Sparse
Columns = Dense | SparseColumns
Page = DensePage | SparsePage


def shape_of(rows: Matrix | Page) -> tuple[int, int]:
    """The numbers of rows and of features."""
    match rows:
        case Dense():
            return len(rows.values), rows.values.shape[1]
        case Sparse():
            return len(rows.starts) - 1, rows.width
        case DensePage():
            return len(rows.by_row), len(rows.by_column)
        case SparsePage():
            return len(rows.row_starts) - 1, len(rows.column_starts) - 1


def starts_from(counts: Array) -> I64:
    """The offsets of runs of these lengths: an exclusive prefix sum, and then the total."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts
