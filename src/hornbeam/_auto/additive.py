"""The additive model: a ridge fit of a linear spline per number and an effect per category."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hornbeam._auto.cross_validation import Fold
from hornbeam._auto.linear import fit_linear
from hornbeam._auto.target_encoding import GroupFinder, Grouping
from hornbeam._auto.targets import WeightedTarget
from hornbeam._engine import F32, F64, I64, Mask

_SEGMENTS = 4
_SEGMENT_SCALE = 0.3  # Relative to the linear term's, so that the knots are penalised more.
_REGRESSION_PENALTY, _CLASSES_PENALTY = 15.0, 4.5
_ITERATIONS = 20
_MOST_CELLS = 20_000_000  # Rows by terms by outputs. Trees need no help with more data.


class LinearSplines(NamedTuple):
    """The spline basis of all numeric features, with an entry in each array for each term.

    A term is `(clip(value, low, high) - centre) * slope`, or `absent` for a missing value.
    """

    features: I64
    lows: F32
    highs: F32
    centres: F32
    slopes: F32
    absent: F32

    @classmethod
    def of(cls, values: F32, is_number: Mask) -> "LinearSplines":
        terms = [
            (feature, *term)
            for feature in np.flatnonzero(is_number)
            for term in _terms(values[:, feature])
        ]
        features, *rest = np.array(terms, np.float64).reshape(-1, len(cls._fields)).T
        return cls(features.astype(np.int64), *(each.astype(np.float32) for each in rest))

    def terms(self, values: F32) -> F32:
        """The basis, as rows by terms."""
        own = values[:, self.features]
        scaled = (own.clip(self.lows, self.highs) - self.centres) * self.slopes
        return np.where(np.isnan(own), self.absent, scaled)


def _terms(column: F32) -> list[tuple[float, ...]]:
    """One feature's terms: a missing indicator, a linear term, and one for each segment."""
    present = column[~np.isnan(column)].astype(np.float64)
    terms: list[tuple[float, ...]] = [(0, 0, 0, 0, 1)] if 0 < len(present) < len(column) else []
    if not len(present):
        return terms
    knots = np.unique(np.quantile(present, np.linspace(0, 1, _SEGMENTS + 1), method="nearest"))
    spans = [(knots[0], knots[-1], 1.0)]
    if len(knots) > 2:
        spans += [(knots[at], knots[at + 1], _SEGMENT_SCALE) for at in range(len(knots) - 1)]
    for low, high, scale in spans:
        clipped = present.clip(low, high)
        if (deviation := clipped.std()) > np.finfo(np.float32).tiny:
            terms.append((low, high, clipped.mean(), scale / deviation, 0))
    return terms


@dataclass(frozen=True)
class AdditiveModel:
    """A linear model over the spline basis and one-hot categories."""

    splines: LinearSplines
    categories: Sequence[Grouping]
    coefficients: F64  # For the splines, then each category's groups, then the bias; by outputs.
    term_means: F64  # The mean of each of those terms in training.

    @cached_property
    def _finder(self) -> GroupFinder:
        return GroupFinder(self.categories)

    def margins(self, values: F32) -> F64:
        """Its part of the margins, as rows by outputs."""
        start = len(self.splines.features)
        margins = self.splines.terms(values) @ self.coefficients[:start] + self.coefficients[-1]
        for grouping, groups in zip(self.categories, self._finder.groups(values).T, strict=True):
            margins += self.coefficients[start:].take(groups, axis=0)
            start += grouping.size
        return np.asarray(margins)

    def shap_values(self, values: F32) -> F64:
        """Its SHAP values, as rows by outputs by features and then the bias."""
        sizes = [each.size for each in self.categories]
        nominal = np.repeat([each.features[0] for each in self.categories], np.array(sizes, int))
        owners = np.concatenate([self.splines.features, nominal, [values.shape[1]]])
        places = np.arange(len(owners)), owners.astype(np.int64)
        design, by_output = design_of(self.splines, self.categories, values), []
        for coefficients in self.coefficients.T:
            effects = sparse.csr_array((coefficients, places))
            means = self.term_means @ effects
            by_output.append((design @ effects).toarray() - means)
            by_output[-1][:, -1] += means.sum()
        return np.stack(by_output, axis=1)


def design_of(splines: LinearSplines, categories: Sequence[Grouping], values: F32) -> Any:
    """The design matrix, in CSR. A row has each spline term, its categories and the bias."""
    rows, count = len(values), len(splines.features)
    starts = np.cumsum([count, *(each.size for each in categories)])
    places = np.column_stack(
        [
            np.broadcast_to(np.arange(count), (rows, count)),
            *(start + each.groups(values) for start, each in zip(starts, categories, strict=False)),
            np.full(rows, starts[-1]),
        ]
    )
    entries = np.ones(places.shape)
    entries[:, :count] = splines.terms(values)
    parts = entries.ravel(), places.ravel(), np.arange(rows + 1) * places.shape[1]
    return sparse.csr_array(parts, shape=(rows, starts[-1] + 1))


def penalty_for(target: WeightedTarget) -> float:
    """The ridge penalty of the additive model's terms."""
    return _REGRESSION_PENALTY if target.loss.is_regression else _CLASSES_PENALTY


class AdditiveRegression:
    """Fits the additive model on any fold, once."""

    def __init__(self, splines: LinearSplines, categories: Sequence[Grouping], values: F32) -> None:
        self._splines, self._categories = splines, categories
        self._design = design_of(splines, categories, values)
        self._coefficients: dict[Fold, F64] = {}

    @classmethod
    def of(
        cls, values: F32, is_number: Mask, categories: Sequence[Grouping], outputs: int
    ) -> "AdditiveRegression | None":
        """None where the design matrix would be empty or too large."""
        if values.size * outputs > _MOST_CELLS:
            return None
        splines = LinearSplines.of(values, is_number)
        cells = len(values) * (len(splines.features) + len(categories)) * outputs
        return cls(splines, categories, values) if 0 < cells <= _MOST_CELLS else None

    def margins(self, fold: Fold) -> F64:
        """The margins of all rows, with the fold's start."""
        return np.asarray(fold.start + self._design @ self._fit(fold))

    def fitted(self, fold: Fold, weight: float) -> AdditiveModel:
        weights = fold.target.weights
        term_means = self._design.T @ weights / weights.sum()
        return AdditiveModel(self._splines, self._categories, self._fit(fold) * weight, term_means)

    def _fit(self, fold: Fold) -> F64:
        if fold not in self._coefficients:
            rows, penalty = fold.trained, penalty_for(fold.target)
            self._coefficients[fold] = fit_linear(
                self._design[rows], fold.target[rows], fold.start[rows], penalty, _ITERATIONS
            )
        return self._coefficients[fold]
