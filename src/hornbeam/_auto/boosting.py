"""Boosting on folds: to find the number of rounds, and then on all rows for that many."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hornbeam._auto.cross_validation import CrossValidation, Fold
from hornbeam._auto.deadline import Deadline
from hornbeam._auto.forest import Forest
from hornbeam._engine import F32, F64, I64, Tree, trees_of
from hornbeam.core import Booster, DMatrix

_STEP = 10  # The rounds between two looks at the loss.
_PATIENCE = 0.1  # As a share of the best round. The pooled loss is smooth, so little is needed.
_LEAST_GAIN = 3e-4
_ROUNDS_BY_ROWS = 0.5  # The best number of rounds grows as about this power of the rows.


class LearningRateSchedule(NamedTuple):
    """A learning rate that rises, so that a table with much to learn needs few more rounds."""

    first_rate: float
    last_rate: float
    rounds_to_double: float
    most_rounds: int

    def rate(self, rounds: int) -> float:
        """The learning rate after that many rounds."""
        return min(self.first_rate * (1 + rounds / self.rounds_to_double), self.last_rate)


class Validated(NamedTuple):
    """The round at which the loss over all held-out rows was least."""

    rounds: int
    margins: F64  # Out of fold.


@dataclass(frozen=True)
class Boosting:
    """How to boost a forest on any fold. Both functions give values for all rows."""

    params: dict[str, Any]
    schedule: LearningRateSchedule
    inputs: Callable[[Fold], F32]
    start: Callable[[Fold], F64]

    def validate(self, validation: CrossValidation, deadline: Deadline) -> Validated:
        """Boost all folds in step, with early stopping on their pooled loss."""
        models = validation.map(lambda fold: _FoldModel(self, fold))
        least, best = np.inf, Validated(0, np.empty(0))
        while True:
            margins = np.concatenate(
                validation.workers.map(lambda model: model.step(deadline), models), dtype=np.float64
            )
            rounds = min(model.rounds for model in models)
            loss = validation.validated.score(margins)
            if not best.rounds or loss < least * (1 - _LEAST_GAIN):
                least, best = loss, Validated(rounds, margins)
            is_stale = rounds - best.rounds >= _PATIENCE * best.rounds
            if is_stale or rounds >= self.schedule.most_rounds or deadline.has_passed():
                return best

    def refit(self, validation: CrossValidation, fold: Fold, validated_rounds: int) -> list[Tree]:
        """The trees for a final fold, which has more rows and so takes more rounds."""
        growth = len(fold.trained) / np.mean([len(each.trained) for each in validation.folds])
        model = _FoldModel(self, fold)
        for _ in range(round(validated_rounds * growth**_ROUNDS_BY_ROWS)):
            if validation.workers.is_stopping:
                break
            model.boost()
        return trees_of(model.booster._learner.model.rounds)


def mean_forest(refits: list[list[Tree]], weight: float) -> Forest:
    """One forest that is `weight` times the mean of several."""
    return Forest.of([tree for trees in refits for tree in trees], weight / len(refits))


class _FoldModel:
    """One fold's booster, with its training and validation rows."""

    def __init__(self, boosting: Boosting, fold: Fold) -> None:
        inputs, start, target = boosting.inputs(fold), boosting.start(fold), fold.target

        def matrix(rows: I64) -> DMatrix:
            weights = target.weights[rows] if np.ptp(target.weights) else None
            return DMatrix(
                inputs[rows], target.labels[rows], weight=weights, base_margin=start[rows]
            )

        self._schedule, self._trained = boosting.schedule, matrix(fold.trained)
        self._held_out = matrix(fold.held_out) if len(fold.held_out) else None
        # It may find nothing to learn. A base score keeps the intercept out of the leaves.
        own = {"seed": fold.seed, "verbosity": 0, "base_score": 0.5}
        self.booster = Booster(target.loss.parameters | boosting.params | own, [self._trained])
        self.rounds = 0

    def boost(self) -> None:
        if self.rounds % _STEP == 0:
            self.booster.set_param("eta", self._schedule.rate(self.rounds))
        self.booster.update(self._trained, self.rounds)
        self.rounds += 1

    def step(self, deadline: Deadline) -> F32:
        """Boost for at least one round, and return the held-out margins."""
        assert self._held_out is not None
        for done in range(_STEP):
            if done and deadline.has_passed():
                break
            self.boost()
        self.booster.eval(self._held_out)  # It keeps the margins, so each tree is walked once.
        return self.booster.predict(self._held_out, output_margin=True, strict_shape=True)
