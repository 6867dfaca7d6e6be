"""Target encoding: the target's mean within each category, or each value of a feature cross."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hornbeam._auto.cross_validation import FoldSplit
from hornbeam._engine import F32, F64, I64, Array

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_NAN_BITS = 0x7FC00000
_COMMON = 50  # Rows in a group, from which one row hardly moves its mean.
_INNER_FOLDS = 5
_SHRINKAGE_RANGE = (0.5, 100)


def keys_of(values: F32, features: tuple[int, ...]) -> I64:
    """A hash of each row's values. Stored models hold these, so it must never change."""
    keys = np.zeros(len(values), np.uint64)
    for feature in features:
        column = values[:, feature] + np.float32(0)  # Which turns -0 into 0.
        keys = keys * _MIXER + np.where(np.isnan(column), _NAN_BITS, column.view(np.uint32))
    return keys.view(np.int64)


@dataclass(frozen=True)
class Grouping:
    """The distinct combinations of some features' values, each of which is a group of rows."""

    features: tuple[int, ...]
    keys: I64  # Ascending: one for each group that training had.

    @classmethod
    def of(cls, values: F32, features: tuple[int, ...]) -> "Grouping":
        return cls(features, np.sort(pd.unique(keys_of(values, features))))

    @property
    def size(self) -> int:
        """The number of groups, with a last one for all that training did not have."""
        return len(self.keys) + 1

    def groups(self, values: F32) -> I64:
        """Each row's group."""
        keys = keys_of(values, self.features)
        places = np.searchsorted(self.keys, keys)
        return np.where(self.keys.take(places, mode="clip") == keys, places, len(self.keys))


def sums_by(groups: I64, columns: F64, size: int) -> F64:
    """The sum of each column within each of `size` groups."""
    return np.stack([np.bincount(groups, column, size) for column in columns.T], axis=1)


def shrinkage(sums: F64, totals: F64, squares: float, rows: int) -> float:
    """The variance within groups over that between them, by the method of moments.

    A group's best estimate is its mean with that many more rows at the overall mean.
    `sums` and `squares` are of deviations from the overall mean, and `totals` are of weights.
    """
    filled, whole = totals > 0, float(totals.sum())
    count = int(filled.sum())
    explained = float((np.square(sums[filled]).sum(axis=1) / totals[filled]).sum())
    within = max(squares - explained, 0) / max(rows - count, 1)
    between = (explained - (count - 1) * within) / max(
        whole - float(np.square(totals).sum()) / whole, 1
    )
    is_known = between > 0 and rows > count
    return float(np.clip(within / between if is_known else np.inf, *_SHRINKAGE_RANGE))


class TargetEncoding(NamedTuple):
    """The trees' inputs for each group: its shrunken mean deviations, and its count of rows."""

    grouping: Grouping
    tables: F32  # Folds by groups by columns. A fold's comes from its training rows alone.


class EncodingFit(NamedTuple):
    """A target encoding, with the out-of-fold values that its own training rows get."""

    encoding: TargetEncoding
    columns: list[F32]  # For each fold, all rows by columns.


def fit_target_encoding(
    grouping: Grouping,
    values: F32,
    deviations: F64,
    weights: F64,
    folds: FoldSplit,
    random: np.random.Generator,
) -> EncodingFit:
    """Encode the groups once for each fold, from that fold's training rows.

    A row of a small group would find its own target in the mean, so it gets that of the other
    inner folds. Large groups keep one value each: from the noise between inner folds, trees would
    learn the rows' targets too.
    """
    groups, size, tables, columns = grouping.groups(values), grouping.size, [], []
    for rows in folds.trained:
        own, weighted = groups[rows], deviations[rows] * weights[rows, None]
        parts = own * _INNER_FOLDS + folds.inner_folds(rows, _INNER_FOLDS, random)
        terms = np.column_stack([weighted, weights[rows]])
        by_part = sums_by(parts, terms, size * _INNER_FOLDS)
        by_group = by_part.reshape(size, _INNER_FOLDS, -1).sum(axis=1)
        squares = float((weighted * deviations[rows]).sum())
        prior = shrinkage(by_group[:, :-1], by_group[:, -1], squares, len(rows))
        counts = np.bincount(own, minlength=size)
        tables.append(_table(by_group, prior, counts))
        columns.append(tables[-1][groups])
        rare = np.flatnonzero(counts[own] < _COMMON)
        others = by_group[own[rare]] - by_part[parts[rare]]
        columns[-1][rows[rare]] = _table(others, prior, counts[own[rare]] - 1)
    return EncodingFit(TargetEncoding(grouping, np.stack(tables)), columns)


def _table(sums: F64, prior: float, counts: Array) -> F32:
    return np.column_stack([sums[:, :-1] / (sums[:, -1:] + prior), counts]).astype(np.float32)
