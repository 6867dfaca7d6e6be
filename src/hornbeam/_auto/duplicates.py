"""Duplicated rows, which are merged into one weighted row before any split is made.

A row with a copy in another fold is predicted from its own target, so early stopping, the target
encodings and the intervals would all trust a model that only memorises. But in a table of few
possible rows, equal rows are separate observations, and new rows will repeat them too. Those must
stay apart, or no held-out row would be like a training row.
"""

import numpy as np
import pandas as pd

from hornbeam._auto.targets import Target
from hornbeam._engine import F32, F64, I64, Array, Mask

_LEAST_DISTINCT_ROWS = 20  # Fewer cannot be cross-validated once merged.
_MOST_MEAN_COPIES = 10  # Discrete rows that repeat more often are a small population.
_MOST_CHANCE_MATCHES = 0.5
_MOST_DISAGREEMENT = 0.15
_USUAL_FREQUENCY = 0.75
_MOST_LABEL_FREQUENCY = 0.05  # A commoner value of a regression's target may well recur.


def merge_duplicates(values: F32, target: Target) -> tuple[F32, Target]:
    """Replace each set of copies with its first row, which takes the sum of their weights."""
    originals = _find_originals(values, target)
    kept = np.flatnonzero(originals == np.arange(len(values)))
    if len(kept) == len(values):
        return values, target
    weights = np.bincount(originals, target.weights)[kept]
    return values[kept], Target(target.loss, target.outcomes[kept], weights / weights.mean())


def _find_originals(values: F32, target: Target) -> I64:
    """For each row, the first row of which it is a copy, or else itself."""
    rows = np.arange(len(values))
    cells = _group_ids(values)  # Rows with equal features share a cell.
    if cells.max() == rows[-1]:
        return rows
    labels = _factorize(target.labels)
    groups = _factorize(cells * (labels.max() + 1) + labels)
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    if not _LEAST_DISTINCT_ROWS <= len(firsts) < len(rows):
        return rows
    is_copied = _are_copies(values[firsts], cells[firsts], labels[firsts], sizes, target.loss)
    return np.where(is_copied[groups], firsts[groups], rows)


def _are_copies(values: F32, cells: I64, labels: I64, sizes: I64, loss: str) -> Mask:
    """For each distinct row, which occurs `sizes` times, whether its repeats are copies.

    They are if its features would hardly recur by chance. Correlated columns make that estimate
    too low, but then equal features also come with different labels, which copies never have.
    """
    matches = _chance_matches(values)
    is_small_population = sizes.mean() > _MOST_MEAN_COPIES
    is_copied = matches <= (0 if is_small_population else _MOST_CHANCE_MATCHES)
    if _labels_vary(cells, labels, sizes, is_copied):
        is_copied[:] = False
    if loss == "squared" and _labels_vary(cells, labels, sizes, ~is_copied):
        # These features recur by chance, but a noisy number would not recur along with them.
        frequencies = _counts(labels) / len(labels)
        is_rare = frequencies <= _MOST_LABEL_FREQUENCY
        is_copied |= is_rare & (matches * frequencies <= _MOST_CHANCE_MATCHES)
    return is_copied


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


def _labels_vary(cells: I64, labels: I64, sizes: I64, among: Mask) -> bool:
    """Whether rows with equal features often differ in label, relative to any two rows."""
    cell_sizes = np.bincount(cells, sizes)[cells]
    repeated = among & (cell_sizes > 1)
    if not repeated.any():
        return False
    own, in_cell = sizes[repeated], cell_sizes[repeated]
    within_cells = np.average((in_cell - own) / (in_cell - 1), weights=own)
    overall = 1 - np.mean(_counts(labels) / len(labels))
    return bool(within_cells > _MOST_DISAGREEMENT * overall)


def _group_ids(values: F32) -> I64:
    """Number the distinct rows from 0, in order of appearance."""
    ids = np.zeros(len(values), np.int64)
    for column in values.T:
        codes = _factorize(column)
        ids = _factorize(ids * (codes.max() + 1) + codes)
        if ids[-1] == len(ids) - 1:  # All are distinct already.
            break
    return ids


def _factorize(column: Array) -> I64:
    return np.asarray(pd.factorize(column, use_na_sentinel=False)[0], np.int64)


def _counts(codes: I64) -> I64:
    """How often each row's code occurs."""
    return np.bincount(codes)[codes]
