"""The first step of training: reading the files, and choosing the task."""

from dataclasses import dataclass, replace
from typing import Any

from hornbeam._api.class_weights import class_weighted
from hornbeam._engine import (
    ALONE,
    DEFAULT_OBJECTIVES,
    F64,
    Cluster,
    HornbeamError,
    listed,
    objective_info,
    warn,
)
from hornbeam._tabular.chunk import Chunk, concatenate
from hornbeam._tabular.chunk_reader import ChunkReader
from hornbeam._tabular.chunk_summary import ChunkSummary
from hornbeam._tabular.file_columns import FileColumns
from hornbeam._tabular.labels import class_names
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.samples import Data
from hornbeam._tabular.schema import Schema
from hornbeam._tabular.sources import Scanned, Source, scan
from hornbeam._tabular.spellings import missing_number, missing_word
from hornbeam._tabular.task import (
    COUNTS_OBJECTIVE,
    PredictionTask,
    choose_task,
    objective_with_offset,
    require_log_link,
)


@dataclass(frozen=True)
class MatrixEncoder:
    """Turns chunks into the arguments of a matrix. It has no rows, so it may go to a worker."""

    task: PredictionTask
    width: int
    schema: Schema
    class_weight: Any = None

    def arguments(self, chunk: Chunk) -> dict[str, Any]:
        """The keywords of `DMatrix` for these rows, before any class weights."""
        if chunk.is_sparse:  # A chunk of a libsvm file may never mention the last features.
            chunk.features.resize(chunk.rows, self.width)
        margins = self.schema.base_margins(chunk.offsets)
        return {"data": chunk.features, "base_margin": margins, **self.task.fields(chunk)}

    def weights(self, labels: Any, weights: Any, cluster: Cluster = ALONE) -> F64:
        """The weights of all rows, which may be None, times those of their classes."""
        assert self.task.classes is not None
        names = class_names(self.task.classes)
        return class_weighted(self.class_weight, names, labels, weights, cluster)


@dataclass(frozen=True)
class TrainingData:
    """Files that have been read into a source, and what a model must remember of them."""

    parts: dict[str, Scanned]  # "train", and "valid" if there is one.
    columns: FileColumns
    task: PredictionTask
    schema: Schema

    def whole_parts(self) -> dict[str, Chunk]:
        """Each part's rows as one chunk, if they are in memory."""
        return {name: concatenate(each.chunks, each.name) for name, each in self.parts.items()}

    def with_parts(self, chunks: dict[str, Chunk], left_out: str | None) -> "TrainingData":
        """The same task for other rows in memory. The column `left_out` is no longer a feature."""
        parts = {}
        for name, chunk in chunks.items():
            if left_out is not None:
                chunk = replace(chunk, features=chunk.features.drop(columns=left_out))
            summary = replace(self.parts[name].summary, fields=frozenset(chunk.arrays()))
            parts[name] = Scanned(self.parts[name].name, [chunk], summary)
        return replace(self, parts=parts)

    def describe(self) -> list[str]:
        """Sentences on how the training files were read."""
        train = self.parts["train"]
        size = f"{train.summary.kept:,} rows and {self.columns.width:,} features"
        sentences = [f"Read {size} from '{train.name}'."]
        if train.summary.failed:
            sentences.append(f"The cut left out {train.summary.failed:,} more row(s).")
        if keys := [key for key in train.partition_keys if key in self.columns.labels]:
            sentences.append(
                f"From the folders' names, unless left out with --ignore: {listed(keys)}."
            )
        return [*sentences, *self.columns.describe()]


def read_training_data(
    source: Source,
    data: Data,
    valid: str | None,
    roles: Roles,
    parameters: dict[str, Any],
    groups_are_queries: bool = True,
) -> TrainingData:
    """Read files or samples to train on, and any other files to validate on."""
    objective, num_class = _stated_objective(parameters, roles), parameters.get("num_class")
    stated_task = objective and objective_info(objective).task
    has_classes = num_class or stated_task in ("binary", "multiclass")
    reader = ChunkReader(roles, labels="class" if has_classes else "target")
    parts = {"train": scan(source, reader, data)}
    name, summary = parts["train"].name, parts["train"].summary
    summary.warn_of_gaps(name)
    summary.columns.warn_if_unused(roles.date_format, name)
    if objective is None and groups_are_queries and "queries" in summary.fields:
        objective = DEFAULT_OBJECTIVES["ranking"]
    if objective is None and not num_class and len(summary.offsets) == 1:
        objective = objective_with_offset(summary.target.distinct, *summary.offsets.values())
    task = choose_task(summary.target.distinct, summary.target.counts, objective, num_class)
    if valid is not None:
        parts["valid"] = _scan_validation(source, valid, roles, summary, task)
    if task.classes is None:
        for part in parts.values():
            _warn_of_marked_targets(part, roles.missing)
    schema = Schema(
        classes=task.stored_classes(),
        offset=list(summary.offsets),
        is_exposure=roles.is_exposure,
        missing=missing_number(roles.missing),
        missing_word=missing_word(roles.missing),
        date_formats=summary.columns.date_formats,
        units=summary.columns.units,
        decimal_marks=summary.columns.decimal_marks,
        roles=roles.remembered | ({} if isinstance(data, str) else {"samples": "signal"}),
        libsvm=summary.columns.libsvm,
    )
    return TrainingData(parts, summary.columns, task, schema)


def _scan_validation(
    source: Source, valid: str, roles: Roles, training: ChunkSummary, task: PredictionTask
) -> Scanned:
    """Read it as the training files were read. It may lack the columns that those ignore."""
    reader = ChunkReader(replace(roles, ignore=()), training.columns, "target", task.classes)
    part = scan(source, reader, valid)
    training.columns.merged(part.summary.columns, valid)  # It refuses other units.
    part.summary.warn_of_gaps(valid)
    return part


def _stated_objective(parameters: dict[str, Any], roles: Roles) -> str | None:
    """The user's objective, or else the one that a column of events or of exposures calls for."""
    objective: str | None = parameters.get("objective")
    if roles.is_exposure:
        objective = objective or COUNTS_OBJECTIVE
        require_log_link(objective, "--exposure")
    if roles.event is None:
        return objective
    if objective and objective_info(objective).task != "survival":
        raise HornbeamError(f"--event is for survival objectives, not {objective}.")
    return objective or DEFAULT_OBJECTIVES["survival"]


def _warn_of_marked_targets(part: Scanned, missing: str | None) -> None:
    target = part.summary.target
    if marked := int(target.counts[target.distinct == missing_number(missing)].sum()):
        warn(
            f"the target is {missing} in {marked:,} row(s) of '{part.name}'. "
            "--missing applies to features, so these count as real values."
        )
