"""From labelled files to a trained model."""

from dataclasses import dataclass, replace
from typing import Any

from hornbeam._class_weights import class_weighted
from hornbeam._cli.examples import Examples, Roles, read_examples
from hornbeam._cli.features import Features, refuse_column_flags
from hornbeam._cli.messages import note
from hornbeam._cli.parameters import class_weight_of, positive_integer
from hornbeam._cli.progress import rounds_bar
from hornbeam._cli.task import Task, choose_task, wants_classes
from hornbeam._dmatrix import dataset_of
from hornbeam._engine.errors import HornbeamError
from hornbeam._folds import hold_out
from hornbeam._record import Record, class_names
from hornbeam._tables import Dialect, SparseTable, Table, listed, missing_number, open_table
from hornbeam.callback import EarlyStopping
from hornbeam.core import Booster, DMatrix
from hornbeam.training import train


@dataclass(frozen=True)
class Job:
    parameters: dict[str, Any]
    matrices: dict[str, DMatrix]  # "train", and "valid" if there is one.
    record: Record


@dataclass(frozen=True)
class Files:
    features: Features
    task: Task
    examples: dict[str, Examples]  # "train", and "valid" if there is one.
    record: Record


def prepare(
    data: str, valid: str | None, dialect: Dialect, roles: Roles, parameters: dict[str, Any]
) -> Job:
    files = read_files(data, valid, dialect, roles, parameters)
    task, features = files.task, files.features
    matrices = {name: each.matrix(task, features) for name, each in files.examples.items()}
    parameters = dict(parameters)
    if class_weight := parameters.pop("class_weight", None):
        _weigh_classes(matrices["train"], task, class_weight)
    if fraction := parameters.pop("validation_fraction", None):
        seed, has_classes = (
            parameters.get("seed", parameters.get("random_state")),
            task.classes is not None,
        )
        matrices["train"], matrices["valid"] = hold_out(
            matrices["train"], fraction, seed, stratified=has_classes
        )
    return Job(parameters | task.parameters(), matrices, files.record)


def read_files(
    data: str, valid: str | None, dialect: Dialect, roles: Roles, parameters: dict[str, Any]
) -> Files:
    asked, num_class = parameters.get("objective"), positive_integer(parameters, "num_class")
    with open_table(data, dialect) as table:
        features, values = Features.of(
            table, _not_features(table, roles), roles.missing, roles.date_format, roles.categories
        )
        examples = read_examples(table, values, features, roles, wants_classes(asked))
    task = choose_task(examples.labels, examples.objective(asked), num_class)
    note(f"Read {len(examples.labels):,} rows and {features.width:,} features from '{data}'.")
    hint = "" if asked else " Set another with -p objective=NAME."
    note(f"Objective: {task.describe()}.{hint}")
    found = {"train": examples}
    if valid is not None:
        with open_table(valid, dialect) as table:
            if isinstance(table, SparseTable) != features.libsvm:
                raise HornbeamError("--valid and DATA must both be libsvm files, or both tables.")
            values, mixed = features.read(table, None), examples.labels.dtype == object
            found["valid"] = read_examples(table, values, features, roles, mixed)
    number = missing_number(roles.missing)
    word = roles.missing if number is None else None
    dates = {(features.names or [])[at]: each for at, each in features.kinds.dates.items()}
    record = Record(task.labels(), number, word, features.libsvm, dates=dates, roles=roles.columns)
    return Files(features, task, found, replace(record, offset=[*roles.offset]))


def _weigh_classes(matrix: DMatrix, task: Task, class_weight: str) -> None:
    if task.classes is None:
        raise HornbeamError(f"class_weight needs classes, but the objective is {task.describe()}.")
    names, weights = class_names(task.classes), dataset_of(matrix, "matrix").weights
    matrix.set_weight(
        class_weighted(class_weight_of(class_weight), names, matrix.get_label(), weights)
    )


def fit(job: Job, rounds: int, patience: int | None = None) -> Booster:
    """With `patience`, stop early and keep only the rounds up to the best one."""
    has_trees = job.parameters.get("booster") != "gblinear"
    stopping = [EarlyStopping(rounds=patience, save_best=has_trees)] if patience else []
    if stopping and not has_trees:
        note("A gblinear model keeps only its last round, which may come after the best.")
    with rounds_bar(rounds) as bar:
        booster = train(
            job.parameters,
            job.matrices["train"],
            rounds,
            evals=[(matrix, name) for name, matrix in job.matrices.items() if name != "train"],
            verbose_eval=False,
            callbacks=[bar, *stopping],
        )
    job.record.store(booster)
    return booster


def scores(booster: Booster, matrices: dict[str, DMatrix]) -> dict[str, float]:
    """Each metric on each matrix, under names such as `valid-auc`."""
    _, *fields = booster.eval_set([(matrix, name) for name, matrix in matrices.items()]).split("\t")
    return {name: float(score) for name, _, score in (field.rpartition(":") for field in fields)}


def _not_features(table: Table | SparseTable, roles: Roles) -> list[str]:
    if isinstance(table, SparseTable):
        refuse_column_flags(table, **roles.columns, category=roles.categories, ignore=roles.ignore)
        return []
    if roles.target is None:
        raise HornbeamError(
            f"name the column to predict with --target. '{table.source}' has "
            f"{listed(table.header.names)}."
        )
    return [*roles.columns.values(), *roles.offset, *roles.ignore]
