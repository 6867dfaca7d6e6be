"""The one path from files to a booster, for rows in memory, on disk or on a cluster."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam._api.flatness import FlatnessLoss
from hornbeam._api.folds import slice_rows, split_rows
from hornbeam._api.metadata import SchemaRecorder
from hornbeam._api.physics_options import PhysicsOptions
from hornbeam._engine import (
    HornbeamError,
    holding_warnings,
    listed,
    objective_info,
    parse_value,
    warn,
)
from hornbeam._pipeline import baseline
from hornbeam._pipeline.data import MatrixEncoder, TrainingData
from hornbeam._pipeline.storage import InMemory, Storage, on_disk
from hornbeam._tabular.formats import Dialect
from hornbeam._tabular.inputs import frame_of
from hornbeam.callback import EarlyStopping, TrainingCallback
from hornbeam.core import Booster

# The estimators' options that the pipeline acts on itself.
_OWN_OPTIONS = ("class_weight", "early_stopping_rounds", "validation_fraction")


def check_parameters(parameters: dict[str, Any], has_valid: bool) -> None:
    """Refuse what cannot be trained, before any file is read."""
    if has_valid and "validation_fraction" in parameters:
        raise HornbeamError("give either --valid or validation_fraction, not both.")
    can_stop = has_valid or "validation_fraction" in parameters
    if "early_stopping_rounds" in parameters and not can_stop:
        raise HornbeamError(
            "early_stopping_rounds needs rows to watch. Add --valid DATA, or "
            "-p validation_fraction=0.2."
        )
    PhysicsOptions.take_from(dict(parameters))
    if parameters.get("process_type") == "update":
        raise HornbeamError(
            "process_type=update changes a trained model, and this command starts a new one. "
            "In Python, pass the model to hornbeam.train as xgb_model."
        )


def open_storage(
    dialect: Dialect, parameters: dict[str, Any], memory: int | None, scheduler: str | None
) -> AbstractContextManager[Storage]:
    """A Dask cluster if there is a scheduler, disk if there is a memory limit, or else memory."""
    if scheduler == "":  # Dask would start a cluster of its own, or take one from its settings.
        raise HornbeamError("--scheduler needs an address, such as tcp://host:8786.")
    if memory and scheduler:
        raise HornbeamError("give either --memory-limit or --scheduler, not both.")
    if memory:
        _refuse_in_memory_only(parameters, "--memory-limit", [("tree_method", "approx")])
        return on_disk(dialect, memory)
    if scheduler is None:
        return nullcontext(InMemory(dialect))
    objective = parameters.get("objective")
    is_local = objective is not None and not objective_info(objective).runs_on_cluster
    _refuse_in_memory_only(
        parameters, "--scheduler", [("objective", objective)] if is_local else []
    )
    try:
        from hornbeam._pipeline.cluster import on_cluster
    except ImportError as error:
        raise HornbeamError(str(error)) from None
    return on_cluster(scheduler, dialect, parameters.get("tree_method") == "approx")


def _refuse_in_memory_only(
    parameters: dict[str, Any], flag: str, more: list[tuple[str, Any]]
) -> None:
    if "validation_fraction" in parameters:
        raise HornbeamError(f"validation_fraction does not go with {flag}. Use --valid DATA.")
    if local := [name for name in PhysicsOptions._fields if name in parameters]:
        raise HornbeamError(f"{local[0]} needs the data in memory, so it does not go with {flag}.")
    for name, value in [("booster", "gblinear"), ("tree_method", "exact"), *more]:
        if parameters.get(name) == value:
            raise HornbeamError(f"{name}={value} needs the data in memory here, not {flag}.")


@dataclass(frozen=True)
class BoosterTraining:
    """Matrices in some storage, ready to be trained on."""

    storage: Storage
    parameters: dict[str, Any]
    matrices: dict[str, Any]  # "train", and "valid" if there is one, as metrics weigh them.
    trained: Any  # The first of those, with the weights to train on.
    objective: FlatnessLoss | None
    callbacks: list[TrainingCallback]

    @classmethod
    def of(cls, storage: Storage, data: TrainingData, given: dict[str, Any]) -> "BoosterTraining":
        """Build the matrices. `given` has training parameters and the estimators' options."""
        parameters = {name: value for name, value in given.items() if name not in _OWN_OPTIONS}
        options, variable = PhysicsOptions.take_from(parameters), None
        parameters |= data.task.parameters()
        if any(options) and "queries" in data.parts["train"].summary.fields:
            raise HornbeamError(f"{listed(options.in_use)} cannot go with groups of rows.")
        if options.flat_in is not None:
            chunks = data.whole_parts()
            variable = options.flat_column(frame_of(chunks["train"].features), None)
            data = data.with_parts(chunks, options.flat_in)
        matrices = _build_matrices(storage, data, given)
        if (fraction := given.get("validation_fraction")) is not None:
            whole, seed = matrices["train"], given.get("seed", given.get("random_state"))
            kept, held = split_rows(whole, fraction, seed, stratified=data.task.classes is not None)
            matrices = {"train": slice_rows(whole, kept), "valid": slice_rows(whole, held)}
            variable = None if variable is None else variable[kept]
        trained, objective = matrices["train"], None
        if any(options):
            trained = slice_rows(trained, np.arange(trained.num_row()))
            has_classes = data.task.objective.task in ("binary", "multiclass")
            objective = options.prepare(trained, variable, parameters, has_classes)
        callbacks: list[TrainingCallback] = [SchemaRecorder(options.noted_in(data.schema))]
        if patience := given.get("early_stopping_rounds"):
            has_trees = given.get("booster") != "gblinear"
            callbacks.append(EarlyStopping(rounds=patience, save_best=has_trees))
            if not has_trees:
                warn("a gblinear model keeps only its last round, which may come after the best.")
        return cls(storage, parameters, matrices, trained, objective, callbacks)

    def fit(self, rounds: int, callbacks: Sequence[TrainingCallback] = ()) -> Booster:
        """Train a booster, which holds the schema. One that stops early ends at its best round."""
        return self.storage.train(
            self.parameters,
            self.trained,
            rounds,
            obj=self.objective,
            evals=self._evals[1:],
            verbose_eval=False,
            callbacks=[*callbacks, *self.callbacks],
        )

    def evaluate(self, booster: Booster) -> dict[str, float]:
        """The booster's scores, with a warning if a constant does better in validation."""
        scores = self.storage.scores(booster, self._evals)
        if "valid" in self.matrices:
            parameters = baseline.constant_parameters(self.parameters)
            with holding_warnings():
                constant = self.storage.train(parameters, self.trained, baseline.CONSTANT_ROUNDS)
                found = self.storage.scores(constant, self._evals)
            valid = {name: score for name, score in found.items() if name.startswith("valid-")}
            baseline.warn_if_worse(scores, valid, baseline.OVERFITTING)
        return scores

    @property
    def _evals(self) -> list[tuple[Any, str]]:
        return [(matrix, name) for name, matrix in self.matrices.items()]


def _build_matrices(storage: Storage, data: TrainingData, given: dict[str, Any]) -> dict[str, Any]:
    task, width, class_weight = data.task, data.columns.width, given.get("class_weight")
    if class_weight and task.classes is None:
        raise HornbeamError(f"class_weight needs classes, but the objective is {task.describe()}.")
    # A matrix that keeps only bins must be binned as training will want it.
    drops_zeros = parse_value("zero_as_missing", given.get("zero_as_missing", False))
    binning = {"max_bin": given.get("max_bin"), "missing": 0 if drops_zeros else None}
    encoder = MatrixEncoder(task, width, data.schema)
    weighted = replace(encoder, class_weight=class_weight)
    train = storage.matrix(data.parts["train"], weighted, binning)
    if "valid" not in data.parts:
        return {"train": train}
    binning = binning | {"ref": train}
    return {"train": train, "valid": storage.matrix(data.parts["valid"], encoder, binning)}
