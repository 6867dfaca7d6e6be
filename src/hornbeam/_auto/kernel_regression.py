"""Fitting the kernel model: Gaussian process regression, with learned length scales."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import minimize_scalar
from scipy.special import ndtri

from hornbeam._auto.cross_validation import CrossValidation, Fold
from hornbeam._auto.deadline import Deadline
from hornbeam._auto.kernel import (
    Curve,
    KernelModel,
    coordinates_of,
    matern,
    matern_slopes,
    squared_distances,
)
from hornbeam._auto.linear import fit_linear
from hornbeam._engine import F32, F64, I64, Mask

_SEGMENTS = 16
_MOST_CATEGORIES, _LEAST_CATEGORY_ROWS = 64, 3
_MOST_CURVES = 500
_ROWS_AT_ONCE = 512
# The search for length scales: Adam on the marginal likelihood of random samples of rows.
_SAMPLE, _RATE, _MOMENTUM, _MEMORY = 300, 0.25, 0.7, 0.9
_PRIOR_PRECISION = 0.1  # Of each logarithm, about its first value.
_FIRST_NOISE, _LEAST_NOISE = 0.2, 1e-3  # As shares of the signal's variance.
_CALIBRATION_PENALTY, _MOST_FACTOR = 1.0, 10.0
_ROWS_A_COEFFICIENT = 50  # With fewer, a calibration overfits the held-out rows.
_NEWTON_STEPS = 25

_Solver = Callable[[F64], tuple[F64, F64]]


class KernelConfig(NamedTuple):
    """The hyperparameters of one kernel model."""

    is_smooth: bool
    steps: int  # Of the search for length scales.
    most_exact: int  # With up to so many rows, each is a centre.
    sampled_centres: int  # With more, so many are. If none, there is no such model.


class _Scales(NamedTuple):
    """The logarithms of each coordinate's inverse length scale, and then of the noise."""

    logarithms: F64

    @property
    def factors(self) -> F32:
        return np.exp(self.logarithms[:-1]).astype(np.float32)

    @property
    def noise(self) -> float:
        return float(np.exp(self.logarithms[-1])) + _LEAST_NOISE


def curves_of(values: F32, is_number: Mask, is_nominal: Mask) -> list[Curve]:
    """Coordinates with a mean of 0 for the numbers and the common categories, unless too many."""
    curves: list[Curve] = []
    for feature in np.flatnonzero(is_number | is_nominal).tolist():
        make = _category_curves if is_nominal[feature] else _number_curves
        curves += make(feature, values[:, feature])
    if not 0 < len(curves) <= _MOST_CURVES:
        return []
    means = [np.float32(coordinates_of([each], values).mean()) for each in curves]
    return [
        curve._replace(heights=curve.heights - mean, absent=float(np.float32(curve.absent) - mean))
        for curve, mean in zip(curves, means, strict=True)
    ]


def _category_curves(feature: int, column: F32) -> list[Curve]:
    """An indicator for each common category."""
    codes, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    steps, peak = np.array([-1, 0, 1], np.float32), np.array([0, 1, 0], np.float32)
    return [
        Curve(feature, codes[at] + steps, peak, 0.0)
        for at in common
        if _LEAST_CATEGORY_ROWS <= counts[at] < len(column)
    ]


def _number_curves(feature: int, column: F32) -> list[Curve]:
    """An indicator of missing values, and the mean of the standard and the normal score."""
    present, curves = np.sort(column[~np.isnan(column)]).astype(np.float64), []
    if 0 < len(present) < len(column):
        curves.append(Curve(feature, np.zeros(1, np.float32), np.zeros(1, np.float32), 1.0))
    if not len(present) or present[0] == present[-1]:
        return curves
    knots = np.unique(np.quantile(present, np.linspace(0, 1, _SEGMENTS + 1), method="nearest"))
    if len(knots) == 2:
        heights, absent = np.array([0.0, 1.0]), 0.5
    else:
        ranks = np.searchsorted(present, knots) + np.searchsorted(present, knots, "right")
        normal = ndtri((ranks / (2 * len(present))).clip(0.005, 0.995))
        heights = normal + ((knots - present.mean()) / present.std()).clip(-4, 4)
        scores = np.interp(present, knots, heights)
        heights, absent = (heights - scores.mean()) / scores.std(), 0.0
    return [*curves, Curve(feature, knots.astype(np.float32), heights.astype(np.float32), absent)]


def _squared_distances(points: F32, centres: F32) -> F32:
    """Found in float64, since the root would magnify the rounding between close points."""
    return squared_distances(points.astype(np.float64), centres.astype(np.float64)).astype(
        np.float32
    )


