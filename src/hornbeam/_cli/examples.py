"""Reading labelled rows, for training or validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam._cli.features import Features
from hornbeam._cli.task import Task
from hornbeam._engine.arrays import F64, Array
from hornbeam._engine.errors import HornbeamError, warn
from hornbeam._tables import SparseTable, Table, missing_number
from hornbeam.core import DMatrix


@dataclass(frozen=True)
class Examples:
    """The rows of one file that have a target."""

    source: str
    values: Any
    labels: Array
    weights: F64 | None

    def matrix(self, task: Task, features: Features) -> DMatrix:
        if (
            task.classes is None
            and (marked := self.labels == missing_number(features.missing)).any()
        ):
            warn(
                f"the target is {features.missing} in {marked.sum():,} row(s) of '{self.source}'. "
                "--missing applies to features, so these count as real values."
            )
        return DMatrix(
            self.values,
            label=task.encode(self.labels, self.source),
            weight=self.weights,
            feature_names=features.names,
        )


def read_examples(
    table: Table | SparseTable,
    features: Features,
    target: str | None,
    weight: str | None,
    mixed: bool,
) -> Examples:
    """`mixed` lets the target hold both numbers and words, as the names of classes."""
    if isinstance(table, SparseTable) != features.libsvm:
        raise HornbeamError("--valid and DATA must both be libsvm files, or both be tables.")
    values = features.read(table, training=True)
    weights = None
    if isinstance(table, SparseTable):
        labels = table.labels
    else:
        columns = table.header.find([name for name in (target, weight) if name is not None])
        labels = table.labels(columns[0], features.missing, mixed)
        if weight is not None:
            weights = table.numbers(columns[1:])[:, 0]
    labelled = labels != "" if labels.dtype == object else ~np.isnan(labels)
    if labels.dtype != object:
        _refuse_any(np.isinf(labels), table.source, "target", "is infinite")
    if weights is not None:
        _refuse_any(labelled & ~(weights >= 0), table.source, "weight", "is missing or negative")
    if labelled.all():
        return Examples(table.source, values, labels, weights)
    if not labelled.any():
        raise HornbeamError(f"the target is missing in every row of '{table.source}'.")
    warn(f"'{table.source}': left out {(~labelled).sum():,} row(s) whose target is missing.")
    kept_weights = None if weights is None else weights[labelled]
    return Examples(table.source, values[labelled], labels[labelled], kept_weights)


def _refuse_any(wrong: Array, source: str, role: str, fault: str) -> None:
    if wrong.any():
        raise HornbeamError(
            f"the {role} in row {wrong.argmax() + 1:,} of '{source}' {fault}. "
            "Correct it, or delete the row."
        )
