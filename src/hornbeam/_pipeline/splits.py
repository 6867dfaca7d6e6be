"""Dividing a table's rows into folds: at random, by class, by group, by time or by event number."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from hornbeam._api.kfold import fold_numbers, require_filled_folds
from hornbeam._auto.folds import periods_of
from hornbeam._engine import I64, Array, HornbeamError, parse_value
from hornbeam._tabular.chunk import Chunk
from hornbeam._tabular.formats.header import Header
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.task import PredictionTask

_STRATA = 10  # A numeric target is stratified by its deciles.


class Split(NamedTuple):
    """For each fold, the rows to train on and the rows to score."""

    kind: str
    description: str
    folds: list[tuple[I64, I64]]
    column: str | None = None  # Any feature that it went by, as the file spells it.


@dataclass(frozen=True)
class Splitter:
    """How to make the folds. Random ones are scikit-learn's, shuffled with the seed."""

    count: int
    roles: Roles
    seed: int
    time: str | None
    stratify: bool | None  # None leaves it to the task.

    @classmethod
    def of(
        cls,
        count: int,
        roles: Roles,
        parameters: dict[str, Any],
        time: str | None,
        stratify: bool | None,
    ) -> "Splitter":
        """The splitter for these flags. It refuses those that contradict each other."""
        ways = {"time": time, "fold-by": roles.event_number, "stratify": stratify}
        given = [flag for flag, value in ways.items() if value]
        if roles.group is not None and roles.event_number is not None:
            given.append("group")
        if len(given) > 1:
            raise HornbeamError(f"--{given[0]} and --{given[1]} make different folds. Choose one.")
        others, column = [*roles.by_flag.values(), *roles.offset], time or roles.event_number
        if column is not None and column.casefold() in map(str.casefold, others):
            raise HornbeamError(f"--{given[0]} names {column!r}, which another flag gives a role.")
        seed = parse_value("seed", parameters.get("seed", parameters.get("random_state", 0)))
        return cls(count, roles, seed % 2**32, time, stratify)

    def split(self, rows: Chunk, task: PredictionTask) -> Split:
        """The folds of these rows."""
        if self.time is not None:
            if rows.queries is not None and task.objective.task != "ranking":
                raise HornbeamError("--time and --group make different folds. Choose one.")
            return self._forward(rows, _column(rows, self.time))
        if self.roles.event_number is not None:
            return self._by_event_number(rows, _column(rows, self.roles.event_number))
        return self._at_random(rows, task)

    def _at_random(self, rows: Chunk, task: PredictionTask) -> Split:
        groups = None if rows.queries is None else np.unique(rows.queries, return_inverse=True)[1]
        size, unit = (rows.rows, "row(s)") if groups is None else (groups.max() + 1, "group(s)")
        if size < self.count:
            raise HornbeamError(f"{self.count:,} folds cannot be made of {size:,} {unit}.")
        is_usual = task.classes is not None and groups is None
        strata = None
        if is_usual if self.stratify is None else self.stratify:
            strata = self._strata(rows, task)
        if groups is None and strata is None:
            kind, description, method = "random", "at random", KFold
        elif groups is None:
            kind, description, method = "stratified", "stratified by the target", StratifiedKFold
        elif strata is None:
            kind, description, method = "group", "with each group whole", GroupKFold
        else:
            kind, description = "stratified group", "stratified, with each group whole"
            method = StratifiedGroupKFold
        splitter = method(self.count, shuffle=True, random_state=self.seed)
        folds = list(splitter.split(np.empty(rows.rows), strata, groups))
        if not all(len(held_out) for _, held_out in folds):
            raise HornbeamError("some of the stratified folds are empty. Ask for fewer --folds.")
        return Split(kind, description, folds)

    def _strata(self, rows: Chunk, task: PredictionTask) -> Array:
        labels: Array = task.encode(rows)
        if task.classes is None:
            labels = periods_of(labels.astype(np.float32), _STRATA)
        _, strata, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        if sizes.max() < self.count:
            raise HornbeamError(
                f"there are too few rows with each target to stratify {self.count:,} folds. Ask "
                "for fewer --folds, or pass --no-stratify."
            )
        return strata

    def _by_event_number(self, rows: Chunk, name: str) -> Split:
        numbers = fold_numbers(rows.features, name, self.count)
        require_filled_folds(numbers, name, self.count)
        folds = [
            (np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold))
            for fold in range(self.count)
        ]
        return Split("event number", f"by {name!r} modulo {self.count}", folds, name)

    def _forward(self, rows: Chunk, name: str) -> Split:
        """Each fold trains on the periods so far, and scores the next. Equal times share one."""
        times = rows.features[name]
        if times.dtype == "category":
            raise HornbeamError(f"--time needs dates or numbers, but {name!r} holds categories.")
        if gaps := int(times.isna().sum()):
            raise HornbeamError(
                f"the time {name!r} is missing in {gaps:,} row(s). Leave those out."
            )
        if rows.queries is not None:  # A query is complete only with its last row.
            times = pd.Series(times.to_numpy()).groupby(rows.queries).transform("max")
        distinct, ranks = np.unique(times.to_numpy(), return_inverse=True)
        if len(distinct) <= self.count:
            raise HornbeamError(
                f"{self.count:,} folds need {self.count + 1:,} different times, but {name!r} has "
                f"{len(distinct):,}. Ask for fewer --folds."
            )
        periods = _periods(ranks, len(distinct), self.count + 1)
        folds = [
            (np.flatnonzero(periods <= fold), np.flatnonzero(periods == fold + 1))
            for fold in range(self.count)
        ]
        return Split("time", f"forward in {name!r}", folds, name)


def _periods(ranks: I64, distinct: int, count: int) -> I64:
    """Each row's period, from the rank of its time. Periods are about equal, and none is empty."""
    before = np.arange(count - 1)
    starts = np.sort(ranks)[(before + 1) * len(ranks) // count]
    # Each start must come after the last one, and leave a time for each later period.
    starts = np.maximum.accumulate(starts - before).clip(1, distinct - count + 1) + before
    return np.searchsorted(starts, ranks, side="right")


def _column(rows: Chunk, name: str) -> str:
    """The feature that a flag names, as the file spells it."""
    if rows.is_sparse:
        raise HornbeamError(f"'{rows.source}' is a libsvm file, so it has no column {name!r}.")
    header = Header(rows.source, list(rows.features.columns))
    [position] = header.find([name])
    return header.names[position]
