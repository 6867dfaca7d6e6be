"""Generated features: the sum, difference, product or ratio of two numbers, and their search."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

from hornbeam._auto.deadline import Deadline
from hornbeam._auto.workers import Workers
from hornbeam._engine import F32, F64, I64, Mask

OPERATIONS = {"-": np.subtract, "/": np.divide, "*": np.multiply, "+": np.add}

_BINS = 16
_LEAST_VALUES = 5  # A feature with fewer is as well served by splits.
_LEAST_ROWS, _MOST_ROWS = 10 * _BINS, 6000
_MOST_FEATURES = 64
_AT_ONCE = 100
_SHORTLIST = 150
_LEAST_SCORE = 2.0  # In standard deviations of a useless formula's score.
_SHRINKAGE = 0.7


class Formula(NamedTuple):
    """An input that combines two features in float32. It is missing where that is not finite."""

    operation: str
    features: tuple[int, int]

    @property
    def width(self) -> int:
        return 1

    def transform(self, values: F32) -> F32:
        """Its column, for rows of features."""
        left, right = self.features
        with np.errstate(all="ignore"):
            result = OPERATIONS[self.operation](values[:, left], values[:, right])
        return np.where(np.isfinite(result), result, np.float32(np.nan))[:, None]


def find_formulas(
    values: F32,
    is_number: Mask,
    residuals: F64,
    most: int,
    random: np.random.Generator,
    workers: Workers,
    deadline: Deadline,
) -> list[Formula]:
    """Greedily, the formulas whose quantiles explain most of the weighted, held-out `residuals`."""
    rows = random.permutation(len(values))[: min(_MOST_ROWS, len(values) // _BINS * _BINS)]
    if len(rows) < _LEAST_ROWS:
        return []
    values = np.asfortranarray(values[rows])
    left = (residuals[rows] - residuals[rows].mean(axis=0)).astype(np.float32)

    def orders(formulas: list[Formula]) -> I64:
        return np.argsort([each.transform(values)[:, 0] for each in formulas], axis=1)

    def screen(formulas: list[Formula]) -> F32:
        if deadline.has_passed():
            return np.zeros(len(formulas), np.float32)
        return _scores(orders(formulas), left)

    features = _varied_features(values, is_number, left)
    pairs = itertools.combinations(features, 2)
    candidates = [Formula(operation, pair) for pair in pairs for operation in OPERATIONS]
    if not candidates:
        return []
    batches = [candidates[at : at + _AT_ONCE] for at in range(0, len(candidates), _AT_ONCE)]
    scores = np.concatenate(workers.map(screen, batches))
    shortlist = [candidates[at] for at in np.argsort(-scores, kind="stable")[:_SHORTLIST]]

    chosen: list[Formula] = []
    ordered = orders(shortlist)
    while shortlist and len(chosen) < most:
        scores = _scores(ordered, left)
        best = int(scores.argmax())
        if scores[best] < _LEAST_SCORE:
            break
        bins = ordered[best].reshape(_BINS, -1)
        left[bins] -= _SHRINKAGE * left[bins].mean(axis=1, keepdims=True)
        chosen.append(shortlist.pop(best))
        ordered = np.delete(ordered, best, axis=0)
    return chosen


def _varied_features(values: F32, is_number: Mask, residuals: F32) -> list[int]:
    """The numbers with enough values. Of very many, those that say most of the residuals' size."""
    features = [
        feature
        for feature in np.flatnonzero(is_number).tolist()
        if len(pd.unique(values[:, feature])) >= _LEAST_VALUES
    ]
    if len(features) <= _MOST_FEATURES:
        return features
    sizes = (np.abs(residuals) - np.abs(residuals).mean(axis=0)).astype(np.float32)
    scores = _scores(np.argsort(values[:, features].T, axis=1), sizes)
    return sorted(features[at] for at in np.argsort(-scores, kind="stable")[:_MOST_FEATURES])


def _scores(orders: I64, residuals: F32) -> F32:
    """For each order of the rows, the standardised score test that its quantiles differ in mean."""
    terms = np.zeros(len(orders), np.float32)
    for column in np.ascontiguousarray(residuals.T):
        binned = column[orders].reshape(len(orders), _BINS, -1)
        floor = 0.1 * column.var() * binned.shape[2] + np.finfo(np.float32).tiny
        variances = np.einsum("fbi,fbi->fb", binned, binned) + floor
        terms += (np.square(binned.sum(axis=2)) / variances).sum(axis=1)
    freedom = _BINS * residuals.shape[1]
    return np.asarray((terms - freedom) / np.sqrt(2 * freedom), np.float32)
