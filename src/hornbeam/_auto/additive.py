"""The additive model: a ridge fit of a linear spline per number and an effect per category."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hornbeam._api.fitted import linear_weights
from hornbeam._auto.cross_validation import CrossValidation, LearningRateSchedule
from hornbeam._auto.deadline import Deadline
from hornbeam._auto.target_encoding import Grouping
from hornbeam._auto.targets import WeightedTarget
from hornbeam._engine import F32, F64, I64, Mask

_SEGMENTS = 4
_SEGMENT_SCALE = 0.3  # Relative to the linear term's, so that the knots are penalised more.
_PENALTY = {"squared": 15.0, "binary": 4.5, "classes": 4.5}
_SCHEDULE = LearningRateSchedule(0.8, 0.8, 15)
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
    def of(cls, values: F32, is_nominal: Mask) -> "LinearSplines":
        terms = [
            (feature, *term)
            for feature in np.flatnonzero(~is_nominal)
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
    coefficients: F64  # For the splines, then each category's groups, then the bias; by outputs.
    term_means: F64  # The mean of each of those terms in training.

    def design(self, values: F32, categories: Sequence[Grouping]) -> Any:
        return _design(self.splines, values, categories)

    def margins(self, design: Any) -> F64:
        return np.asarray(design @ self.coefficients)


def _design(splines: LinearSplines, values: F32, categories: Sequence[Grouping]) -> Any:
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
    entries = np.ones(places.shape, np.float32)
    entries[:, :count] = splines.terms(values)
    parts = entries.ravel(), places.ravel(), np.arange(rows + 1) * places.shape[1]
    return sparse.csr_array(parts, shape=(rows, starts[-1] + 1))


class AdditiveFit(NamedTuple):
    """The additive model, with its margins on the training table."""

    model: AdditiveModel  # The folds' mean, without the prior.
    fold_margins: list[F64]  # Each fold's margins for all rows.
    margins: F64  # Out of fold.


def fit_additive(
    values: F32,
    is_nominal: Mask,
    categories: Sequence[Grouping],
    target: WeightedTarget,
    validation: CrossValidation,
    deadline: Deadline,
) -> AdditiveFit | None:
    """Fit on each fold. Returns None where the design matrix would be empty or too large."""
    if values.size * target.outputs > _MOST_CELLS:
        return None
    splines = LinearSplines.of(values, is_nominal)
    cells = len(values) * (len(splines.features) + len(categories)) * target.outputs
    if not 0 < cells <= _MOST_CELLS:
        return None
    design = _design(splines, values, categories)
    terms, penalty = design[:, :-1], _PENALTY[target.loss] / len(validation.folds.trained[0])
    params = {"booster": "gblinear", "lambda": penalty}
    boosted = validation.boost(target, lambda _: terms, params, _SCHEDULE, deadline)
    weights = np.array([linear_weights(each) for each in boosted.boosters], np.float64)
    fold_margins = [target.prior + design @ each for each in weights]
    term_means = design.T @ target.weights / target.weights.sum()
    return AdditiveFit(
        AdditiveModel(splines, weights.mean(axis=0), term_means), fold_margins, boosted.margins
    )
