"""Cross-validation in which all of the folds' models take the same number of rounds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hornbeam._auto.deadline import Deadline
from hornbeam._auto.targets import WeightedTarget
from hornbeam._engine import F64, I64, Array
from hornbeam.core import Booster, DMatrix

_FOLDS = 5
_ENOUGH_VALIDATED = 20_000  # For each fold.
_ENOUGH_TRAINED = 500_000  # Over all of the folds.
_STEP = 10
_ROUNDS_TO_DOUBLE = 40
_PATIENCE = 0.1  # As a share of the best round. The pooled loss is smooth, so little is needed.
_LEAST_GAIN = 3e-4


@dataclass(frozen=True)
class FoldSplit:
    """The rows that each fold holds out. Large data has few folds, which cover only some rows."""

    held_out: list[I64]
    groups: I64  # For each row, the first row of its group. A group is never split.

    @classmethod
    def of(cls, labels: Array, groups: I64, random: np.random.Generator) -> "FoldSplit":
        """A stratified group split: each run of groups, by first label, spans all folds."""
        rows = len(labels)
        _, firsts, codes = np.unique(groups, return_index=True, return_inverse=True)
        groups, firsts = firsts[codes], np.sort(firsts)
        parts = min(len(firsts), max(_FOLDS, rows // _ENOUGH_VALIDATED))
        order = firsts[random.permutation(len(firsts))]
        order = order[np.argsort(labels[order], kind="stable")]
        count = min(parts, _FOLDS, max(1, _ENOUGH_TRAINED // rows))
        runs = np.full((math.ceil(len(order) / parts), parts), -1)
        runs.flat[: len(order)] = order
        by_fold = random.permuted(runs, axis=1).T[:count]
        return cls([np.flatnonzero(np.isin(groups, fold)) for fold in by_fold], groups)

    def __len__(self) -> int:
        return len(self.held_out)

    def inner_folds(self, rows: I64, count: int, random: np.random.Generator) -> I64:
        """Assign one fold's training rows to random inner folds, with their groups whole."""
        by_row = np.empty(len(self.groups), np.int64)
        by_row[rows] = random.integers(count, size=len(rows))
        return by_row[self.groups[rows]]

    @cached_property
    def trained(self) -> list[I64]:
        """The rows that each fold trains on."""
        return [np.delete(np.arange(len(self.groups)), rows) for rows in self.held_out]

    @cached_property
    def validated(self) -> I64:
        """The rows that out-of-fold margins are for, in their order."""
        return np.concatenate(self.held_out)


class LearningRateSchedule(NamedTuple):
    """A learning rate that rises, so that a table with much to learn needs few more rounds."""

    first_rate: float
    last_rate: float
    most_rounds: int

    def rate(self, rounds: int) -> float:
        """The learning rate after that many rounds."""
        return min(self.first_rate * (1 + rounds / _ROUNDS_TO_DOUBLE), self.last_rate)


class CrossValidated(NamedTuple):
    """The boosters of all folds, at the round where they stopped."""

    boosters: list[Booster]  # One for each fold.
    margins: F64  # Out of fold.
    rounds: int


class _FoldModel:
    """One fold's model, with its training and validation rows."""

    def __init__(self, params: dict[str, Any], trained: DMatrix, held_out: DMatrix) -> None:
        self.booster = Booster(params | {"verbosity": 0}, [trained])  # It may find nothing.
        self._trained, self._held_out = trained, held_out

    def advance(self, rounds: int, rate: float, deadline: Deadline) -> Array:
        """Boost for at least one round, and return the held-out margins."""
        self.booster.set_param("eta", rate)
        for done in range(rounds):
            if done and deadline.has_passed():
                break
            self.booster.update(self._trained, 0)
        self.booster.eval(self._held_out)  # It keeps the margins, so each tree is walked once.
        return self.booster.predict(self._held_out, output_margin=True, strict_shape=True)


@dataclass(frozen=True)
class CrossValidation:
    """Trains a booster on each fold, with early stopping on their pooled loss."""

    folds: FoldSplit
    random: np.random.Generator

    def boost(
        self,
        target: WeightedTarget,
        features: Callable[[int], Any],
        params: dict[str, Any],
        schedule: LearningRateSchedule,
        deadline: Deadline,
        base_margins: Sequence[F64] | None = None,
    ) -> CrossValidated:
        """Boost each fold, up to the round where the loss over all held-out rows is least.

        `features` and `base_margins` give each fold its own values, for all rows.
        """
        folds, seed = self.folds, int(self.random.integers(2**31))
        params = target.parameters | params

        def fold_model(fold: int) -> _FoldModel:
            values = features(fold)
            own = base_margins[fold] if base_margins else target.prior
            start = np.broadcast_to(own, target.outcomes.shape)
            trained, held_out = (
                DMatrix(
                    values[rows],
                    target.labels[rows],
                    weight=target.weights[rows] if np.ptp(target.weights) else None,
                    base_margin=start[rows],
                )
                for rows in (folds.trained[fold], folds.held_out[fold])
            )
            return _FoldModel(params | {"seed": seed + fold}, trained, held_out)

        models, validated = (
            [fold_model(fold) for fold in range(len(folds))],
            target[folds.validated],
        )
        if params.get("booster") == "gblinear":  # It converges, and keeps no rounds apart.
            margins = _advance(models, schedule.most_rounds, schedule.last_rate, deadline)
            return CrossValidated(
                [each.booster.reset() for each in models], margins, schedule.most_rounds
            )
        least, best, rounds = np.inf, CrossValidated([], np.empty(0), 0), 0
        while True:
            margins = _advance(models, _STEP, schedule.rate(rounds), deadline)
            rounds += _STEP
            if (loss := validated.score(margins)) < least * (1 - _LEAST_GAIN):
                least, best = loss, CrossValidated([], margins, rounds)
            is_stale = rounds - best.rounds >= _PATIENCE * best.rounds
            if is_stale or rounds >= schedule.most_rounds or deadline.has_passed():
                break
        kept = [
            each.booster[: min(best.rounds, each.booster.num_boosted_rounds())] for each in models
        ]
        return best._replace(boosters=kept)


def _advance(models: list[_FoldModel], rounds: int, rate: float, deadline: Deadline) -> F64:
    return np.concatenate(
        [each.advance(rounds, rate, deadline) for each in models], dtype=np.float64
    )
