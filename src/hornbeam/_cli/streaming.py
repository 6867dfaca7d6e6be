"""Training on many files, or on more rows than fit in memory: the part that holds no rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, TypeVar

from hornbeam._cli import fitting
from hornbeam._cli.examples import Roles, report_unlabelled
from hornbeam._cli.features import Features, warn_of_empty_columns
from hornbeam._cli.parameters import positive_integer
from hornbeam._cli.pieces import Reader, Summary, reader_for
from hornbeam._cli.task import Task, task_for
from hornbeam._engine import parse_value
from hornbeam._tabular.formats import files_in

Held = TypeVar("Held")
Take = Callable[[str, Summary], None]
"""Takes a piece's file and its summary."""


class Store(ABC, Generic[Held]):
    """A place for the pieces of files, and for the matrices that are built from them."""

    @abstractmethod
    def read(self, reader: Reader, files: list[str], take: Take) -> Held:
        """The pieces, whose summaries go to `take` in their order."""

    @abstractmethod
    def matrix(
        self, pieces: Held, task: Task, features: Features, class_weight: str | None, **options: Any
    ) -> Any:
        """`options` are `max_bin`, `missing` and `ref`."""

    @abstractmethod
    def job(self, job: fitting.Job) -> fitting.Job:
        """The job as it can run here."""


def _read(store: Store[Held], reader: Reader, data: str) -> tuple[Held, Summary]:
    so_far: list[Summary] = []

    def take(source: str, summary: Summary) -> None:
        so_far.append(reader.merged(so_far.pop(), summary, source) if so_far else summary)

    pieces, [whole] = store.read(reader, files_in(data), take), so_far
    if not whole.is_uniform:  # Such as where a column of text is empty in one piece.
        return _read(store, replace(reader, features=whole.features), data)
    report_unlabelled(data, whole.labelled, whole.rows)
    warn_of_empty_columns(data, whole.features.names or [], whole.filled, whole.rows)
    return pieces, whole


def prepare(
    store: Store[Any], data: str, valid: str | None, roles: Roles, parameters: dict[str, Any]
) -> fitting.Job:
    reader, parameters = reader_for(roles, parameters), dict(parameters)
    pieces, whole = _read(store, reader, data)
    features, num_class = whole.features, positive_integer(parameters, "num_class")
    task = task_for(whole.distinct, whole.counts, whole.objective, num_class)
    fitting.announce(data, whole.labelled, features, task, is_asked=bool(reader.objective))
    # What only bins are kept of must be binned as training will want it.
    drops_zeros = parse_value("zero_as_missing", parameters.get("zero_as_missing", False))
    options = {"max_bin": parameters.get("max_bin"), "missing": 0 if drops_zeros else None}
    class_weight = parameters.pop("class_weight", None)
    matrices = {"train": store.matrix(pieces, task, features, class_weight, **options)}
    if valid is not None:
        has_names = whole.distinct.dtype == object
        pieces, _ = _read(store, replace(reader, features=features, has_classes=has_names), valid)
        options["ref"] = matrices["train"]
        matrices["valid"] = store.matrix(pieces, task, features, None, **options)
    record = fitting.record_of(task, features, roles)
    job = fitting.Job(parameters | task.parameters(), matrices, record)
    return store.job(fitting.held_out(job, task))
