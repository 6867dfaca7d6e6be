"""From labelled files to a trained model."""

from dataclasses import dataclass
from typing import Any

from hornbeam._cli.examples import read_examples
from hornbeam._cli.features import Features, refuse_column_flags
from hornbeam._cli.messages import note
from hornbeam._cli.parameters import positive_integer
from hornbeam._cli.progress import rounds_bar
from hornbeam._cli.task import choose_task, wants_classes
from hornbeam._engine.errors import HornbeamError
from hornbeam._record import Record
from hornbeam._tables import Dialect, SparseTable, Table, listed, missing_number, open_table
from hornbeam.callback import EarlyStopping
from hornbeam.core import Booster, DMatrix
from hornbeam.training import train


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns."""

    target: str | None
    weight: str | None
    ignore: list[str]
    missing: str | None


@dataclass(frozen=True)
class Job:
    parameters: dict[str, Any]
    matrices: dict[str, DMatrix]  # "train", and "valid" if there is one.
    record: Record


def prepare(
    data: str, valid: str | None, dialect: Dialect, roles: Roles, parameters: dict[str, Any]
) -> Job:
    objective, num_class = parameters.get("objective"), positive_integer(parameters, "num_class")
    with open_table(data, dialect) as table:
        features = Features.of(table, _not_features(table, roles), roles.missing)
        mixed = wants_classes(objective)
        examples = read_examples(table, features, roles.target, roles.weight, mixed)
    task = choose_task(examples.labels, objective, num_class)
    note(f"Read {len(examples.labels):,} rows and {features.width:,} features from '{data}'.")
    hint = "" if objective else " Set another with -p objective=NAME."
    note(f"Objective: {task.describe()}.{hint}")
    matrices = {"train": examples.matrix(task, features)}
    if valid is not None:
        with open_table(valid, dialect) as table:
            mixed = examples.labels.dtype == object
            examples = read_examples(table, features, roles.target, roles.weight, mixed)
        matrices["valid"] = examples.matrix(task, features)
    number = missing_number(roles.missing)
    word = roles.missing if number is None else None
    record = Record(task.labels(), number, word, features.libsvm)
    return Job(parameters | task.parameters(), matrices, record)


def fit(job: Job, rounds: int, patience: int | None = None) -> Booster:
    """With `patience`, stop early and keep only the rounds up to the best one."""
    with rounds_bar(rounds) as bar:
        booster = train(
            job.parameters,
            job.matrices["train"],
            rounds,
            evals=[(matrix, name) for name, matrix in job.matrices.items() if name != "train"],
            verbose_eval=False,
            callbacks=[bar, EarlyStopping(rounds=patience, save_best=True)] if patience else [bar],
        )
    job.record.store(booster)
    return booster


def scores(booster: Booster, matrices: dict[str, DMatrix]) -> dict[str, float]:
    """Each metric on each matrix, under names such as `valid-auc`."""
    _, *fields = booster.eval_set([(matrix, name) for name, matrix in matrices.items()]).split("\t")
    return {name: float(score) for name, _, score in (field.rpartition(":") for field in fields)}


def _not_features(table: Table | SparseTable, roles: Roles) -> list[str]:
    if isinstance(table, SparseTable):
        refuse_column_flags(table, target=roles.target, weight=roles.weight, ignore=roles.ignore)
        return []
    if roles.target is None:
        raise HornbeamError(
            f"name the column to predict with --target. '{table.source}' has "
            f"{listed(table.header.names)}."
        )
    return [roles.target, *([] if roles.weight is None else [roles.weight]), *roles.ignore]
