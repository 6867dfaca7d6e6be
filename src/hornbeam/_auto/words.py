"""Free text, which reaches the trees as the sum of its words' weights."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from hornbeam._auto.cross_validation import Fold
from hornbeam._auto.folds import FoldSplit
from hornbeam._auto.target_encoding import described_deviations
from hornbeam._engine import F32, F64, I64, Array

# Only ASCII is told apart, so that a model's exports need no tables of Unicode.
_WORD = re.compile("[0-9a-z\x80-\U0010ffff]+")
_LOWER_CASE = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
_LEAST_TEXTS = 30  # Fewer are names of categories, however long.
_LEAST_MEAN_WORDS = 1.5
_LEAST_USES, _MOST_SHARE = 3, 0.95  # Of the distinct texts, for a word to be kept.
_MOST_WORDS = 20_000
_PENALTY = 10.0  # In rows.
_ITERATIONS = 20


def words_in(text: str) -> set[str]:
    """The distinct words of a text."""
    return set(_WORD.findall(text.translate(_LOWER_CASE)))


def find_vocabulary(texts: Array) -> list[str]:
    """The sorted words that recur in a column's distinct texts. Short labels have none."""
    if texts.dtype != object or len(texts) < _LEAST_TEXTS:
        return []
    uses = Counter(word for text in texts for word in words_in(text))
    if uses.total() < _LEAST_MEAN_WORDS * len(texts):
        return []
    words = sorted(word for word in uses if _LEAST_USES <= uses[word] <= _MOST_SHARE * len(texts))
    return sorted(sorted(words, key=uses.__getitem__, reverse=True)[:_MOST_WORDS])


def _presence(texts: Array, places: dict[str, int]) -> Any:
    """A sparse array of which words each text has, with a last, empty row for a null."""
    found = [
        sorted(places[word] for word in words_in(str(text)) if word in places) for text in texts
    ]
    starts = np.cumsum([0, *map(len, found), 0])
    columns = np.array([place for each in found for place in each], np.int64)
    shape = len(texts) + 1, len(places)
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=shape)


def _rows_of(codes: Array) -> I64:
    return np.nan_to_num(codes, nan=-1).astype(np.int64)


@dataclass(frozen=True)
class WordScores:
    """Features of one column of text: the sums of the weights of the words that it has."""

    column: int
    words: list[str]
    weights: F32  # Words by features.

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    def transform(self, texts: Array, codes: Array) -> F32:
        """The features of rows that hold these codes of `texts`. A null has no words."""
        sums = _presence(texts, self._places) @ self.weights.astype(np.float64)
        return np.asarray(sums[_rows_of(codes)], np.float32)


class WordRegression:
    """A ridge regression of the target on the words of one column, for any fold."""

    def __init__(
        self, column: int, words: list[str], texts: Array, codes: Array, split: FoldSplit
    ) -> None:
        self.column, self._words, self._split = column, words, split
        places = {word: place for place, word in enumerate(words)}
        self._presence = _presence(texts, places)[_rows_of(codes)]

    def columns(self, fold: Fold) -> F32:
        """The scores of all rows. A training row's come from the other inner folds alone."""
        scores = self._presence @ self._fit(fold, fold.trained)
        inner = self._split.inner_folds(fold.trained, fold.random(self.column))
        for part in np.unique(inner):
            others = inner != part if self._split.times is None else inner < part
            rows = fold.trained[inner == part]
            scores[rows] = self._presence[rows] @ self._fit(fold, fold.trained[others])
        return np.asarray(scores, np.float32)

    def fitted(self, fold: Fold) -> WordScores:
        weights = self._fit(fold, fold.trained).astype(np.float32)
        return WordScores(self.column, self._words, weights)

    def scores(self, fitted: WordScores, rows: I64) -> F32:
        """The features that the fitted model gives these training rows."""
        return np.asarray(self._presence[rows] @ fitted.weights, np.float32)

    def _fit(self, fold: Fold, rows: I64) -> F64:
        deviations = described_deviations(fold)[rows]
        if not len(rows):
            return np.zeros((len(self._words), deviations.shape[1]))
        roots = np.sqrt(fold.weights[rows])
        design = sparse.diags_array(roots) @ self._presence[rows]
        # With columns of one size, few iterations are needed, and rare words converge too.
        units = 1 / np.sqrt(design.T @ roots + _PENALTY)
        design = sparse.vstack([design, sparse.eye_array(len(units)) * np.sqrt(_PENALTY)], "csr")
        design = design @ sparse.diags_array(units)
        targets = (np.append(each * roots, np.zeros(len(units))) for each in deviations.T)
        solutions = [lsqr(design, each, iter_lim=_ITERATIONS)[0] for each in targets]
        return np.asarray(np.column_stack(solutions) * units[:, None])
