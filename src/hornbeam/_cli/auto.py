"""`hornbeam train --auto`, and scoring with its models."""

from typing import Any

import numpy as np
import pandas as pd
from rich.progress import MofNCompleteColumn

from hornbeam._api.progress import new_bar
from hornbeam._auto import recipe
from hornbeam._auto.base import AutoModel
from hornbeam._auto.estimators import AutoClassifier, AutoRegressor, estimator_in
from hornbeam._auto.targets import Target, means_of
from hornbeam._cli import fitting
from hornbeam._cli.columns import Kinds
from hornbeam._cli.examples import Examples, Roles
from hornbeam._cli.features import Features
from hornbeam._cli.messages import result
from hornbeam._cli.scoring import Scorer, missing_of
from hornbeam._cli.task import Task
from hornbeam._engine import F32, Array, HornbeamError, listed, parse_value, values_of
from hornbeam._pipeline import baseline
from hornbeam._tabular.formats import Dialect
from hornbeam._tabular.formats.dates import ISO, has_date

_OBJECTIVES = ("reg:squarederror", "binary:logistic", "multi:softprob")
# Each argument of the estimators, and the training parameter that means the same.
_ARGUMENTS = {"time_limit": "time_limit", "n_jobs": "nthread", "random_state": "seed"}


def train(
    data: str, valid: str | None, dialect: Dialect, roles: Roles, given: dict[str, Any], out: str
) -> None:
    arguments, asked = _arguments(given), given.get("objective")
    files = fitting.read_files(data, valid, dialect, roles, {"objective": asked})
    features, task, examples = files.features, files.task, files.examples["train"]
    if features.libsvm:
        raise HornbeamError("--auto needs a table with named columns, not a libsvm file.")
    labels = {name: each.targets(task, features) for name, each in files.examples.items()}
    if task.objective == "binary:logistic" and not np.isin(labels["train"], [0, 1]).all():
        raise HornbeamError("--auto needs two classes for binary:logistic, not probabilities.")
    model, target = AutoRegressor(**arguments), labels["train"]
    if task.objective != "reg:squarederror":
        model, target = AutoClassifier(**arguments), _classes(task)[target.astype(np.intp)]
    with new_bar(MofNCompleteColumn()) as bar:
        steps = bar.add_task("Training", total=recipe.STEPS)
        frame = _frame(examples.values, features)
        model._fit(frame, target, examples.weights, files.record, lambda: bar.advance(steps))
    model.save_model(out)
    metric = {"reg": "rmse", "binary": "logloss", "multi": "mlogloss"}[task.objective.split(":")[0]]
    scores = {f"folds-{metric}": model.validation_loss_}
    if valid is not None:
        scores[f"valid-{metric}"] = _score(
            model, features, files.examples["valid"], labels["valid"]
        )
    for name, score in scores.items():
        result(f"{name}: {score:.6g}")
    targets = [_target(model, each, labels[name]) for name, each in files.examples.items()]
    constant = {
        name: _loss(each, np.tile(targets[0].prior, (len(each.weights), 1)))
        for name, each in zip(scores, targets, strict=True)
    }
    baseline.warn_if_worse(scores, constant, baseline.NO_SIGNAL)
    result(f"Saved the model to {out}")


def _arguments(given: dict[str, Any]) -> dict[str, Any]:
    if given.get("objective", _OBJECTIVES[0]) not in _OBJECTIVES:
        raise HornbeamError(f"--auto takes the objectives {listed(_OBJECTIVES)}.")
    taken = {name: own for own, other in _ARGUMENTS.items() for name in (own, other)}
    if others := [name for name in given if name not in ("objective", *taken)]:
        raise HornbeamError(
            f"--auto chooses its own parameters, so leave out {listed(others)}. "
            f"It takes {listed(['objective', *_ARGUMENTS.values()])}."
        )
    return {
        own: parse_value(_ARGUMENTS[own], given[name])
        for name, own in taken.items()
        if name in given
    }


def _classes(task: Task) -> Array:
    labels = task.labels()
    return np.arange(2 if task.classes is None else len(task.classes)) if labels is None else labels


def _frame(values: Any, features: Features) -> pd.DataFrame:
    """A file's dates arrive as days, and the estimators must know them for dates."""
    frame = pd.DataFrame(values).copy(deep=False)
    for feature, spelling in features.kinds.dates.items():
        if has_date(spelling):
            frame[feature] = np.round(frame[feature].to_numpy() * 86_400e6).astype("datetime64[us]")
    return frame.set_axis(features.names, axis=1) if features.names else frame


def _score(model: AutoModel, features: Features, examples: Examples, labels: Array) -> float:
    fitted = model._fitted_model()
    margins = fitted.margins(fitted.read(_frame(examples.values, features)))
    return _loss(_target(model, examples, labels), margins)


def _target(model: AutoModel, examples: Examples, labels: Array) -> Target:
    weights = np.ones(len(labels)) if examples.weights is None else examples.weights
    if isinstance(model, AutoClassifier):
        return Target.of_classes(labels, len(model.classes_), weights)
    return Target("squared", labels[:, None], weights)


def _loss(target: Target, margins: Array) -> float:
    score = target.score(margins)
    return float(np.sqrt(2 * score)) if target.loss == "squared" else score


class AutoScorer(Scorer):
    def __init__(self, content: bytes, path: str, missing: str | None) -> None:
        self.model = estimator_in(content, f"'{path}'")
        self.fitted = self.model._fitted_model()
        self.record = schema = self.fitted.schema
        columns, formats = list(enumerate(schema.columns)), self.record.date_formats
        coded = {at: each.categories.dtype for at, each in columns if each.categories is not None}
        named = frozenset(at for at, dtype in coded.items() if dtype.kind == "O")
        dates = {
            at: formats.get(each.name, ISO)
            for at, each in columns
            if each.kind == "date" or each.name in formats
        }
        self.features = Features(
            schema.names if schema.has_names else None,
            len(columns),
            missing_of(self.record, missing),
            libsvm=False,
            kinds=Kinds(named, frozenset(coded) - named, dates),
        )

    @property
    def objective(self) -> str:
        return self.fitted.objective.name

    def inputs(self, values: Any) -> tuple[F32, None]:
        return values_of(self.fitted.read(_frame(values, self.features)).features).values, None

    def columns(self, values: Any, offsets: Array | None) -> dict[str, Array]:
        margins = self.fitted.margins(self.fitted.read(_frame(values, self.features)))
        if self.record.classes is None:
            return {"prediction": margins[:, 0]}
        if margins.shape[1] > 1:
            return self._class_columns(means_of("classes", margins))
        return {f"probability_{self._classes(2)[1]}": means_of("binary", margins)[:, 0]}

    def intervals(self, values: Any, coverage: float) -> dict[str, Array]:
        if not isinstance(self.model, AutoRegressor):
            return super().intervals(values, coverage)
        lower, upper = self.model.predict_interval(_frame(values, self.features), coverage).T
        return {"lower": lower, "upper": upper}
