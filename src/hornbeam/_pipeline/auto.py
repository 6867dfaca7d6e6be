"""Fitting an automatic estimator to files that have been read into memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._api.fitted import fitted_model
from hornbeam._auto.estimators import AutoClassifier, AutoRegressor
from hornbeam._engine import DEFAULT_OBJECTIVES, F64, Array, HornbeamError, listed, parse_value
from hornbeam._pipeline import baseline
from hornbeam._pipeline.data import TrainingData
from hornbeam._tabular.chunk import concatenate

_METRICS = {"regression": "rmse", "binary": "logloss", "multiclass": "mlogloss"}
_OBJECTIVES = [name for task, name in DEFAULT_OBJECTIVES.items() if task in _METRICS]
# Each argument of the estimators, and the training parameter that means the same.
_ARGUMENTS = {"time_limit": "time_limit", "n_jobs": "nthread", "random_state": "seed"}
_LEAST_PROBABILITY = 1e-16


def auto_arguments(parameters: dict[str, Any]) -> dict[str, Any]:
    """The estimator's arguments among these training parameters. Any other is refused."""
    if parameters.get("objective", _OBJECTIVES[0]) not in _OBJECTIVES:
        raise HornbeamError(f"--auto takes the objectives {listed(_OBJECTIVES)}.")
    taken = {name: own for own, other in _ARGUMENTS.items() for name in (own, other)}
    if others := [name for name in parameters if name not in ("objective", *taken)]:
        raise HornbeamError(
            f"--auto chooses its own parameters, so leave out {listed(others)}. "
            f"It takes {listed(['objective', *_ARGUMENTS.values()])}."
        )
    return {
        own: parse_value(_ARGUMENTS[own], parameters[name])
        for name, own in taken.items()
        if name in parameters
    }


class AutoTraining:
    """Rows in memory, ready for an automatic estimator with these arguments."""

    def __init__(self, data: TrainingData, arguments: dict[str, Any]) -> None:
        if data.columns.libsvm:
            raise HornbeamError("--auto needs a table with named columns, not a libsvm file.")
        self._data, self._arguments, self._task = data, arguments, data.task.objective.task
        self._chunks = {name: concatenate(x.chunks, x.name) for name, x in data.parts.items()}
        self._labels = {name: data.task.encode(chunk) for name, chunk in self._chunks.items()}
        if self._task == "binary" and not np.isin(self._labels["train"], [0, 1]).all():
            raise HornbeamError("--auto needs two classes here, not probabilities.")

    def fit(self, step_done: Callable[[], None]) -> AutoClassifier | AutoRegressor:
        """Fit the estimator, which holds the schema, and call `step_done` as it goes."""
        rows, schema = self._chunks["train"], self._data.schema
        target: Array = self._labels["train"]
        model: AutoClassifier | AutoRegressor
        if self._task == "regression":
            model = AutoRegressor(**self._arguments)
        else:
            model, codes = AutoClassifier(**self._arguments), target.astype(np.intp)
            target = codes if schema.classes is None else schema.classes[codes]
        return model._fit(rows.features, target, rows.weights, schema, step_done)

    def evaluate(self, model: AutoClassifier | AutoRegressor) -> dict[str, float]:
        """The loss out of fold and in validation, with a warning if a constant does better."""
        metric, fitted = _METRICS[self._task], fitted_model(model)
        labels, weights = self._labels["train"], self._chunks["train"].weights
        if self._task == "multiclass":
            counts = np.bincount(labels.astype(np.intp), weights, fitted.outputs)
            mean = counts[None] / counts.sum()
        else:
            mean = np.full((1, 1), np.average(labels, weights=weights))
        scores = {f"folds-{metric}": model.validation_loss_}
        constant = {f"folds-{metric}": self._loss("train", mean)}
        if valid := self._chunks.get("valid"):
            predictions = fitted.predict(fitted.read(valid.features))
            scores[f"valid-{metric}"] = self._loss("valid", predictions)
            constant[f"valid-{metric}"] = self._loss("valid", mean)
        baseline.warn_if_worse(scores, constant, baseline.NO_SIGNAL)
        return scores

    def _loss(self, part: str, predictions: Array) -> float:
        """The task's metric. One row of predictions stands for all."""
        labels, weights = self._labels[part], self._chunks[part].weights
        predictions = np.broadcast_to(predictions, (len(labels), predictions.shape[1]))
        if self._task == "regression":
            return float(np.sqrt(np.average((predictions[:, 0] - labels) ** 2, weights=weights)))
        if self._task == "binary":
            predictions = np.hstack([1 - predictions, predictions])
        of_label: F64 = predictions[np.arange(len(labels)), labels.astype(np.intp)]
        return float(np.average(-np.log(of_label.clip(_LEAST_PROBABILITY)), weights=weights))
