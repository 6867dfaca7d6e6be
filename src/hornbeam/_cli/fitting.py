"""From labelled files to a trained model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hornbeam._api.folds import hold_out
from hornbeam._api.metadata import store_schema
from hornbeam._cli.examples import Examples, Roles, read_examples
from hornbeam._cli.features import Features
from hornbeam._cli.messages import note
from hornbeam._cli.parameters import positive_integer
from hornbeam._cli.progress import rounds_bar
from hornbeam._cli.task import Task, choose_task, wants_classes
from hornbeam._engine import HornbeamError, holding_warnings
from hornbeam._pipeline import baseline
from hornbeam._tabular.formats import Dialect, SparseTable, missing_number, open_table
from hornbeam._tabular.schema import Schema
from hornbeam.callback import EarlyStopping
from hornbeam.core import Booster, DMatrix
from hornbeam.training import train


def scores(booster: Booster, matrices: dict[str, DMatrix]) -> dict[str, float]:
    """Each metric on each matrix, under names such as `valid-auc`."""
    _, *fields = booster.eval_set([(matrix, name) for name, matrix in matrices.items()]).split("\t")
    return {name: float(score) for name, _, score in (field.rpartition(":") for field in fields)}


@dataclass(frozen=True)
class Job:
    parameters: dict[str, Any]
    matrices: dict[str, DMatrix]  # "train", and "valid" if there is one.
    record: Schema
    train: Callable[..., Booster] = train
    scores: Callable[[Booster, dict[str, DMatrix]], dict[str, float]] = scores


@dataclass(frozen=True)
class Files:
    features: Features
    task: Task
    examples: dict[str, Examples]  # "train", and "valid" if there is one.
    record: Schema


def prepare(
    data: str, valid: str | None, dialect: Dialect, roles: Roles, parameters: dict[str, Any]
) -> Job:
    files = read_files(data, valid, dialect, roles, parameters)
    task, features = files.task, files.features
    matrices = {name: each.matrix(task, features) for name, each in files.examples.items()}
    parameters = dict(parameters)
    if class_weight := parameters.pop("class_weight", None):
        matrix, given = matrices["train"], files.examples["train"].weights
        matrix.set_weight(task.class_weighted(class_weight, matrix.get_label(), given))
    return held_out(Job(parameters | task.parameters(), matrices, files.record), task)


def held_out(job: Job, task: Task) -> Job:
    """With `validation_fraction` taken from its training rows, if that is set."""
    parameters = dict(job.parameters)
    if not (fraction := parameters.pop("validation_fraction", None)):
        return job
    seed = parameters.get("seed", parameters.get("random_state"))
    parts = hold_out(job.matrices["train"], fraction, seed, stratified=task.classes is not None)
    matrices = dict(zip(("train", "valid"), parts, strict=True))
    return replace(job, parameters=parameters, matrices=matrices)


def read_files(
    data: str, valid: str | None, dialect: Dialect, roles: Roles, parameters: dict[str, Any]
) -> Files:
    asked, num_class = parameters.get("objective"), positive_integer(parameters, "num_class")
    with open_table(data, dialect) as table:
        features, values = Features.of(
            table, roles.not_features(table), roles.missing, roles.date_format, roles.categories
        )
        examples = read_examples(table, values, features, roles, wants_classes(asked))
    task = choose_task(examples.labels, examples.objective(asked), num_class)
    announce(data, len(examples.labels), features, task, is_asked=bool(asked))
    found = {"train": examples}
    if valid is not None:
        with open_table(valid, dialect) as table:
            if isinstance(table, SparseTable) != features.libsvm:
                raise HornbeamError("--valid and DATA must both be libsvm files, or both tables.")
            values, mixed = features.read(table, None), examples.labels.dtype == object
            found["valid"] = read_examples(table, values, features, roles, mixed)
    return Files(features, task, found, record_of(task, features, roles))


def announce(data: str, rows: int, features: Features, task: Task, *, is_asked: bool) -> None:
    note(f"Read {rows:,} rows and {features.width:,} features from '{data}'.")
    hint = "" if is_asked else " Set another with -p objective=NAME."
    note(f"Objective: {task.describe()}.{hint}")


def record_of(task: Task, features: Features, roles: Roles) -> Schema:
    number = missing_number(roles.missing)
    word = roles.missing if number is None else None
    dates = {(features.names or [])[at]: each for at, each in features.kinds.dates.items()}
    record = Schema(
        classes=task.labels(),
        missing=number,
        missing_word=word,
        libsvm=features.libsvm,
        date_formats=dates,
        roles=roles.columns,
    )
    return replace(record, offset=[*roles.offset])


def fit(job: Job, rounds: int, patience: int | None = None) -> Booster:
    """With `patience`, stop early and keep only the rounds up to the best one."""
    has_trees = job.parameters.get("booster") != "gblinear"
    stopping = [EarlyStopping(rounds=patience, save_best=has_trees)] if patience else []
    if stopping and not has_trees:
        note("A gblinear model keeps only its last round, which may come after the best.")
    with rounds_bar(rounds) as bar:
        booster = job.train(
            job.parameters,
            job.matrices["train"],
            rounds,
            evals=[(matrix, name) for name, matrix in job.matrices.items() if name != "train"],
            verbose_eval=False,
            callbacks=[bar, *stopping],
        )
    store_schema(booster, job.record)
    return booster


def compare_with_constant(job: Job, scores: dict[str, float]) -> None:
    parameters = baseline.constant_parameters(job.parameters)
    with holding_warnings():
        constant = job.train(parameters, job.matrices["train"], baseline.CONSTANT_ROUNDS)
        found = job.scores(constant, job.matrices)
    valid = {name: score for name, score in found.items() if name.startswith("valid-")}
    baseline.warn_if_worse(scores, valid, baseline.OVERFITTING)