def _calibrate(design: F64, validation: CrossValidation, has_random_folds: bool) -> F64:
    """The coefficients that turn out-of-fold values, and then a bias, into margins.

    They are fitted to the held-out targets, so few rows, or folds that are not random, get just one
    factor from 0 up. There a bias would learn the level of later rows, and a negative factor that
    of a held-out group, which is high where the other groups are low.
    """
    target, start = validation.validated, validation.start
    unit = np.zeros((design.shape[1], target.outputs))
    if has_random_folds and len(target) >= _ROWS_A_COEFFICIENT * unit.size:
        return fit_linear(design, target, start, _CALIBRATION_PENALTY, 50)
    unit[:-1] = np.eye(len(unit) - 1)  # Several quantiles share one value.
    values = design @ unit
    penalty = _CALIBRATION_PENALTY * target.dispersion(start) / target.weights.sum()

    def objective(factor: float) -> float:
        return float(target.score(start + factor * values) + penalty * factor**2 / 2)

    return float(minimize_scalar(objective, bounds=(0, _MOST_FACTOR)).x) * unit


class KernelRegression:
    """Fits the kernel model by least squares, and then scales it to the loss, out of fold."""

    def __init__(self, config: KernelConfig, curves: list[Curve], values: F32) -> None:
        self._config, self._curves, self._values = config, curves, values
        self._points = coordinates_of(curves, values).astype(np.float32)
        self._scales: list[_Scales] = []
        self._calibration = np.empty(0)

    def validate(
        self, validation: CrossValidation, deadline: Deadline, has_random_folds: bool
    ) -> F64 | None:
        """The out-of-fold margins, or None if time ran out or the kernel matrix is singular."""

        def of_fold(fold: Fold) -> tuple[_Scales, F64] | None:
            if deadline.has_passed():
                return None
            scales = self._search(fold)
            rows, coefficients = self._solve(fold, scales)
            held_out, centres = (self._points[x] * scales.factors for x in (fold.held_out, rows))
            return scales, self._likeness(held_out, centres) @ coefficients

        try:
            results = [each for each in validation.map(of_fold) if each is not None]
        except linalg.LinAlgError:
            return None
        if len(results) < len(validation.folds):
            return None
        self._scales = [scales for scales, _ in results]
        fitted = np.concatenate([each for _, each in results])
        design = np.column_stack([fitted, np.ones(len(fitted))])
        self._calibration = _calibrate(design, validation, has_random_folds)
        return np.asarray(validation.start + design @ self._calibration)

    def fitted(self, fold: Fold, weight: float) -> tuple[KernelModel, F64]:
        """The model on a final fold, with the folds' mean length scales, and its intercept."""
        scales = _Scales(np.mean([each.logarithms for each in self._scales], axis=0))
        rows, coefficients = self._solve(fold, scales)
        curves = [
            curve._replace(heights=curve.heights * factor, absent=float(curve.absent * factor))
            for curve, factor in zip(self._curves, scales.factors, strict=True)
        ]
        calibrated = (weight * coefficients @ self._calibration[:-1]).astype(np.float32)
        model = KernelModel(curves, self._values[rows], calibrated, self._config.is_smooth)
        return model, weight * self._calibration[-1]

    def _likeness(self, points: F32, centres: F32) -> F32:
        likeness = np.empty((len(points), len(centres)), np.float32)
        for start in range(0, len(points), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            squares = _squared_distances(points[rows], centres)
            likeness[rows] = matern(squares, self._config.is_smooth)
        return likeness

    def _solve(self, fold: Fold, scales: _Scales) -> tuple[I64, F64]:
        """The centres' rows and coefficients: by least squares, or for classes by the log loss."""
        rows, target = fold.trained, fold.target[fold.trained]
        points = self._points[rows] * scales.factors
        if target.loss.is_regression:
            centres, solve = self._ridge(fold, points, scales.noise)
            return centres, solve(fold.deviations[rows])[0]

        # Newton's method with a bound for the Hessian, so that all steps share one factorisation.
        variance = float(np.square(fold.deviations[rows]).mean())
        bound = 0.25 if target.outputs == 1 else 0.5
        centres, solve = self._ridge(fold, points, scales.noise * variance / bound)
        fitted = ahead = np.zeros((len(rows), target.outputs))
        for step in range(_NEWTON_STEPS):
            coefficients, better = solve(ahead + target.residuals(fold.start[rows] + ahead) / bound)
            fitted, ahead = better, better + step / (step + 3) * (better - fitted)  # Nesterov's.
        return centres, coefficients

    def _ridge(self, fold: Fold, points: F32, noise: float) -> tuple[I64, _Solver]:
        """The centres' rows, and what gives coefficients and fitted values for any targets."""
        weights, config = fold.weights[fold.trained, None], self._config
        if len(self._points) <= config.most_exact:
            noises = (noise / weights).clip(_LEAST_NOISE, 1e9)
            factor, noises = self._factorise(points, noises)

            def exactly(targets: F64) -> tuple[F64, F64]:
                solution = linalg.cho_solve(factor, targets.astype(np.float32), check_finite=False)
                return solution.astype(np.float64), targets - noises * solution

            return fold.trained, exactly

        # The subset of regressors: all rows are fitted, by the kernels of a sample of them.
        sample = fold.random().permutation(len(points))[: config.sampled_centres]
        centres, firsts = np.unique(points[sample], axis=0, return_index=True)
        design, normal = self._likeness(points, centres), self._likeness(centres, centres)
        np.fill_diagonal(normal, 1 + _LEAST_NOISE)
        gram = noise * normal.astype(np.float64)
        for start in range(0, len(points), 4 * _ROWS_AT_ONCE):
            block = slice(start, start + 4 * _ROWS_AT_ONCE)
            weighted = design[block] * np.sqrt(weights[block])
            gram += weighted.T @ weighted
        factor = linalg.cho_factor(gram)

        def by_sample(targets: F64) -> tuple[F64, F64]:
            moments = design.T @ (targets * weights).astype(np.float32)
            solution = linalg.cho_solve(factor, moments.astype(np.float64), check_finite=False)
            return solution, (design @ solution.astype(np.float32)).astype(np.float64)

        return fold.trained[sample[firsts]], by_sample

    def _factorise(self, points: F32, noises: F64) -> tuple[tuple[F32, bool], F64]:
        """Cholesky's factor of the noisy kernel matrix, with more noise if rounding needs it."""
        matrix = self._likeness(points, points)
        np.fill_diagonal(matrix, 1 + noises)
        try:
            return linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False), noises
        except linalg.LinAlgError:
            if noises.min() > 1:
                raise
        return self._factorise(points, np.maximum(noises, 10 * noises.min()))

    def _search(self, fold: Fold) -> _Scales:
        """The scales under which the fold's training rows are likeliest."""
        spread = float(self._points.var(axis=0).sum()) or 1.0
        factors = np.full(len(self._curves), 0.5 / np.sqrt(spread))
        first = np.log(np.append(factors, _FIRST_NOISE))
        logarithms, random, steps = first.copy(), fold.random(), self._config.steps
        mean, mean_square = np.zeros((2, len(first)))
        for step in range(1, steps + 1):
            rows = random.choice(fold.trained, min(_SAMPLE, len(fold.trained)), replace=False)
            gradient = self._likelihood_gradient(
                _Scales(logarithms), self._points[rows], fold.deviations[rows], fold.weights[rows]
            )
            gradient -= _PRIOR_PRECISION * (logarithms - first)
            mean += (1 - _MOMENTUM) * (gradient - mean)
            mean_square += (1 - _MEMORY) * (np.square(gradient) - mean_square)
            size = np.sqrt(mean_square / (1 - _MEMORY**step)) + 0.3
            logarithms += _RATE * (1 - step / (2 * steps)) * mean / (1 - _MOMENTUM**step) / size
        return _Scales(logarithms)

    def _likelihood_gradient(
        self, scales: _Scales, points: F32, deviations: F64, weights: F64
    ) -> F64:
        """By the logarithms of the scales, with the signal's variance at its best value."""
        points, noises = points * scales.factors, (scales.noise / weights).clip(_LEAST_NOISE, 1e9)
        squares = _squared_distances(points, points)
        matrix = matern(squares, self._config.is_smooth)
        np.fill_diagonal(matrix, 1 + noises)
        lower = linalg.lapack.spotri(linalg.cholesky(matrix, lower=True), lower=True)[0]
        inverse = lower + np.tril(lower, -1).T
        solved = inverse @ deviations.astype(np.float32)
        variance = float((solved * deviations).sum()) / len(points)
        if variance <= 1e-20:  # These rows are all alike.
            return np.zeros(len(scales.logarithms))
        # Twice the derivative of the log likelihood by each entry of the matrix.
        by_entry = solved @ solved.T / variance - inverse
        by_noise = float(by_entry.diagonal() @ noises) / 2
        by_entry *= matern_slopes(squares, self._config.is_smooth)
        np.fill_diagonal(by_entry, 0)
        by_factor = by_entry.sum(axis=1) @ np.square(points) - (by_entry @ points * points).sum(0)
        return np.append(2 * by_factor, by_noise)
