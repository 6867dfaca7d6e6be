"""Target encoding: the target's mean within each category, or each value of a feature cross."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hornbeam._auto.cross_validation import Fold
from hornbeam._auto.folds import INNER_FOLDS, FoldSplit
from hornbeam._engine import F32, F64, I64, U32, Array

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_NAN_BITS = 0x7FC00000
_COMMON = 50  # Rows in a group, from which one row hardly moves its mean.
_MOST_CLASSES_DESCRIBED = 8  # Each takes an input.
_SHRINKAGE_RANGE = (0.5, 100)


def keys_of(values: F32, features: tuple[int, ...]) -> I64:
    """A hash of each row's values. Stored models hold these, so it must never change."""
    keys = np.zeros(len(values), np.uint64)
    for feature in features:
        keys = keys * _MIXER + _bits(values[:, feature])
    return keys.view(np.int64)


def _bits(values: F32) -> U32:
    """The values' bits, with one pattern for all NaNs and one for both zeros."""
    return np.where(np.isnan(values), _NAN_BITS, (values + np.float32(0)).view(np.uint32))


@dataclass(frozen=True)
class Grouping:
    """The distinct combinations of some features' values, each of which is a group of rows."""

    features: tuple[int, ...]
    keys: I64  # Ascending: one for each group that training had.
    values: F32 | None = None  # Groups by features. Release 0.1 kept only the keys of a cross.

    @classmethod
    def of(cls, values: F32, features: tuple[int, ...]) -> "Grouping":
        """The groups among rows of all features."""
        return cls.of_values(features, values[:, features])

    @classmethod
    def of_values(cls, features: tuple[int, ...], own: F32) -> "Grouping":
        """The groups among rows of these features alone."""
        keys, firsts = np.unique(keys_of(own, tuple(range(len(features)))), return_index=True)
        return cls(features, keys, own[firsts])

    @property
    def size(self) -> int:
        """The number of groups, with a last one for all that training did not have."""
        return len(self.keys) + 1

    def groups(self, values: F32) -> I64:
        """Each row's group."""
        keys = keys_of(values, self.features)
        places = np.searchsorted(self.keys, keys)
        return np.where(self.keys.take(places, mode="clip") == keys, places, len(self.keys))


class GroupFinder:
    """Finds the groups of several groupings in one pass, which a single row needs to be quick."""

    def __init__(self, groupings: Sequence[Grouping]) -> None:
        # A key is a sum of its features' bits times powers of the mixer. One more power, and then
        # the grouping's number, make it a key among those of all groupings.
        shape = len(groupings), max((len(each.features) for each in groupings), default=0)
        self._features, self._factors = np.zeros(shape, np.intp), np.zeros(shape, np.uint64)
        for at, each in enumerate(groupings):
            count = len(each.features)
            self._features[at, :count] = each.features
            self._factors[at, :count] = np.cumprod(np.full(count, _MIXER))[::-1]
        self._numbers = np.arange(len(groupings), dtype=np.uint64)
        self._others = np.array([len(each.keys) for each in groupings], np.int64)
        own = np.concatenate([np.empty(0, np.int64), *(each.keys for each in groupings)])
        keys = own.view(np.uint64) * _MIXER + np.repeat(self._numbers, self._others)
        order, firsts = np.argsort(keys), np.cumsum(self._others) - self._others
        self._keys, self._groups = keys[order], order - np.repeat(firsts, self._others)[order]

    def groups(self, values: F32) -> I64:
        """Rows by groupings: what each one's `groups` gives."""
        keys = (_bits(values[:, self._features]) * self._factors).sum(axis=2) + self._numbers
        places = np.searchsorted(self._keys, keys)
        is_known = self._keys.take(places, mode="clip") == keys
        return np.where(is_known, self._groups.take(places, mode="clip"), self._others)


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
    table: F32  # Groups by inputs.

    @property
    def features(self) -> tuple[int, ...]:
        return self.grouping.features

    @property
    def width(self) -> int:
        return int(self.table.shape[1])


def described_deviations(fold: Fold) -> F64:
    """The fold's deviations, but of many classes only those of the commonest."""
    return fold.deviations[
        :, np.argsort(-fold.target.mean, kind="stable")[:_MOST_CLASSES_DESCRIBED]
    ]


class TargetEncoder:
    """Encodes the groups of some features for any fold, from that fold's training rows.

    A row of a small group would find its own target in the mean, so it gets that of the other
    inner folds. Large groups keep one value each: from the noise between inner folds, trees would
    learn the rows' targets too. Where rows come in time, each gets the mean of earlier periods.
    """

    def __init__(
        self, values: F32, features: tuple[int, ...], split: FoldSplit, prior: float | None = None
    ) -> None:
        """`prior` is the shrinkage in rows. By default, it is estimated."""
        self.grouping, self._split, self._prior = Grouping.of(values, features), split, prior
        self._groups = self.grouping.groups(values)
        # Rows that must share a fold, such as one patient's, count once.
        distinct = np.unique(self._groups * len(values) + split.groups) // len(values)
        self._is_rare = np.bincount(distinct, minlength=self.grouping.size) < _COMMON

    def columns(self, fold: Fold) -> F32:
        """The inputs of all rows."""
        rows, own, size = fold.trained, self._groups[fold.trained], self.grouping.size
        terms, counts = self._terms(fold), np.bincount(own, minlength=size)
        inner = self._split.inner_folds(rows, fold.random(*self.grouping.features))
        by_part = sums_by(own * INNER_FOLDS + inner, terms, size * INNER_FOLDS)
        by_part = by_part.reshape(size, INNER_FOLDS, -1)
        by_group = by_part.sum(axis=1)
        prior = self._shrinkage(terms, by_group)
        columns = _table(by_group, prior, counts)[self._groups]
        if self._split.times is not None:
            earlier = np.cumsum(by_part, axis=1) - by_part
            columns[rows] = _table(earlier[own, inner], prior, counts[own])
            return columns
        rare = np.flatnonzero(self._is_rare[own])
        others = by_group[own[rare]] - by_part[own[rare], inner[rare]]
        columns[rows[rare]] = _table(others, prior, counts[own[rare]] - 1)
        return columns

    def fitted(self, fold: Fold) -> TargetEncoding:
        own, terms, size = self._groups[fold.trained], self._terms(fold), self.grouping.size
        by_group = sums_by(own, terms, size)
        prior, counts = self._shrinkage(terms, by_group), np.bincount(own, minlength=size)
        return TargetEncoding(self.grouping, _table(by_group, prior, counts))

    def _terms(self, fold: Fold) -> F64:
        """Each training row's weighted deviations, and then its weight."""
        weights = fold.weights[fold.trained, None]
        return np.hstack([described_deviations(fold)[fold.trained] * weights, weights])

    def _shrinkage(self, terms: F64, by_group: F64) -> float:
        if self._prior is not None:
            return self._prior
        squares = float((np.square(terms[:, :-1]) / terms[:, -1:]).sum())
        return shrinkage(by_group[:, :-1], by_group[:, -1], squares, len(terms))


def _table(sums: F64, prior: float, counts: Array) -> F32:
    return np.column_stack([sums[:, :-1] / (sums[:, -1:] + prior), counts]).astype(np.float32)
