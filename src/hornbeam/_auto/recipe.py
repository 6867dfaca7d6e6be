"""Fitting: an additive model and a few kinds of forest on the same folds, and then their blend."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam._auto import portfolio
from hornbeam._auto.additive import fit_additive
from hornbeam._auto.blending import blend
from hornbeam._auto.cross_validation import CrossValidated, CrossValidation, FoldSplit
from hornbeam._auto.crosses import find_crosses
from hornbeam._auto.deadline import Deadline
from hornbeam._auto.duplicates import fold_groups, merge_duplicates
from hornbeam._auto.ensemble import Ensemble, Member
from hornbeam._auto.features import FeatureEncoder
from hornbeam._auto.intervals import ConformalModel, fit_conformal
from hornbeam._auto.portfolio import ForestConfig
from hornbeam._auto.row_ids import find_row_ids
from hornbeam._auto.target_encoding import EncodingFit, Grouping, fit_target_encoding
from hornbeam._auto.targets import WeightedTarget, average
from hornbeam._engine import F32, F64, warn
from hornbeam.config import config_context

STEPS = len(portfolio.PORTFOLIO) + 2
_MOST_CLASSES_DESCRIBED = 8  # By a target encoding, in which each takes a column.
_ROWS_FOR_IMPORTANCE = 500
_LEAST_SHARED_CELLS = 100_000  # With fewer, waking other threads costs more than they give.


class FitContext(NamedTuple):
    """The resources of one fit, and its progress callback."""

    threads: int
    random: np.random.Generator
    deadline: Deadline
    step_done: Callable[[], None]


class FitResult(NamedTuple):
    """The fitted ensemble, and what was measured of it."""

    ensemble: Ensemble
    conformal: ConformalModel | None
    loss: float  # Out of fold.
    importances: F64


def fit(
    encoder: FeatureEncoder, values: F32, target: WeightedTarget, context: FitContext
) -> FitResult:
    """Fit the ensemble, and warn if the time limit cut that short."""
    values, target = merge_duplicates(values, target)
    groups = fold_groups(values, target, find_row_ids(encoder, values))
    folds = FoldSplit.of(target.labels, groups, context.random)
    validation = CrossValidation(folds, context.random)
    is_small = values.size * target.outputs < _LEAST_SHARED_CELLS
    with config_context(nthread=1 if is_small else context.threads):
        result = _Fitting(encoder, values, target, validation, context).run()
    if context.deadline.was_enforced:
        warn(
            "time_limit cut the fit short, so the model may be less accurate than it could be, "
            "and differs from run to run. Raise time_limit, or leave it out."
        )
    return result


class _Fitting:
    """One fit in progress, with the members that it has so far."""

    def __init__(
        self,
        encoder: FeatureEncoder,
        values: F32,
        target: WeightedTarget,
        validation: CrossValidation,
        context: FitContext,
    ) -> None:
        self._encoder, self._values, self._target = encoder, values, target
        self._validation, self._context = validation, context
        self._validated = target[validation.folds.validated]
        nominal = np.flatnonzero(encoder.is_nominal).tolist()
        self._encodings = [self._target_encoding((feature,)) for feature in nominal]
        categories = [each.encoding.grouping for each in self._encodings]
        self._additive = fit_additive(
            values,
            encoder.is_nominal,
            categories,
            target,
            validation,
            context.deadline.portion(0.1),
        )
        self._forests: list[tuple[ForestConfig, CrossValidated]] = []
        context.step_done()

    def run(self) -> FitResult:
        context, is_regression = self._context, self._target.loss == "squared"
        deadline = context.deadline.portion(0.85 if is_regression else 0.95)
        for config in portfolio.PORTFOLIO:
            if not self._forests or self._prepare(config, deadline):
                self._grow(config, deadline)
            context.step_done()
        weights, margins = self._blend()
        ensemble = self._ensemble(weights)
        conformal = self._conformal(margins) if is_regression else None
        loss = self._validated.score(margins)
        result = FitResult(ensemble, conformal, loss, self._importances(ensemble))
        context.step_done()
        return result

    def _target_encoding(self, features: tuple[int, ...]) -> EncodingFit:
        target, validation = self._target, self._validation
        described = np.argsort(-target.mean, kind="stable")[:_MOST_CLASSES_DESCRIBED]
        return fit_target_encoding(
            Grouping.of(self._values, features),
            self._values,
            (target.outcomes - target.mean)[:, described],
            target.weights,
            validation.folds,
            validation.random,
        )

    def _inputs(self, fold: int) -> F32:
        plain = self._values[:, ~self._encoder.is_nominal]
        return np.hstack([plain, *(each.columns[fold] for each in self._encodings)])

    def _prepare(self, config: ForestConfig, deadline: Deadline) -> bool:
        """Whether to grow such a forest: it must be likely to help, and time must be left."""
        if config.after_additive and not (self._additive and self._blend()[0][-1]):
            return False
        if deadline.has_passed():
            return False
        return not config.with_crosses or self._add_crosses()

    def _grow(self, config: ForestConfig, deadline: Deadline) -> None:
        base_margins = None
        if self._additive and config.after_additive:
            base_margins = self._additive.fold_margins
        params, schedule = config.parameters(self._target), config.schedule(self._target)
        boosted = self._validation.boost(
            self._target, self._inputs, params, schedule, deadline, base_margins
        )
        self._forests.append((config, boosted))

    def _add_crosses(self) -> bool:
        """Add target encodings of the crosses that the members so far get wrong, if any."""
        crosses = find_crosses(
            self._values[self._validation.folds.validated],
            self._encoder.is_nominal,
            self._validated.residuals(self._blend()[1]),
            self._validated.weights,
            self._context.deadline.portion(0.2),
        )
        self._encodings += map(self._target_encoding, crosses)
        return bool(crosses)

    def _blend(self) -> tuple[F64, F64]:
        """The weights of the forests and then of any additive model, and the blend's margins."""
        prior, parts = self._target.prior, [boosted.margins for _, boosted in self._forests]
        parts += [self._additive.margins] if self._additive else []
        weights = blend(self._validated, prior, parts)
        return weights, prior + np.einsum("m,mik->ik", weights, np.array(parts) - prior)

    def _ensemble(self, weights: F64) -> Ensemble:
        pairs = list(zip(weights.tolist(), self._forests, strict=False))
        members = [Member(weight, boosted.boosters) for weight, (_, boosted) in pairs if weight]
        additive = None
        if self._additive:
            starting = [weight for weight, (config, _) in pairs if config.after_additive]
            if share := math.fsum([weights[-1], *starting]):
                model = self._additive.model
                additive = replace(model, coefficients=model.coefficients * share)
        encodings = [each.encoding for each in self._encodings]
        return Ensemble(self._encoder, self._target.prior, encodings, additive, members)

    def _conformal(self, margins: F64) -> ConformalModel:
        held_out = enumerate(self._validation.folds.held_out)
        inputs = np.concatenate([self._inputs(fold)[rows] for fold, rows in held_out])
        errors = self._validated.residuals(margins)
        return fit_conformal(
            inputs, margins, errors, self._validation, self._context.deadline.portion(0.7)
        )

    def _importances(self, ensemble: Ensemble) -> F64:
        rows = self._context.random.permutation(len(self._values))[:_ROWS_FOR_IMPORTANCE]
        contributions = ensemble.shap_values(self._values[rows], exact=False)[..., :-1]
        sizes = average(np.abs(contributions).sum(axis=1), self._target.weights[rows])
        return sizes / (sizes.sum() or 1)
