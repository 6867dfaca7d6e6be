"""Reading labelled rows, for training or validation."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from hornbeam._cli.features import Features, refuse_column_flags
from hornbeam._cli.task import Task
from hornbeam._engine import F64, Array, HornbeamError, warn
from hornbeam._tabular.formats import SparseTable, Table, listed, missing_number
from hornbeam.core import DMatrix


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns."""

    target: str | None
    weight: str | None
    group: str | None
    event: str | None
    categories: list[str]
    ignore: list[str]
    missing: str | None
    date_format: str | None
    offset: Sequence[str] = ()

    @property
    def columns(self) -> dict[str, str]:
        """The columns that come with the features, by their flags."""
        named = {flag: getattr(self, flag) for flag in ("target", "weight", "group", "event")}
        return {flag: name for flag, name in named.items() if name is not None}

    def not_features(self, table: Table | SparseTable) -> list[str]:
        if isinstance(table, SparseTable):
            refuse_column_flags(table, **self.columns, category=self.categories, ignore=self.ignore)
            return []
        if self.target is None:
            raise HornbeamError(
                f"name the column to predict with --target. '{table.source}' has "
                f"{listed(table.header.names)}."
            )
        return [*self.columns.values(), *self.offset, *self.ignore]


@dataclass(frozen=True)
class Examples:
    """The rows of one file that have a target."""

    source: str
    values: Any
    labels: Array
    weights: F64 | None = None
    queries: Array | None = None
    events: F64 | None = None
    offsets: F64 | None = None

    def objective(self, asked: str | None) -> str | None:
        """The user's, or else the one that events or queries call for."""
        if self.events is not None:
            if asked and not asked.startswith("survival:"):
                raise HornbeamError(f"--event is for survival:aft and survival:cox, not {asked}.")
            return asked or "survival:aft"
        return asked or (None if self.queries is None else "rank:ndcg")

    def rows(self, chosen: Array) -> "Examples":
        columns = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        taken = {
            name: getattr(each, "iloc", each)[chosen]
            for name, each in columns.items()
            if each is not None
        }
        return replace(self, **taken)

    def targets(self, task: Task, features: Features) -> F64:
        if (
            task.classes is None
            and (marked := self.labels == missing_number(features.missing)).any()
        ):
            warn(
                f"the target is {features.missing} in {marked.sum():,} row(s) of '{self.source}'. "
                "--missing applies to features, so these count as real values."
            )
        return task.encode(self.labels, self.source)

    def matrix(self, task: Task, features: Features) -> DMatrix:
        return DMatrix(**self.arguments(task, features))

    def arguments(self, task: Task, features: Features) -> dict[str, Any]:
        """Those of a matrix of these rows."""
        if task.objective.startswith("rank:") and self.queries is None:
            raise HornbeamError(
                f"{task.objective} ranks the rows within each query. Name the queries' column with "
                "--group COL or, in a libsvm file, give each line a qid."
            )
        if features.libsvm:  # One piece of a file may never mention the last features.
            self.values.resize(len(self.labels), features.width)
        return {
            "data": self.values,
            "weight": self.weights,
            "base_margin": self.offsets,
            "qid": self.queries,
            "feature_names": features.names,
            **self._label_fields(task.objective, self.targets(task, features)),
        }

    def _label_fields(self, objective: str, labels: F64) -> dict[str, Any]:
        """Without a column of events, a negative time is a censored one, as in XGBoost's Cox."""
        if not objective.startswith("survival:"):
            return {"label": labels}
        happened, times = labels > 0 if self.events is None else self.events == 1, abs(labels)
        if objective == "survival:cox":  # The sign says which, so an event cannot stay at 0.
            times = np.maximum(times, np.finfo(np.float32).tiny)
            return {"label": np.where(happened, times, -times)}
        if instant := np.count_nonzero(happened & (times == 0)):
            raise HornbeamError(
                f"{objective} takes the logarithms of times, but '{self.source}' has {instant:,} "
                "event(s) at time 0. Give them a small time, or pass -p objective=survival:cox."
            )
        return {"label_lower_bound": times, "label_upper_bound": np.where(happened, times, np.inf)}


def read_offsets(table: Table | SparseTable, names: Sequence[str]) -> F64 | None:
    """The base margins, in a column for each output."""
    if not names:
        return None
    if isinstance(table, SparseTable):
        raise HornbeamError(f"an offset is a named column, but '{table.source}' is a libsvm file.")
    offsets = table.numbers(table.header.find(names))
    for row, column in np.argwhere(~np.isfinite(offsets))[:1]:
        raise HornbeamError(
            f"the offset {names[column]!r} in row {row + 1:,} of '{table.source}' is missing or "
            "infinite. Correct it, or delete the row."
        )
    return offsets


def read_examples(
    table: Table | SparseTable, values: Any, features: Features, roles: Roles, mixed: bool
) -> Examples:
    """`mixed` lets the target hold both numbers and words, as the names of classes."""
    if isinstance(table, SparseTable):
        queries = np.array(table.queries) if table.queries else None
        examples = Examples(table.source, values, table.labels, table.weights, queries)
    else:
        at = dict(zip(roles.columns, table.header.find(list(roles.columns.values())), strict=True))
        examples = Examples(
            table.source,
            values,
            table.labels(at["target"], features.missing, mixed),
            table.numbers([at["weight"]])[:, 0] if "weight" in at else None,
            table.text(at["group"]) if "group" in at else None,
            table.numbers([at["event"]])[:, 0] if "event" in at else None,
        )
    examples = replace(examples, offsets=read_offsets(table, roles.offset))
    labels = examples.labels
    labelled = labels != "" if labels.dtype == object else ~np.isnan(labels)
    _check(examples, labelled)
    if table.is_whole:
        report_unlabelled(table.source, int(labelled.sum()), table.rows)
    if not labelled.all():
        examples = examples.rows(labelled)
    if examples.queries is None:
        return examples
    # Each query's rows come together, in the order in which the queries first appear.
    _, firsts, codes = np.unique(examples.queries, return_index=True, return_inverse=True)
    return examples.rows(np.argsort(firsts[codes], kind="stable"))


def report_unlabelled(source: str, labelled: int, rows: int) -> None:
    if not labelled:
        raise HornbeamError(f"the target is missing in every row of '{source}'.")
    if labelled < rows:
        warn(f"'{source}': left out {rows - labelled:,} row(s) whose target is missing.")


def _check(examples: Examples, labelled: Array) -> None:
    def refuse(wrong: Array, role: str, fault: str) -> None:
        for row in np.flatnonzero(wrong & labelled)[:1]:
            raise HornbeamError(
                f"the {role} in row {row + 1:,} of '{examples.source}' {fault}. "
                "Correct it, or delete the row."
            )

    if examples.labels.dtype != object:
        refuse(np.isinf(examples.labels), "target", "is infinite")
        if examples.events is not None:
            refuse(examples.labels < 0, "time", "is negative")
    if examples.weights is not None:
        refuse(~(examples.weights >= 0), "weight", "is missing or negative")
    if examples.queries is not None:
        refuse(examples.queries == "", "group", "is missing")
    if examples.events is not None:
        refuse(~np.isin(examples.events, [0, 1]), "event", "is neither 0 nor 1")
