"""Fitting an automatic estimator to files that have been read into memory."""

from typing import Any

import numpy as np

from hornbeam._auto.estimators import AutoClassifier, AutoRegressor
from hornbeam._auto.options import OBJECTIVES
from hornbeam._auto.targets import WeightedTarget
from hornbeam._engine import DEFAULT_OBJECTIVES, F64, Array, HornbeamError, listed, parse_value
from hornbeam._pipeline import baseline
from hornbeam._pipeline.data import TrainingData
from hornbeam._tabular.chunk import Chunk
from hornbeam._tabular.formats.header import Header

_OBJECTIVES = [*OBJECTIVES, DEFAULT_OBJECTIVES["binary"], DEFAULT_OBJECTIVES["multiclass"]]
_REGRESSOR_ONLY = ("quantile_alpha", "tweedie_variance_power")
# Each argument of the estimators, and the training parameter that means the same.
_ARGUMENTS = {"n_jobs": "nthread", "random_state": "seed"} | {
    name: name for name in ("time_limit", "monotone_constraints", *_REGRESSOR_ONLY)
}


def auto_arguments(parameters: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """The estimator's arguments among these parameters and flags. Any other is refused."""
    if parameters.get("objective", _OBJECTIVES[0]) not in _OBJECTIVES:
        raise HornbeamError(f"--auto takes the objectives {', '.join(_OBJECTIVES)}.")
    taken = {name: own for own, other in _ARGUMENTS.items() for name in (own, other)}
    if others := [name for name in parameters if name not in ("objective", *taken)]:
        raise HornbeamError(
            f"--auto chooses its own parameters, so leave out {listed(others)}. "
            f"It takes {', '.join(['objective', *_ARGUMENTS.values()])}."
        )
    arguments = {
        own: parse_value(_ARGUMENTS[own], parameters[name])
        for name, own in taken.items()
        if name in parameters
    }
    return arguments | {name: value for name, value in flags.items() if value is not None}


class AutoTraining:
    """Rows in memory, ready for an automatic estimator with these arguments.

    Any column of times is among the features of `data`. Unless `time_is_feature`, it only orders
    the folds.
    """

    def __init__(
        self, data: TrainingData, arguments: dict[str, Any], time_is_feature: bool = True
    ) -> None:
        if data.columns.libsvm:
            raise HornbeamError("--auto needs a table with named columns, not a libsvm file.")
        if data.schema.offset:
            arguments = arguments | {data.schema.offset_role: data.schema.offset[0]}
        self._chunks, self._time_is_feature = data.whole_parts(), time_is_feature
        if arguments.get("time") is not None:
            arguments = arguments | {"time": _time_column(self._chunks["train"], arguments["time"])}
        self._data, self._arguments, objective = data, arguments, data.task.objective
        self._labels = {name: data.task.encode(chunk) for name, chunk in self._chunks.items()}
        if objective.task == "binary" and not np.isin(self._labels["train"], [0, 1]).all():
            raise HornbeamError("--auto needs two classes here, not probabilities.")
        misplaced = [name for name in _REGRESSOR_ONLY if name in arguments]
        if misplaced and objective.name not in OBJECTIVES:
            raise HornbeamError(f"{misplaced[0]} is for regression, not for {objective.name}.")

    def fit(self) -> AutoClassifier | AutoRegressor:
        """Fit the estimator, which holds the schema, with a progress bar."""
        rows, schema, objective = (
            self._chunks["train"],
            self._data.schema,
            self._data.task.objective,
        )
        target: Array = self._labels["train"]
        model: AutoClassifier | AutoRegressor
        if objective.name in OBJECTIVES:
            model = AutoRegressor(objective=objective.name, verbose=True, **self._arguments)
        else:
            model, codes = AutoClassifier(verbose=True, **self._arguments), target.astype(np.intp)
            target = codes if schema.classes is None else schema.classes[codes]
        features, times = rows.features, None
        if not self._time_is_feature:
            times = features[model.time].rank(method="dense").to_numpy(np.float32)
            features = features.drop(columns=model.time)
        if rows.offsets is not None:
            features = features.assign(**{schema.offset[0]: rows.offsets[:, 0]})
        return model._fit(features, target, rows.weights, rows.queries, schema, times)

    def evaluate(self, model: AutoClassifier | AutoRegressor) -> dict[str, float]:
        """The loss out of fold and in validation, with a warning if a constant does better."""
        fitted = model._fitted_model()
        loss, targets = fitted.loss, {name: self._target(name, model) for name in self._chunks}

        def score(part: str, margins: F64) -> float:
            return loss.reported(targets[part].score(margins), 1.0)

        scores = {f"folds-{loss.metric}": model.validation_loss_}
        constant = {}
        if model.time is None:  # Forward folds hold out only some rows, which may be harder.
            start = targets["train"].offsets + targets["train"].intercept
            constant[f"folds-{loss.metric}"] = score("train", start)
        if valid := self._chunks.get("valid"):
            dataset = fitted.read(valid.features, None, fitted.schema.base_margins(valid.offsets))
            start = targets["valid"].offsets + targets["train"].intercept
            scores[f"valid-{loss.metric}"] = score("valid", fitted.margins(dataset))
            constant[f"valid-{loss.metric}"] = score("valid", start)
        baseline.warn_if_worse(scores, constant, baseline.NO_SIGNAL)
        return scores

    def _target(self, part: str, model: AutoClassifier | AutoRegressor) -> WeightedTarget:
        """A part's target in its own units."""
        fitted, chunk, labels = model._fitted_model(), self._chunks[part], self._labels[part]
        weights = np.ones(chunk.rows) if chunk.weights is None else chunk.weights
        offsets = fitted.schema.base_margins(chunk.offsets)
        offsets = np.zeros((chunk.rows, 1)) if offsets is None else offsets.astype(np.float64)
        if fitted.loss.is_regression:
            return WeightedTarget(fitted.loss, labels[:, None], weights, offsets)
        return WeightedTarget.of_classes(labels, max(fitted.outputs, 2), weights, offsets)


def _time_column(rows: Chunk, name: str) -> str:
    """The column that --time names, as the file spells it."""
    header = Header(rows.source, list(rows.features.columns))
    name = header.names[header.find([name])[0]]
    if rows.features[name].dtype == "category":
        raise HornbeamError(f"--time needs dates or numbers, but {name!r} holds categories.")
    return name
