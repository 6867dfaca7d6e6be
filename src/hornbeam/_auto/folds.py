"""The rows that each fold of a cross-validation trains on, and those that it holds out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hornbeam._engine import F32, I64, Array, HornbeamError

INNER_FOLDS = 10
"""The parts of a fold's training rows, each of which is encoded from the others."""

_ENOUGH_VALIDATED = 20_000  # For each fold.
_FIRST_CUT, _HORIZON = 0.4, 0.2  # As shares of the rows, in order of time.


@dataclass(frozen=True)
class FoldSplit:
    """The folds. A row may be held out by several, or by none."""

    trained: list[I64]
    held_out: list[I64]
    groups: I64  # For each row, the first row of its group. A group is never split.
    times: F32 | None = None  # If given, a row may be encoded only from earlier ones.

    @classmethod
    def at_random(
        cls,
        labels: Array,
        groups: Array,
        folds: int,
        most_rows: float,
        random: np.random.Generator,
    ) -> "FoldSplit":
        """A stratified group split: each run of groups, by first label, spans all folds.

        Large data has fewer folds, so that they read about `most_rows` rows in all.
        """
        rows, groups = len(labels), first_rows(groups)
        firsts = np.unique(groups)
        parts = min(len(firsts), max(folds, rows // _ENOUGH_VALIDATED))
        order = firsts[random.permutation(len(firsts))]
        order = order[np.argsort(labels[order], kind="stable")]
        count = int(min(parts, folds, max(1, most_rows / rows)))
        runs = np.full((math.ceil(len(order) / parts), parts), -1)
        runs.flat[: len(order)] = order
        masks = [np.isin(groups, fold) for fold in random.permuted(runs, axis=1).T[:count]]
        trained = [np.flatnonzero(~mask) for mask in masks]
        return cls(trained, [np.flatnonzero(mask) for mask in masks], groups)

    @classmethod
    def forward(cls, times: F32, folds: int) -> "FoldSplit":
        """Folds that each train up to a moment, and hold out the next fifth of the rows."""
        ordered, ends = np.sort(times), {}
        for share in np.linspace(_FIRST_CUT, 1 - _HORIZON, folds):
            first, last = (round(each * len(times)) - 1 for each in (share, share + _HORIZON))
            cut = min(ordered[first], ordered[ordered < ordered[-1]][-1])
            ends[cut] = max(ordered[last], ordered[ordered > cut][0])
        trained = [np.flatnonzero(times <= cut) for cut in ends]
        held_out = [np.flatnonzero((times > cut) & (times <= end)) for cut, end in ends.items()]
        return cls(trained, held_out, np.arange(len(times)), times)

    @classmethod
    def given(
        cls, splits: Iterable[tuple[Array, Array]], kept: Array, groups: Array, times: F32 | None
    ) -> "FoldSplit":
        """A user's folds. They number all rows, of which only the `kept` have any weight."""
        places, trained, held_out = np.cumsum(kept) - 1, [], []
        for number, split in enumerate(splits):
            try:
                train, test = (np.arange(len(kept))[np.asarray(rows)] for rows in split)
            except (IndexError, TypeError, ValueError):
                raise HornbeamError(
                    f"Fold {number} of cv is not a pair of lists of row numbers below "
                    f"{len(kept):,}, to train on and to test on."
                ) from None
            train, test = places[train[kept[train]]], places[test[kept[test]]]
            if not (len(train) and len(test)):
                raise HornbeamError(f"Fold {number} of cv has no rows to train on or to test on.")
            if np.isin(test, train).any():
                raise HornbeamError(f"Fold {number} of cv tests on rows that it trains on.")
            trained.append(train)
            held_out.append(test)
        if not trained:
            raise HornbeamError("cv gave no folds. A generator can be used only once.")
        return cls(trained, held_out, first_rows(groups), times)

    def __len__(self) -> int:
        return len(self.held_out)

    @cached_property
    def validated(self) -> I64:
        """The rows that out-of-fold margins are for, in their order."""
        return np.concatenate(self.held_out)

    def inner_folds(self, rows: I64, random: np.random.Generator) -> I64:
        """Each row's inner fold: at random with groups whole, or else its period of time."""
        if self.times is not None:
            return periods_of(self.times[rows], INNER_FOLDS)
        return random.integers(INNER_FOLDS, size=len(self.groups))[self.groups[rows]]


def first_rows(groups: Array) -> I64:
    """For each row, the first row of its group."""
    _, firsts, codes = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray(firsts[codes])


def periods_of(times: F32, count: int) -> I64:
    """Each row's period, of `count` that hold about as many rows. Equal times share one."""
    return np.asarray(np.searchsorted(np.sort(times), times) * count // len(times))
