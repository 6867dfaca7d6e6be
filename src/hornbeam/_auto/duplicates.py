"""Duplicated rows, which must not fall in different folds.

A row with a copy in another fold is predicted from its own target, so early stopping, the target
encodings and the intervals would all trust a model that only memorises. But in a table of few
possible rows, equal rows are separate observations, and new rows will repeat them too. Those must
stay apart, or no held-out row would be like a training row.

Exact copies are merged into one weighted row. Rows that differ only in an id, or only in their
target, are kept, and are grouped into one fold.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from hornbeam._auto.targets import WeightedTarget
from hornbeam._engine import F32, F64, I64, Array, Mask, warn

_LEAST_DISTINCT_ROWS = 20  # Fewer cannot be cross-validated once merged.
_LEAST_ROWS_TO_JUDGE = 10  # Fewer say nothing of their columns' frequencies.
_MOST_MEAN_COPIES = 10  # Discrete rows that repeat more often are a small population.
_MOST_CHANCE_MATCHES = 0.5
_MOST_DISAGREEMENT = 0.15
_USUAL_FREQUENCY = 0.75
_MOST_LABEL_FREQUENCY = 0.05  # A commoner value of a regression's target may well recur.
_OVERSAMPLING_RATIO = 3


def merge_duplicates(values: F32, target: WeightedTarget) -> tuple[F32, WeightedTarget]:
    """Replace each set of copies with its first row, which takes the sum of their weights."""
    distinct = _DistinctRows(values, target)
    originals = distinct.originals()
    kept = np.flatnonzero(originals == np.arange(len(values)))
    if distinct.may_be_copies and 2 * len(kept) > len(values):
        warn(
            "Most rows repeat others, in features and target, and are taken as separate "
            "observations. If they are copies, validation_loss_ and any intervals are optimistic: "
            "keep one of each, and give their counts as sample_weight."
        )
    if len(kept) == len(values):
        return values, target
    weights = np.bincount(originals, target.weights)[kept]
    merged = replace(target[kept], weights=weights / weights.mean())
    return values[kept], merged


def fold_groups(values: F32, target: WeightedTarget, is_row_id: Mask) -> I64:
    """A group for each row of a merged table, such that a group's rows must share a fold.

    They are copies but for their ids, or else they are measurements of one subject: they share all
    of their features, among which is a fraction that no other row has.
    """
    if is_row_id.any():
        values = values[:, ~is_row_id]
        groups = _DistinctRows(values, target).originals()
    else:
        groups = np.arange(len(values))
    cells = _row_codes(values)
    _, firsts, sizes = np.unique(cells, return_index=True, return_counts=True)
    if len(firsts) < _LEAST_DISTINCT_ROWS or not 1 < sizes.mean() <= _MOST_MEAN_COPIES:
        return groups
    is_subject = _chance_matches(values[firsts]) == 0
    return np.where(is_subject[cells], firsts[cells], groups)


class _DistinctRows:
    """A table's distinct rows, by features and target, and the evidence on why they repeat."""

    def __init__(self, values: F32, target: WeightedTarget) -> None:
        if target.offsets.any():
            values = np.hstack([values, target.offsets], dtype=np.float32)
        cells = _row_codes(values)  # Rows with equal features share a cell.
        labels = _factorize(target.labels)
        self._codes = _factorize(cells * (labels.max() + 1) + labels)
        _, self._firsts, self._sizes = np.unique(self._codes, return_index=True, return_counts=True)
        self._cells, self._labels = cells[self._firsts], labels[self._firsts]
        self._is_copied = np.zeros(len(self._firsts), np.bool_)
        self.may_be_copies = False
        """Whether most rows look like copies, even if there are too few others to be sure."""

        if _LEAST_ROWS_TO_JUDGE <= len(self._firsts) < len(values):
            self._judge(values[self._firsts], is_regression=target.loss.is_regression)

    def originals(self) -> I64:
        """For each row of the table, the first row of which it is a copy, or else itself."""
        rows = np.arange(len(self._codes))
        return np.where(self._is_copied[self._codes], self._firsts[self._codes], rows)

    def _judge(self, values: F32, is_regression: bool) -> None:
        """Decide, for each distinct row, whether its repeats are copies.

        They are if its features would hardly recur by chance. Correlated columns make that estimate
        too low, but then equal features also come with different labels, which copies never have.
        """
        matches, sizes = _chance_matches(values), self._sizes
        is_unlikely = matches <= _MOST_CHANCE_MATCHES
        repeats = int((sizes[is_unlikely] - 1).sum())
        self.may_be_copies = 2 * repeats > len(self._codes) and not self._labels_vary(is_unlikely)
        if len(sizes) < _LEAST_DISTINCT_ROWS:
            return
        # Chance does not give every row a multiple of one count, as repeating a table does.
        is_small_population = sizes.mean() / np.gcd.reduce(sizes) > _MOST_MEAN_COPIES
        is_copied = matches == 0 if is_small_population else is_unlikely
        if self._labels_vary(is_copied):
            is_copied[:] = False
        if not is_regression:
            is_copied |= self._in_oversampled_class(values)
        elif self._labels_vary(~is_copied):
            # These features recur by chance, but a noisy number would not recur along with them.
            frequencies = _counts(self._labels) / len(sizes)
            is_rare = frequencies <= _MOST_LABEL_FREQUENCY
            is_copied |= is_rare & (matches * frequencies <= _MOST_CHANCE_MATCHES)
        self._is_copied = is_copied

    def _labels_vary(self, among: Mask) -> bool:
        """Whether rows with equal features often differ in label, relative to any two rows."""
        cell_sizes = np.bincount(self._cells, self._sizes)[self._cells]
        repeated = among & (cell_sizes > 1)
        if not repeated.any():
            return False
        own, in_cell = self._sizes[repeated], cell_sizes[repeated]
        within_cells = np.average((in_cell - own) / (in_cell - 1), weights=own)
        overall = 1 - np.mean(_counts(self._labels) / len(self._labels))
        return bool(within_cells > _MOST_DISAGREEMENT * overall)

    def _in_oversampled_class(self, values: F32) -> Mask:
        """Which rows are of a class whose rows repeat far more often than chance would have it.

        Chance is measured twice: by the class with most distinct rows, which shows the effect of
        correlated columns, and by the class's own frequencies, since it may have few possible rows.
        """
        labels, is_repeated = self._labels, self._sizes > 1
        usual = is_repeated[labels == np.bincount(labels).argmax()].mean()
        is_oversampled = np.zeros(len(labels), np.bool_)
        for label in np.flatnonzero(np.bincount(labels, is_repeated) >= _LEAST_ROWS_TO_JUDGE):
            members = labels == label
            by_chance = np.mean(-np.expm1(-_chance_matches(values[members])))
            if is_repeated[members].mean() > _OVERSAMPLING_RATIO * max(usual, by_chance):
                is_oversampled |= members
        return is_oversampled


def _chance_matches(values: F32) -> F64:
    """How many of these distinct rows would have each one's features, were columns independent.

    A fraction that no other row has is a measurement, which cannot recur at all. A column's usual
    value is no evidence, since the zeros of one-hot columns all follow from the one.
    """
    matches = np.full(len(values), float(len(values)))
    for column in values.T:
        is_fraction = column % 1 > 0
        frequencies = (_counts(_factorize(column)) - is_fraction) / len(values)
        matches *= np.where(frequencies > _USUAL_FREQUENCY, 1, frequencies)
    return matches


def _row_codes(values: F32) -> I64:
    """Number the distinct rows from 0, in order of appearance."""
    codes = np.zeros(len(values), np.int64)
    for column in values.T:
        own = _factorize(column)
        codes = _factorize(codes * (own.max() + 1) + own)
        if codes[-1] == len(codes) - 1:  # All are distinct already.
            break
    return codes


def _factorize(column: Array) -> I64:
    return np.asarray(pd.factorize(column, use_na_sentinel=False)[0], np.int64)


def _counts(codes: I64) -> I64:
    """How often each row's code occurs."""
    return np.bincount(codes)[codes]
