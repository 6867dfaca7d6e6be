"""A whole fit: search for members, blend them, and fit those with any weight on all rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam._auto.additive import AdditiveModel, AdditiveRegression
from hornbeam._auto.boosting import mean_forest
from hornbeam._auto.conformal_fit import fit_conformal, range_of
from hornbeam._auto.cross_validation import Fold
from hornbeam._auto.deadline import Deadline
from hornbeam._auto.ensemble import Ensemble
from hornbeam._auto.inputs import TrainedForest
from hornbeam._auto.kernel_regression import KernelRegression
from hornbeam._auto.losses import average
from hornbeam._auto.portfolio import Effort
from hornbeam._auto.problem import Problem
from hornbeam._auto.search import ForestPlan, Search, Trial
from hornbeam._auto.state import AutoState, TrialRecord
from hornbeam._auto.targets import TargetScale
from hornbeam._auto.workers import Workers, open_workers
from hornbeam._engine import F64, Array, Tree, warn

_ROWS_FOR_IMPORTANCE = 500
_REFIT_COST = 2  # In folds, with the intervals. It takes time from the search.


class FitContext(NamedTuple):
    """The resources of one fit."""

    effort: Effort
    threads: int
    random: np.random.Generator
    deadline: Deadline
    show_step: Callable[[str, int, int], None]  # It hears a label, the steps done and their total.


def fit(problem: Problem, scale: TargetScale, y: Array, context: FitContext) -> AutoState:
    """Fit the model, and warn if the time limit cut that short. `y` is the target as given."""
    with open_workers(context.threads, problem.values.size) as workers:
        search = _search(problem, context, workers)
        state = _Refit(problem, search, context, workers).run(scale, y)
    if context.deadline.was_enforced:
        warn(
            "time_limit cut the fit short, so the model may be less accurate than it could be, "
            "and differs from run to run. Raise time_limit, or leave it out."
        )
    return state


def _search(problem: Problem, context: FitContext, workers: Workers) -> Search:
    folds = len(problem.split)
    deadline = context.deadline.portion(folds / (folds + _REFIT_COST))
    search = Search(problem, context.effort, context.random, workers, deadline)
    steps = search.steps()
    for done, (label, step) in enumerate(steps):
        context.show_step(label, done, len(steps) + 1)
        if not done or not deadline.has_passed():
            step()
    context.show_step("Fitting on all rows", len(steps), len(steps) + 1)
    return search


class _Refit:
    """Turns the trials of a finished search into the model."""

    def __init__(
        self, problem: Problem, search: Search, context: FitContext, workers: Workers
    ) -> None:
        self._problem, self._search = problem, search
        self._context, self._workers = context, workers
        weights, self._margins, self._shift = search.blend()
        self._weights: list[float] = weights.tolist()
        pairs = zip(search.trials, self._weights, strict=True)
        self._chosen = [(trial.plan, weight) for trial, weight in pairs if weight]
        self._folds = search.validation.final_folds(context.effort.count_refits(problem.target))

    def run(self, scale: TargetScale, y: Array) -> AutoState:
        problem, search, fold = self._problem, self._search, self._folds[0]
        loss, validation = problem.target.loss, search.validation
        trend, intercept = None, problem.target.intercept
        if search.has_trend:
            trend, intercept = search.trend(fold.trained)
        kernels = self._workers.map(
            lambda each: each[0].fitted(fold, each[1]),
            [(plan, weight) for plan, weight in self._chosen if isinstance(plan, KernelRegression)],
        )
        intercept = intercept + self._shift + sum(own for _, own in kernels)

        members, conformal = self._forests(), None
        sizes: list[TrainedForest] = []
        if loss.is_regression:
            limits = range_of(y, loss, problem.split.times is not None, trend)
            conformal = fit_conformal(
                problem, search, self._margins, limits, self._context.deadline
            )
            sizes = [TrainedForest(each, search.first_sources) for each in conformal.forests]
        encoder, derived, forests = search.inputs.lay_out([*members, *sizes], fold)
        ensemble = Ensemble(
            encoder,
            intercept,
            derived,
            forests[: len(members)],
            self._additive(),
            [model for model, _ in kernels],
            trend,
        )
        if conformal:
            conformal = conformal._replace(forests=forests[len(members) :])

        def record(trial: Trial, weight: float) -> TrialRecord:
            rounds = trial.plan.rounds if isinstance(trial.plan, ForestPlan) else 0
            return TrialRecord(
                trial.name, loss.reported(trial.loss, scale.divisor(loss)), weight, rounds
            )

        records = [record(trial, 0.0) for trial in search.rejected]
        records += map(record, search.trials, self._weights)
        held_out = loss.reported(validation.score(self._margins - self._shift), scale.divisor(loss))
        return AutoState(
            ensemble, conformal, loss, scale, held_out, self._importances(ensemble), records
        )

    def _additive(self) -> AdditiveModel | None:
        """The additive model, by its own weight and that of any forest that starts from it."""
        weight = math.fsum(
            weight
            for plan, weight in self._chosen
            if isinstance(plan, AdditiveRegression)
            or (isinstance(plan, ForestPlan) and plan.is_after_additive)
        )
        regression = self._search.additive
        return regression.fitted(self._folds[0], weight) if regression and weight else None

    def _forests(self) -> list[TrainedForest]:
        """Each chosen forest, as the mean of its refits. Only the first outlasts a time limit."""
        plans = [(plan, weight) for plan, weight in self._chosen if isinstance(plan, ForestPlan)]

        def refit(job: tuple[Fold, ForestPlan]) -> list[Tree]:
            fold, plan = job
            if fold is not self._folds[0] and self._context.deadline.has_passed():
                return []
            return plan.boosting.refit(self._search.validation, fold, plan.rounds)

        refits = self._workers.map(
            refit, [(fold, plan) for fold in self._folds for plan, _ in plans]
        )
        return [
            TrainedForest(
                mean_forest(list(filter(None, refits[at :: len(plans)])), weight), plan.sources
            )
            for at, (plan, weight) in enumerate(plans)
        ]

    def _importances(self, ensemble: Ensemble) -> F64:
        problem = self._problem
        rows = self._context.random.permutation(len(problem.values))[:_ROWS_FOR_IMPORTANCE]
        words = {each.column: each for each in problem.words}
        scores = (words[each.column].scores(each, rows) for each in ensemble.encoder.word_scores)
        values = np.hstack([problem.values[rows], *scores])
        contributions = ensemble.shap_values(values, exact=False)[..., :-1]
        sizes = average(np.abs(contributions).sum(axis=1), problem.target.weights[rows])
        return sizes / (sizes.sum() or 1)
