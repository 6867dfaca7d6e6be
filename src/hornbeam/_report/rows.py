"""The data under report: checked against the model, sampled, and predicted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hornbeam._engine import F32, F64, I64, Dataset, HornbeamError, select_rows, values_of
from hornbeam._report.page import Lack
from hornbeam._report.subject import Subject, Task

MOST_SCORED = 1_000_000
MOST_DRAWN = 2_000


def why_unlabelled(subject: Subject, dataset: Dataset) -> str | None:
    fields = dataset.fields
    if subject.objective == "survival:aft":
        if not {"label_lower_bound", "label_upper_bound"} <= set(fields):
            return "survival:aft needs a DMatrix with label_lower_bound and label_upper_bound."
    elif "label" not in fields:
        return "the data has no labels."
    if subject.task is Task.RANKING and "group_ptr" not in fields:
        return "ranking needs each row's query, as a column 'qid' or as a DMatrix's groups."
    return None


def drawn(count: int, most: int) -> I64:
    """The same sample every time, in order, so that the same inputs give the same page."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


@dataclass(frozen=True)
class Rows:
    subject: Subject
    dataset: Dataset
    places: I64  # Their numbers, among the `total` rows that they were drawn from.
    total: int
    unlabelled: str | None  # Why they have no labels.

    @classmethod
    def of(cls, subject: Subject, given: Dataset, unlabelled: str | None) -> "Rows":
        """`unlabelled` says why there are no labels, where the caller knows better than we."""
        if not given.rows:
            raise HornbeamError("The data has no rows. Leave it out, to report on the model alone.")
        dataset = subject.admit(given)
        dataset.require_weight("The data")
        if not dataset.has_values:
            subject.learner.predictor.walker(dataset, (0, subject.rounds))  # It warns if they blur.
            dataset = dataset.with_features(values_of(dataset.features))
        unlabelled = unlabelled or why_unlabelled(subject, dataset)
        if not unlabelled:
            _check_labels(subject, dataset)
        every = cls(subject, dataset, np.arange(dataset.rows), dataset.rows, unlabelled)
        return every.sample(MOST_SCORED, whole_queries=True)

    @property
    def count(self) -> int:
        return self.dataset.rows

    def sample(self, most: int, whole_queries: bool = False) -> "Rows":
        if self.count <= most:
            return self
        if whole_queries and "group_ptr" in self.dataset.fields:
            sizes = np.diff(self.dataset.group_starts)
            is_kept = np.zeros(len(sizes), np.bool_)
            filled = np.flatnonzero(sizes)
            is_kept[filled[drawn(len(filled), max(1, len(filled) * most // self.count))]] = True
            chosen = np.flatnonzero(np.repeat(is_kept, sizes))
            part = select_rows(self.dataset, chosen)
            part.set_field("group", sizes[is_kept])
        else:
            chosen = drawn(self.count, most)
            part = select_rows(self.dataset, chosen)
        return replace(self, dataset=part, places=self.places[chosen])

    def __str__(self) -> str:
        if self.count < self.total:
            return f"a random sample of {self.count:,} of the {self.total:,} rows"
        return f"all {self.count:,} rows" if self.count > 1 else "the one row"

    def require_labels(self, purpose: str) -> None:
        if self.unlabelled:
            raise Lack(f"{purpose} need labelled rows, but {self.unlabelled}")

    @cached_property
    def margins(self) -> F32:
        return self.subject.margins(self.dataset, self.places)

    @cached_property
    def predictions(self) -> F64:
        """Rows by outputs. A classifier's are probabilities, except that a hinge gives 0 or 1."""
        learner = self.subject.learner
        objective = learner.objective
        link = objective.predict if self.subject.task is Task.SURVIVAL else objective.probabilities
        values = link(learner.device, self.margins.copy())
        if not np.isfinite(values).all():
            raise Lack("Some predictions are too large for float32. Training may have diverged.")
        return values.astype(np.float64)

    @cached_property
    def labels(self) -> F64:
        """Rows by targets."""
        return self.dataset.labels("A report").T.astype(np.float64)

    @cached_property
    def weights(self) -> F64:
        return self.dataset.weights.astype(np.float64)


def _check_labels(subject: Subject, dataset: Dataset) -> None:
    objective, targets = subject.learner.objective, subject.model.num_target
    objective.check_labels(dataset)
    columns = dataset.fields["label"].shape[1] if "label" in dataset.fields else 1
    if objective.count_outputs(columns) != targets:
        raise HornbeamError(f"The model has {targets} target(s), but the data has {columns}.")


def needed(rows: Rows | None, purpose: str) -> Rows:
    if rows is None:
        raise Lack(f"{purpose} need data, and this report was made from the model alone.")
    return rows
