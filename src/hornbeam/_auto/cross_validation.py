"""A cross-validation: the folds, with the margins from which each one's models start."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy.stats import rankdata

from hornbeam._auto.folds import FoldSplit
from hornbeam._auto.losses import Pinball, average
from hornbeam._auto.targets import WeightedTarget
from hornbeam._auto.workers import Workers
from hornbeam._engine import F64, I64, Array

R = TypeVar("R")

Start = Callable[[I64], F64]
"""The margins of all rows before any member, as fitted to some of them."""


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows of one model. A fold for the final model trains on all, and holds out none."""

    seed: int
    trained: I64
    held_out: I64
    target: WeightedTarget  # Of all rows.
    start: F64

    def random(self, *keys: int) -> np.random.Generator:
        """A generator for one purpose, whose draws do not depend on what else was drawn."""
        return np.random.default_rng([self.seed, *keys])

    @cached_property
    def deviations(self) -> F64:
        """What is left to learn of each row, for a model that is fitted by least squares."""
        target = self.target
        if isinstance(target.loss, Pinball):  # Ranks, which outliers cannot move.
            errors = (target.outcomes[:, 0] - self.start[:, 0])[self.trained]
            ranks = np.zeros((len(target), 1))
            ranks[self.trained, 0] = (rankdata(errors) - 0.5) / len(errors) - 0.5
            return ranks
        return target.residuals(self.start) / target.loss.information(self.start)[:, None]

    @cached_property
    def weights(self) -> F64:
        """The weights that go with `deviations`."""
        information = self.target.loss.information(self.start)
        return self.target.weights * information / average(information, self.target.weights)


class CrossValidation:
    """The folds on which members are tried, and those on which the chosen ones are fitted again."""

    def __init__(
        self,
        target: WeightedTarget,
        split: FoldSplit,
        start: Start,
        seed: int,
        workers: Workers,
    ) -> None:
        self.target, self.split, self.workers = target, split, workers
        self._start, self._seed = start, seed
        pairs = enumerate(zip(split.trained, split.held_out, strict=True))
        self.folds = [
            Fold(seed + number, trained, held_out, target, start(trained))
            for number, (trained, held_out) in pairs
        ]
        self.validated = target[split.validated]
        self.start = self.out_of_fold([fold.start for fold in self.folds])
        self._final: list[Fold] = []

    def final_folds(self, count: int) -> list[Fold]:
        """Folds of all rows, which differ only in their random draws."""
        rows = np.arange(len(self.target))
        while len(self._final) < count:
            start = self._final[0].start if self._final else self._start(rows)
            seed = self._seed + len(self.folds) + len(self._final)
            self._final.append(Fold(seed, rows, rows[:0], self.target, start))
        return self._final[:count]

    def map(self, function: Callable[[Fold], R]) -> list[R]:
        """Apply `function` to each fold, side by side."""
        return self.workers.map(function, self.folds)

    def out_of_fold(self, by_fold: Sequence[Array]) -> Array:
        """Of each fold's values for all rows, those for the rows that it holds out."""
        pairs = zip(by_fold, self.folds, strict=True)
        return np.concatenate([values[fold.held_out] for values, fold in pairs])

    def residuals(self, margins: F64) -> tuple[I64, F64]:
        """The rows that were held out, once each, and their residuals at out-of-fold margins."""
        rows, places = np.unique(self.split.validated, return_index=True)
        return rows, self.validated.residuals(margins)[places]

    def score(self, margins: F64) -> float:
        """The loss of out-of-fold margins that have no shift yet.

        A shift from all of them would know the level of each fold's held-out rows. So a fold takes
        its shift from the rows that it trains on, where other folds held those out.
        """
        if not isinstance(self.target.loss, Pinball):
            return self.validated.score(margins)
        shifts = np.zeros((len(self.folds), self.target.outputs))
        for at, fold in enumerate(self.folds):
            is_known = np.isin(self.split.validated, fold.trained)
            if is_known.any():
                shifts[at] = self.validated[is_known].shift(margins[is_known])
        sizes = [len(fold.held_out) for fold in self.folds]
        return self.validated.score(margins + np.repeat(shifts, sizes, axis=0))
