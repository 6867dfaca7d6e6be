"""A linear trend in time, which carries on where trees would stay level."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hornbeam._auto.additive import LinearSplines, design_of, penalty_for
from hornbeam._auto.linear import fit_linear
from hornbeam._auto.losses import Pinball, SquaredError
from hornbeam._auto.target_encoding import Grouping
from hornbeam._auto.targets import WeightedTarget
from hornbeam._engine import F32, F64, I64, Mask

_MOST_CELLS = 2_000_000  # Of features, which are plenty for one slope.
_ITERATIONS = 50
_TIME_SCALE = 100.0  # A term that is so much larger than the others is all but unpenalised.


class Trend(NamedTuple):
    """A part of the margins: `(feature - end) * slopes`, or 0 where the time is missing."""

    feature: int
    middle: float  # The mean time in training.
    end: float  # The last.
    slopes: F64  # For each output.

    def margins(self, values: F32) -> F64:
        elapsed = np.nan_to_num(values[:, self.feature].astype(np.float64) - self.end)
        return np.outer(elapsed, self.slopes)

    def shap_values(self, values: F32) -> F64:
        """Its SHAP values, as rows by outputs by features and then the bias."""
        contributions = np.zeros((len(values), len(self.slopes), values.shape[1] + 1))
        contributions[..., -1] = (self.middle - self.end) * self.slopes
        contributions[..., self.feature] = self.margins(values) - contributions[..., -1]
        return contributions


class TrendFit(NamedTuple):
    """A trend, and the intercept that goes with it."""

    trend: Trend
    intercept: F64


def fit_trend(
    values: F32,
    feature: int,
    is_number: Mask,
    categories: list[Grouping],
    target: WeightedTarget,
    rows: I64,
) -> TrendFit:
    """Fit to these rows, beside additive effects, so that a season is not taken for a trend."""
    rows = rows[:: 1 + len(rows) * values.shape[1] // _MOST_CELLS]
    values, target = values[rows], target[rows]
    times = values[:, feature].astype(np.float64)
    unit = (times.std() or 1.0) / _TIME_SCALE
    splines = LinearSplines.of(values, is_number & (np.arange(len(is_number)) != feature))
    terms = [((times - times.mean()) / unit)[:, None], design_of(splines, categories, values)]
    # Least squares finds a slope that quantiles share far better than their own loss does.
    smooth = replace(target, loss=SquaredError()) if isinstance(target.loss, Pinball) else target
    design, start = sparse.hstack(terms, "csr"), smooth.offsets + smooth.intercept
    slopes = fit_linear(design, smooth, start, penalty_for(smooth), _ITERATIONS)[0] / unit
    trend = Trend(
        feature, float(times.mean()), float(times.max()), np.resize(slopes, target.outputs)
    )

    # The search for the intercept starts where it was before, at the mean time.
    guess = target.intercept + slopes * (trend.end - trend.middle)
    start = target.offsets + trend.margins(values) + guess
    correction = fit_linear(np.ones((len(rows), 1)), target, start, 0, _ITERATIONS)[0]
    return TrendFit(trend, guess + correction + target.shift(start + correction))
