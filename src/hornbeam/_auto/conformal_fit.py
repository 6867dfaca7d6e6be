"""Fitting the intervals to the errors that rows had while they were held out."""

import numpy as np

from hornbeam._auto.boosting import Boosting, LearningRateSchedule, mean_forest
from hornbeam._auto.cross_validation import CrossValidation
from hornbeam._auto.deadline import Deadline
from hornbeam._auto.folds import FoldSplit, periods_of
from hornbeam._auto.intervals import ConformalModel, TargetRange, central_margins
from hornbeam._auto.losses import Loss, Tweedie
from hornbeam._auto.problem import Problem
from hornbeam._auto.search import Search
from hornbeam._auto.targets import WeightedTarget
from hornbeam._auto.trend import Trend
from hornbeam._engine import F32, F64, Array

_PARAMS = {"max_depth": 4, "max_bin": 64, "min_child_weight": 20, "lambda": 30}
_SCHEDULE = LearningRateSchedule(0.15, 0.3, 40, 60)
_FOLDS, _MOST_ROWS, _PERIODS = 5, 200_000, 10
_LEAST_ROWS = 20  # With fewer, all errors are taken to be of one size.
_FLOOR = 0.02  # Of the mean error, since the gamma deviance of an exact fit is infinite.
_LEAST_AT_LIMIT, _LEAST_SHARE_AT_LIMIT = 5, 0.01  # Rows that show an extreme value to be a limit.
_LEAST_OF_A_SHARE = 0.5  # A target that stays below this may just be small, and not a share.


def range_of(y: Array, loss: Loss, has_time: bool, trend: Trend | None) -> TargetRange:
    """The limits that a target evidently has. Time may take it beyond any but 0."""
    if isinstance(loss, Tweedie):
        return TargetRange(0.0, None, is_whole=not (y % 1).any())

    def is_limit(value: float) -> bool:
        least = max(_LEAST_AT_LIMIT, _LEAST_SHARE_AT_LIMIT * len(y))
        return int(np.count_nonzero(y == value)) >= least and (value == 0 or not has_time)

    low, high = float(y.min()), float(y.max())
    lower = upper = None
    if is_limit(low):
        lower = low
    elif low >= 0 and (trend is None or (trend.slopes >= 0).all()):
        lower = 0.0
    if is_limit(high):
        upper = high
    elif low >= 0 and _LEAST_OF_A_SHARE < high <= 1 and trend is None:
        upper = 1.0
    return TargetRange(lower, upper)


def fit_conformal(
    problem: Problem, search: Search, margins: F64, limits: TargetRange, deadline: Deadline
) -> ConformalModel:
    """Fit to the blend's out-of-fold margins. Its forest reads them after the first inputs."""
    outer, loss = search.validation, problem.target.loss
    margins = central_margins(loss, margins)
    errors = outer.validated.outcomes - loss.means(margins)
    power = loss.power / 2 if isinstance(loss, Tweedie) else 0.0
    expected = np.exp(power * margins)
    sizes = np.abs(errors) / expected
    sizes += max(_FLOOR * sizes.mean(), 1e-12)
    if len(sizes) < _LEAST_ROWS:
        return ConformalModel([], power, _sorted(errors / expected), limits)

    by_fold = [search.inputs.matrix(search.first_sources, fold) for fold in outer.folds]
    inputs = np.hstack([outer.out_of_fold(by_fold), margins], dtype=np.float32)
    rows = problem.split.validated
    groups = problem.split.groups[rows]
    if problem.split.times is not None:
        # Neighbours in time err alike, so a model of sizes must be tried on whole periods.
        groups = periods_of(problem.split.times[rows], _PERIODS)
        inputs[:, :-1][:, np.flatnonzero(search.inputs.plain == problem.time)] = np.nan
    if len(np.unique(groups)) < 2:
        groups = rows
    zeros = np.zeros_like(sizes)
    target = WeightedTarget(Tweedie(2), sizes / sizes.mean(), np.ones(len(sizes)), zeros)
    random = outer.folds[0].random()
    split = FoldSplit.at_random(target.labels, groups, _FOLDS, _MOST_ROWS, random)
    validation = CrossValidation(target, split, lambda _: zeros, outer.folds[0].seed, outer.workers)
    boosting = Boosting(_PARAMS, _SCHEDULE, lambda _: inputs, lambda _: zeros)
    rounds, log_sizes = boosting.validate(validation, deadline)
    forest = mean_forest([boosting.refit(validation, validation.final_folds(1)[0], rounds)], 1.0)
    scores = (errors / expected)[split.validated] * np.exp(-log_sizes)
    return ConformalModel([forest], power, _sorted(scores), limits)


def _sorted(scores: F64) -> F32:
    return np.sort(scores[:, 0]).astype(np.float32)
