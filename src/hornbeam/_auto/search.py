"""The search for members: each is cross-validated on the same folds, in view of those before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hornbeam._auto import portfolio
from hornbeam._auto.additive import AdditiveRegression
from hornbeam._auto.blending import blend
from hornbeam._auto.boosting import Boosting
from hornbeam._auto.cross_validation import CrossValidation, Fold
from hornbeam._auto.crosses import find_crosses, pairs_of_categories
from hornbeam._auto.deadline import Deadline
from hornbeam._auto.formulas import find_formulas
from hornbeam._auto.inputs import Source, TrainingInputs
from hornbeam._auto.kernel_regression import KernelConfig, KernelRegression, curves_of
from hornbeam._auto.portfolio import Effort, ForestConfig
from hornbeam._auto.problem import Problem
from hornbeam._auto.target_encoding import TargetEncoder
from hornbeam._auto.trend import TrendFit, fit_trend
from hornbeam._auto.workers import Workers
from hornbeam._engine import F64, I64

_LEAST_GAIN = 0.003  # Of the loss, for new inputs to go to later forests too.
_CROSS_PRIOR = 1.0  # In rows. Trees see a group's count too, and shrink better than a prior can.


class ForestPlan(NamedTuple):
    """A forest that has been validated, and so can be fitted again."""

    boosting: Boosting
    sources: Sequence[Source]
    rounds: int
    is_after_additive: bool


@dataclass(frozen=True)
class Trial:
    """A candidate for the blend."""

    name: str
    margins: F64  # Out of fold, with the shift.
    shift: F64
    loss: float
    plan: ForestPlan | AdditiveRegression | KernelRegression


class Blend(NamedTuple):
    """A weight for each trial."""

    weights: F64
    margins: F64  # Out of fold.
    shift: F64  # The part of those that belongs in the intercept.


class Search:
    """One search in progress. Its first forest is tried however little time there is."""

    def __init__(
        self,
        problem: Problem,
        effort: Effort,
        random: np.random.Generator,
        workers: Workers,
        deadline: Deadline,
    ) -> None:
        self._problem, self._effort, self._random = problem, effort, random
        self._workers, self._deadline = workers, deadline
        self._seed = int(random.integers(2**30))
        self.inputs = TrainingInputs(problem.encoder, problem.values)
        nominal = np.flatnonzero(problem.encoder.is_nominal).tolist()
        encoders = [TargetEncoder(problem.values, (each,), problem.split) for each in nominal]
        self._categories = [each.grouping for each in encoders]
        self.first_sources: list[Source] = [*encoders, *problem.words]
        self._sources = self.first_sources
        self.validation = self._cross_validation(self._level_start)
        self.has_trend = False
        self.additive: AdditiveRegression | None = None
        self.trials: list[Trial] = []
        self.rejected: list[Trial] = []
        """Trials that started from other margins, and so cannot join the blend."""

    def steps(self) -> list[tuple[str, Callable[[], object]]]:
        """The steps to take in turn, each with a label."""
        steps: list[tuple[str, Callable[[], object]]] = [
            ("Trees", self._try_first_forest),
            ("Additive model", self._try_additive),
            ("Generated features", self._try_formulas),
            ("Extra trees", lambda: self._try_forest(portfolio.RANDOM_THRESHOLDS)),
            ("Kernel models", self._try_kernels),
            ("Trees after additive", self._try_after_additive),
            ("Crosses", self._try_crosses),
        ]
        if self._effort.forests:
            steps.append(("More forests", self._try_more_forests))
        return steps

    def blend(self) -> Blend:
        """The best blend of the trials so far."""
        target, start = self.validation.validated, self.validation.start
        own = [each.margins for each in self.trials]
        weights = blend(target, start, own)
        margins = start + np.einsum("m,mik->ik", weights, np.array(own) - start)
        shift = target.shift(margins)
        return Blend(
            weights, margins + shift, shift + weights @ [each.shift for each in self.trials]
        )

    def trend(self, rows: I64) -> TrendFit:
        """The trend in time among these rows."""
        problem = self._problem
        assert problem.time is not None
        return fit_trend(
            problem.values, problem.time, problem.is_number, self._categories, problem.target, rows
        )

    def _cross_validation(self, start: Callable[[I64], F64]) -> CrossValidation:
        problem = self._problem
        return CrossValidation(problem.target, problem.split, start, self._seed, self._workers)

    def _level_start(self, rows: I64) -> F64:
        target = self._problem.target
        # A random fold's own mean is low where its held-out rows are high, which a blend would use.
        known = target if self._problem.has_random_folds else target[rows]
        return np.asarray(target.offsets + known.intercept)

    def _trend_start(self, rows: I64) -> F64:
        trend, intercept = self.trend(rows)
        return np.asarray(
            self._problem.target.offsets + intercept + trend.margins(self._problem.values)
        )

    def _trial(
        self, name: str, margins: F64, plan: ForestPlan | AdditiveRegression | KernelRegression
    ) -> Trial:
        shift, loss = self.validation.validated.shift(margins), self.validation.score(margins)
        self.trials.append(Trial(name, margins + shift, shift, loss, plan))
        return self.trials[-1]

    def _try_forest(
        self,
        config: ForestConfig,
        more_sources: Sequence[Source] = (),
        additive: AdditiveRegression | None = None,
    ) -> Trial:
        target, sources = self._problem.target, [*self._sources, *more_sources]
        params = config.parameters(target)
        if self._problem.monotone.any():
            params["monotone_constraints"] = tuple(
                self._problem.monotone[self.inputs.plain].tolist()
            )

        def start(fold: Fold) -> F64:
            return fold.start if additive is None else additive.margins(fold)

        schedule = config.schedule(target, self._effort)
        boosting = Boosting(params, schedule, lambda fold: self.inputs.matrix(sources, fold), start)
        rounds, margins = boosting.validate(self.validation, self._deadline)
        plan = ForestPlan(boosting, sources, rounds, additive is not None)
        return self._trial(config.name, margins, plan)

    def _try_first_forest(self) -> None:
        """With a time column, try it with a trend too, and go on with the better."""
        problem, level = self._problem, self.validation
        without = self._try_forest(portfolio.FIRST)
        if problem.time is None or not problem.is_free[problem.time] or self._deadline.has_passed():
            return
        self.validation = self._cross_validation(self._trend_start)
        with_trend = self._try_forest(portfolio.FIRST._replace(name="trees on a trend"))
        self.has_trend = with_trend.loss < without.loss * (1 - _LEAST_GAIN)
        if self.has_trend:
            self.trials, self.rejected = [with_trend], [without]
        else:
            self.trials, self.rejected, self.validation = [without], [with_trend], level

    def _try_additive(self) -> None:
        problem, validation = self._problem, self.validation
        self.additive = AdditiveRegression.of(
            problem.values, problem.is_number, self._categories, problem.target.outputs
        )
        if self.additive:
            margins = validation.out_of_fold(validation.map(self.additive.margins))
            self._trial("additive", margins, self.additive)

    def _try_formulas(self) -> None:
        """An additive model's residuals show the interactions, which trees only approximate."""
        problem, first = self._problem, self.trials[0]
        rows, residuals = self.validation.residuals(self.trials[-1].margins)
        formulas = find_formulas(
            problem.values[rows],
            problem.is_number,
            residuals * problem.target.weights[rows, None],
            self._effort.most_formulas,
            self._random,
            self._workers,
            self._deadline.portion(0.2),
        )
        if formulas:
            config = portfolio.FIRST._replace(name="trees with generated features")
            if self._try_forest(config, formulas).loss < first.loss * (1 - _LEAST_GAIN):
                self._sources = [*self._sources, *formulas]

    def _try_kernels(self) -> None:
        problem = self._problem
        configs = [
            each
            for each in self._effort.kernels
            if each.sampled_centres or len(problem.values) <= each.most_exact
        ]
        if not configs:
            return
        if curves := curves_of(problem.values, problem.is_number, problem.encoder.is_nominal):
            for config in configs:
                self._try_kernel(config, KernelRegression(config, curves, problem.values))

    def _try_kernel(self, config: KernelConfig, regression: KernelRegression) -> None:
        has_random_folds = self._problem.has_random_folds
        margins = regression.validate(self.validation, self._deadline, has_random_folds)
        if margins is not None:
            self._trial("smooth kernel" if config.is_smooth else "kernel", margins, regression)

    def _try_after_additive(self) -> None:
        if self.additive:
            self._try_forest(portfolio.AFTER_ADDITIVE, additive=self.additive)

    def _try_crosses(self) -> None:
        """Encode the crosses that the blend so far gets wrong, if there are any."""
        problem, least = self._problem, min(each.loss for each in self.trials)
        rows, residuals = self.validation.residuals(self.blend().margins)
        crosses = find_crosses(
            problem.values[rows],
            problem.encoder.is_nominal,
            problem.is_number,
            residuals,
            problem.target.weights[rows],
            self._deadline.portion(0.3),
        )
        if not crosses:
            return
        crosses += pairs_of_categories(crosses, self._categories)
        encoders = self._workers.map(
            lambda features: TargetEncoder(problem.values, features, problem.split, _CROSS_PRIOR),
            crosses,
        )
        if self._try_forest(portfolio.WITH_CROSSES, encoders).loss < least * (1 - _LEAST_GAIN):
            self._sources = [*self._sources, *encoders]

    def _try_more_forests(self) -> None:
        for config in self._effort.forests:
            if not self._deadline.has_passed():
                self._try_forest(config)
