"""The data under report: checked against the model, sampled, and predicted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine import (
    F32,
    F64,
    I64,
    Array,
    Dense,
    HornbeamError,
    as_scipy,
    holding_warnings,
    predicted_rates,
    values_of,
    warn,
    within,
)
from hornbeam._evaluation.rows import ModelRows, check_labels, taken, why_unlabelled
from hornbeam._report.page import Unavailable
from hornbeam._tabular.columns import Column

MOST_SCORED = 1_000_000
MOST_DRAWN = 2_000


def sample_indices(count: int, most: int) -> I64:
    """A sorted random sample with a fixed seed, so that the same inputs give the same page."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


@contextmanager
def concerning(part: str) -> Iterator[None]:
    """Name a second model or table in the block's warnings and in its error."""
    with within(part), holding_warnings() as held:
        yield
    for message in held:
        warn(f"{message} (In {part}.)")


class Spectator(NamedTuple):
    """A column that goes with the rows, whether or not the model uses it."""

    name: str
    values: F64


class ColumnValues(NamedTuple):
    """A column, and each row's number, days or category's code in it. NaN is missing."""

    column: Column
    values: Array


class GivenRows(NamedTuple):
    """Rows as a front end hands them over."""

    rows: ModelRows
    source: str = ""  # What the page calls them.
    unlabelled: str | None = None  # Why they have no labels, where the front end knows best.
    spectator: Spectator | None = None  # The column to draw the sculpting in.
    names: Mapping[str, str] = {}  # Of their target, weight, exposure and such, where known.
    inputs: Sequence[ColumnValues] | None = None  # A pipeline's own columns, the leading first.


@dataclass(frozen=True, kw_only=True)
class ReportRows(ModelRows):
    """The rows that the sections are made from."""

    total: int  # How many rows they were sampled from.
    unlabelled: str | None  # Why they have no labels.
    spectator: Spectator | None
    names: Mapping[str, str]
    inputs: Sequence[ColumnValues] | None
    challenger: F64 | None  # A second model's predictions.

    @classmethod
    def of(cls, given: GivenRows, challenger: F64 | None = None) -> "ReportRows":
        """Check the rows, and sample them if there are very many."""
        model, dataset = given.rows.model, given.rows.dataset
        if not dataset.rows:
            raise HornbeamError("The data has no rows. Leave it out, to report on the model alone.")
        dataset.require_weight("The data")
        if not dataset.has_values:
            model.margins(dataset)  # It warns if the model splits inside the bins.
            dataset = dataset.with_features(values_of(dataset.features))
        unlabelled = given.unlabelled or why_unlabelled(model, dataset)
        if not unlabelled:
            check_labels(model, dataset)
        every = cls(
            model,
            dataset,
            given.rows.given_exposure,
            given.rows.adjusted,
            total=dataset.rows,
            unlabelled=unlabelled,
            spectator=given.spectator,
            names=given.names,
            inputs=given.inputs,
            challenger=challenger,
        )
        return every.sample(MOST_SCORED, whole_queries=True)

    def sample(self, most: int, whole_queries: bool = False) -> "ReportRows":
        if self.count <= most:
            return self
        if not (whole_queries and "group_ptr" in self.dataset.fields):
            return self.take(sample_indices(self.count, most))
        sizes = np.diff(self.dataset.group_starts)
        is_kept = np.zeros(len(sizes), np.bool_)
        filled = np.flatnonzero(sizes)
        queries = max(1, len(filled) * most // self.count)
        is_kept[filled[sample_indices(len(filled), queries)]] = True
        return self.take(np.flatnonzero(np.repeat(is_kept, sizes)), sizes[is_kept])

    def take(self, chosen: I64, query_sizes: I64 | None = None) -> "ReportRows":
        spectator, inputs = self.spectator, self.inputs
        return replace(
            super().take(chosen, query_sizes),
            spectator=spectator and spectator._replace(values=spectator.values[chosen]),
            inputs=inputs and [each._replace(values=each.values[chosen]) for each in inputs],
            challenger=taken(self.challenger, chosen),
        )

    def __str__(self) -> str:
        if self.count < self.total:
            return f"a random sample of {self.count:,} of the {self.total:,} rows"
        return f"all {self.count:,} rows" if self.count > 1 else "the one row"

    def require_labels(self, purpose: str) -> None:
        if self.unlabelled:
            raise Unavailable(f"{purpose} need labelled rows, but {self.unlabelled}")

    @cached_property
    def predictions(self) -> F64:
        """Rows by outputs, all of them finite."""
        values = super().predictions
        if not np.isfinite(values).all():
            raise Unavailable(
                "Some predictions are too large for float32. Training may have diverged."
            )
        return values

    def rates(self, predictions: F64) -> F32:
        """The first output of these predictions, for one unit of any exposure."""
        return predicted_rates(predictions[:, 0].astype(np.float32), self.exposure)

    @cached_property
    def sizes(self) -> F64:
        """How much each row counts in a rate: its weight, times any exposure."""
        return self.weights if self.exposure is None else self.weights * self.exposure

    @property
    def size_name(self) -> str:
        """What the `sizes` are shares of."""
        if self.exposure is not None:
            return "exposure"
        return "weight" if np.ptp(self.weights) else "rows"

    def column(self, feature: int) -> ColumnValues:
        """One of the model's columns, as the model reads it."""
        column, matrix = self.model.schema.columns[feature], self._by_column
        if isinstance(matrix, np.ndarray):
            return ColumnValues(column, matrix[:, feature])
        values = np.full(self.count, np.nan, np.float32)
        if feature < matrix.shape[1]:  # A libsvm file may never mention it.
            present = matrix[:, [feature]].tocoo()
            values[present.row] = present.data
        return ColumnValues(column, values)

    @cached_property
    def _by_column(self) -> Any:
        matrix = self.model.column_values(self.dataset)
        return matrix.values if isinstance(matrix, Dense) else as_scipy(matrix).tocsc()


def require_rows(rows: ReportRows | None, purpose: str) -> ReportRows:
    """The rows, without which the section is unavailable."""
    if rows is None:
        raise Unavailable(f"{purpose} need data, and this report was made from the model alone.")
    return rows
