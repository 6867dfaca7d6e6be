"""Fitting: an additive model and a few kinds of forest on the same folds, and then their blend."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam._auto import portfolio
from hornbeam._auto.additive import fit_additive
from hornbeam._auto.blending import blend
from hornbeam._auto.columns import Schema
from hornbeam._auto.crosses import find_crosses
from hornbeam._auto.ensemble import Ensemble, Member
from hornbeam._auto.folds import Boosted, Folds, Validation
from hornbeam._auto.groups import Fitted, Grouping, fit_statistics
from hornbeam._auto.intervals import Spread, fit_spread
from hornbeam._auto.portfolio import Setting
from hornbeam._auto.targets import Target, average
from hornbeam._engine import F32, F64
from hornbeam.config import config_context

STEPS = len(portfolio.PORTFOLIO) + 2
_MOST_CLASSES_DESCRIBED = 8  # By a group's statistics, which each take a column.
_ROWS_FOR_IMPORTANCE = 500
_LEAST_SHARED_CELLS = 100_000  # With fewer, waking other threads costs more than they give.


class Job(NamedTuple):
    threads: int
    random: np.random.Generator
    deadline: float  # On `time.monotonic`'s clock.
    step_done: Callable[[], None]

    def after(self, share: float) -> float:
        """When that share of the time that is left will have passed."""
        now = time.monotonic()
        return now + share * (self.deadline - now)


class Result(NamedTuple):
    ensemble: Ensemble
    spread: Spread | None
    loss: float  # Out of fold.
    importances: F64


def fit(schema: Schema, values: F32, target: Target, job: Job) -> Result:
    validation = Validation(Folds.of(target.labels, job.random), job.random)
    is_small = values.size * target.outputs < _LEAST_SHARED_CELLS
    with config_context(nthread=1 if is_small else job.threads):
        return _Fitting(schema, values, target, validation, job).run()


class _Fitting:
    def __init__(
        self, schema: Schema, values: F32, target: Target, validation: Validation, job: Job
    ) -> None:
        self._schema, self._values, self._target = schema, values, target
        self._validation, self._job = validation, job
        self._judge = target[validation.folds.validated]
        coded = np.flatnonzero(schema.is_coded).tolist()
        self._grouped = [self._statistics((feature,)) for feature in coded]
        categories = [each.statistics.grouping for each in self._grouped]
        self._additive = fit_additive(
            values, schema.is_coded, categories, target, validation, job.after(0.1)
        )
        self._forests: list[tuple[Setting, Boosted]] = []
        job.step_done()

    def run(self) -> Result:
        job, is_regression = self._job, self._target.loss == "squared"
        deadline = job.after(0.85 if is_regression else 0.95)
        for setting in portfolio.PORTFOLIO:
            if not self._forests or (time.monotonic() < deadline and self._prepare(setting)):
                self._grow(setting, deadline)
            job.step_done()
        weights, margins = self._blend()
        ensemble = self._ensemble(weights)
        spread = self._spread(margins) if is_regression else None
        loss = self._judge.score(margins)
        result = Result(ensemble, spread, loss, self._importances(ensemble))
        job.step_done()
        return result

    def _statistics(self, features: tuple[int, ...]) -> Fitted:
        target, validation = self._target, self._validation
        described = np.argsort(-target.mean, kind="stable")[:_MOST_CLASSES_DESCRIBED]
        return fit_statistics(
            Grouping.of(self._values, features),
            self._values,
            (target.outcomes - target.mean)[:, described],
            target.weights,
            validation.folds,
            validation.random,
        )

    def _inputs(self, fold: int) -> F32:
        plain = self._values[:, ~self._schema.is_coded]
        return np.hstack([plain, *(each.columns[fold] for each in self._grouped)])

    def _prepare(self, setting: Setting) -> bool:
        """Whether such a forest is likely to repay its time."""
        if setting.after_additive:
            return self._additive is not None and bool(self._blend()[0][-1])
        return not setting.with_crosses or self._cross()

    def _grow(self, setting: Setting, deadline: float) -> None:
        starts = self._additive.starts if self._additive and setting.after_additive else None
        params, pace = setting.parameters(self._target), setting.pace(self._target)
        boosted = self._validation.boost(self._target, self._inputs, params, pace, deadline, starts)
        self._forests.append((setting, boosted))

    def _cross(self) -> bool:
        """Add statistics for the groups that the members so far get wrong, if there are any."""
        crosses = find_crosses(
            self._values[self._validation.folds.validated],
            self._schema.is_coded,
            self._judge.residuals(self._blend()[1]),
            self._judge.weights,
            self._job.after(0.2),
        )
        self._grouped += map(self._statistics, crosses)
        return bool(crosses)

    def _blend(self) -> tuple[F64, F64]:
        """The weights of the forests and then of any additive model, and the blend's margins."""
        prior, parts = self._target.prior, [boosted.margins for _, boosted in self._forests]
        parts += [self._additive.margins] if self._additive else []
        weights = blend(self._judge, prior, parts)
        return weights, prior + np.einsum("m,mik->ik", weights, np.array(parts) - prior)

    def _ensemble(self, weights: F64) -> Ensemble:
        pairs = list(zip(weights.tolist(), self._forests, strict=False))
        members = [Member(weight, boosted.boosters) for weight, (_, boosted) in pairs if weight]
        additive = None
        if self._additive:
            starting = [weight for weight, (setting, _) in pairs if setting.after_additive]
            if share := math.fsum([weights[-1], *starting]):
                model = self._additive.model
                additive = replace(model, coefficients=model.coefficients * share)
        statistics = [each.statistics for each in self._grouped]
        return Ensemble(self._schema, self._target.prior, statistics, additive, members)

    def _spread(self, margins: F64) -> Spread:
        held_out = enumerate(self._validation.folds.held_out)
        inputs = np.concatenate([self._inputs(fold)[rows] for fold, rows in held_out])
        errors = self._judge.residuals(margins)
        return fit_spread(inputs, margins, errors, self._validation, self._job.after(0.7))

    def _importances(self, ensemble: Ensemble) -> F64:
        rows = self._job.random.permutation(len(self._values))[:_ROWS_FOR_IMPORTANCE]
        shares = ensemble.shares(self._values[rows], exact=False)[..., :-1]
        sizes = average(np.abs(shares).sum(axis=1), self._target.weights[rows])
        return sizes / (sizes.sum() or 1)
