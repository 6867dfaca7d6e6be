"""The data under report: checked against the model, sampled, and predicted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import F32, F64, I64, Dataset, HornbeamError, on_host, select_rows, values_of
from hornbeam._report.naming import ModelKind, kind_of
from hornbeam._report.page import Unavailable

MOST_SCORED = 1_000_000
MOST_DRAWN = 2_000


def why_unlabelled(model: FittedModel, dataset: Dataset) -> str | None:
    """Why the rows cannot be scored against outcomes, or None if they can."""
    fields = dataset.fields
    if model.objective.needs_label_bounds:
        if not {"label_lower_bound", "label_upper_bound"} <= set(fields):
            name = model.objective.name
            return f"{name} needs a DMatrix with label_lower_bound and label_upper_bound."
    elif "label" not in fields:
        return "the data has no labels."
    if kind_of(model) is ModelKind.RANKING and "group_ptr" not in fields:
        return "ranking needs each row's query, as a column 'qid' or as a DMatrix's groups."
    return None


def sample_indices(count: int, most: int) -> I64:
    """A sorted random sample with a fixed seed, so that the same inputs give the same page."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


class Spectator(NamedTuple):
    """A column that goes with the rows, whether or not the model uses it."""

    name: str
    values: F64


class GivenRows(NamedTuple):
    """Rows from `model.read`, as a front end hands them over."""

    dataset: Dataset
    source: str = ""  # What the page calls them.
    unlabelled: str | None = None  # Why they have no labels, where the front end knows best.
    spectator: Spectator | None = None  # The column to draw the sculpting in.


@dataclass(frozen=True)
class ReportRows:
    """Model input with its labels, and the model's predictions for it."""

    model: FittedModel
    dataset: Dataset
    total: int  # How many rows they were sampled from.
    unlabelled: str | None  # Why they have no labels.
    spectator: Spectator | None

    @classmethod
    def of(cls, model: FittedModel, given: GivenRows) -> "ReportRows":
        """Check the rows, and sample them if there are very many."""
        dataset, _, unlabelled, spectator = given
        if not dataset.rows:
            raise HornbeamError("The data has no rows. Leave it out, to report on the model alone.")
        dataset.require_weight("The data")
        if not dataset.has_values:
            model.margins(dataset)  # It warns if the model splits inside the bins.
            dataset = dataset.with_features(values_of(dataset.features))
        unlabelled = unlabelled or why_unlabelled(model, dataset)
        if not unlabelled:
            _check_labels(model, dataset)
        every = cls(model, dataset, dataset.rows, unlabelled, spectator)
        return every.sample(MOST_SCORED, whole_queries=True)

    @property
    def count(self) -> int:
        return self.dataset.rows

    def sample(self, most: int, whole_queries: bool = False) -> "ReportRows":
        if self.count <= most:
            return self
        if whole_queries and "group_ptr" in self.dataset.fields:
            sizes = np.diff(self.dataset.group_starts)
            is_kept = np.zeros(len(sizes), np.bool_)
            filled = np.flatnonzero(sizes)
            queries = max(1, len(filled) * most // self.count)
            is_kept[filled[sample_indices(len(filled), queries)]] = True
            chosen = np.flatnonzero(np.repeat(is_kept, sizes))
            part = select_rows(self.dataset, chosen)
            part.set_field("group", sizes[is_kept])
        else:
            chosen = sample_indices(self.count, most)
            part = select_rows(self.dataset, chosen)
        if (spectator := self.spectator) is not None:
            spectator = spectator._replace(values=spectator.values[chosen])
        return replace(self, dataset=part, spectator=spectator)

    def __str__(self) -> str:
        if self.count < self.total:
            return f"a random sample of {self.count:,} of the {self.total:,} rows"
        return f"all {self.count:,} rows" if self.count > 1 else "the one row"

    def require_labels(self, purpose: str) -> None:
        if self.unlabelled:
            raise Unavailable(f"{purpose} need labelled rows, but {self.unlabelled}")

    @cached_property
    def margins(self) -> F32:
        return np.asarray(self.model.margins(self.dataset), np.float32)

    @cached_property
    def predictions(self) -> F64:
        """Rows by outputs. A classifier's are probabilities, except that a hinge gives 0 or 1."""
        objective = self.model.objective
        link = objective.predict if objective.task == "survival" else objective.probabilities
        values = on_host(link(self.model.device, self.margins.copy()))
        if not np.isfinite(values).all():
            raise Unavailable(
                "Some predictions are too large for float32. Training may have diverged."
            )
        return values.astype(np.float64)

    @cached_property
    def labels(self) -> F64:
        """Rows by targets."""
        return self.dataset.labels("A report").T.astype(np.float64)

    @cached_property
    def weights(self) -> F64:
        return self.dataset.weights.astype(np.float64)


def _check_labels(model: FittedModel, dataset: Dataset) -> None:
    objective = model.objective
    targets = 1 if objective.task == "multiclass" else model.outputs
    objective.check_labels(dataset)
    columns = dataset.fields["label"].shape[1] if "label" in dataset.fields else 1
    if objective.count_outputs(columns) != targets:
        raise HornbeamError(f"The model has {targets} target(s), but the data has {columns}.")


def require_rows(rows: ReportRows | None, purpose: str) -> ReportRows:
    """The rows, without which the section is unavailable."""
    if rows is None:
        raise Unavailable(f"{purpose} need data, and this report was made from the model alone.")
    return rows
