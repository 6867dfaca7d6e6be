"""Finding hornbeam's model inside scikit-learn's wrappers, such as a `Pipeline`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from hornbeam._api.fitted import BoosterModel, FittedModel, fitted_model
from hornbeam._engine import F64
from hornbeam._tabular.inputs import frame_of
from hornbeam._tabular.labels import Labels


@dataclass(frozen=True)
class UserModel:
    """What a user passed as a model, taken apart."""

    outer: Any
    estimator: Any  # The booster or the estimator of hornbeam's inside it, or else itself.
    fitted: FittedModel
    transformers: list[Any]  # What a table goes through on its way to the estimator.
    wrappers: list[str]  # Their names, from the outside in.
    adjustment: str | None  # What changes the estimator's predictions, if anything does.
    renamings: dict[str, str]  # From the estimator's names for its features to those of `fitted`.

    @property
    def classes(self) -> Labels | None:
        classes: Labels | None = getattr(self.outer, "classes_", self.fitted.schema.classes)
        return classes

    def own_columns(self, X: Any) -> Any:
        """For transformers, only the columns of their fit. Our estimators pick their own."""
        names = list(getattr(self.outer, "feature_names_in_", ())) if self.transformers else []
        frame = frame_of(X) if names else None
        if frame is None or not set(names) <= set(frame.columns):
            return X
        return frame.select(names).to_native()

    def estimator_input(self, X: Any) -> Any:
        """The table as the estimator gets it."""
        X = self.own_columns(X)
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def transform(self, X: Any) -> Any:
        """The table as `fitted` reads it."""
        X = self.estimator_input(X)
        frame = frame_of(X) if self.renamings else None
        return X if frame is None else frame.rename(self.renamings).to_native()

    def adjusted_predictions(self, X: Any) -> F64 | None:
        """The wrapper's predictions as rows by outputs, where they are not the estimator's."""
        if self.adjustment is None:
            return None
        predict = self.outer.predict_proba if is_classifier(self.outer) else self.outer.predict
        values = np.asarray(predict(self.own_columns(X)), np.float64)
        return values.reshape(len(values), -1)[:, -self.fitted.outputs :]


def unwrap(model: Any, argument: str = "model") -> UserModel:
    """Take apart a booster, an estimator, or wrappers round one. `argument` names it in errors."""
    inner, transformers, wrappers, adjustment = model, [], [], None
    while True:
        name = type(inner).__name__
        if isinstance(inner, FrozenEstimator):
            inner = inner.estimator
        elif isinstance(inner, Pipeline):
            # A step that cannot transform is "passthrough", or samples rows only in training.
            transformers += [step for _, step in inner.steps[:-1] if hasattr(step, "transform")]
            inner = inner.steps[-1][1]
        elif isinstance(inner, CalibratedClassifierCV):
            check_is_fitted(inner)
            folds, adjustment = inner.calibrated_classifiers_, f"{inner.method} calibration"
            if len(folds) > 1:
                adjustment += f" and the mean over {len(folds)} folds, of which it is the first"
            inner = folds[0].estimator
        elif isinstance(inner, TransformedTargetRegressor):
            check_is_fitted(inner)
            inner, adjustment = inner.regressor_, "the inverse transformation of the target"
        elif hasattr(inner, "best_estimator_"):  # A search over parameters.
            inner = inner.best_estimator_
        else:
            break
        wrappers.append(name)
    fitted = fitted_model(inner, f"The estimator inside {argument}" if wrappers else argument)
    named = _with_feature_names(fitted, transformers) if transformers else fitted
    pairs = zip(fitted.schema.names, named.schema.names, strict=True)
    renamings = {old: new for old, new in pairs if old != new and fitted.schema.has_names}
    return UserModel(model, inner, named, transformers, wrappers, adjustment, renamings)


def _with_feature_names(model: FittedModel, transformers: list[Any]) -> FittedModel:
    """A booster with the transformers' names for its columns, less the names of their steps."""
    if model.booster is None:
        return model
    names = model.schema.names if model.schema.has_names else _names_out(transformers)
    short = [name.partition("__")[2] or name for name in names]
    are_distinct = len(set(short) - set(model.schema.offset)) == len(names)
    if are_distinct and any(isinstance(each, ColumnTransformer) for each in transformers):
        names = short
    if len(set(names)) != len(model.schema.columns):
        return model
    booster = model.booster.copy()
    booster.feature_names = names
    columns = (replace(each, name=x) for each, x in zip(model.schema.columns, names, strict=True))
    return BoosterModel(booster, replace(model.schema, columns=tuple(columns)))


def _names_out(transformers: list[Any]) -> list[str]:
    """The names of the last transformer's columns, or none if any of them cannot tell."""
    names = getattr(transformers[0], "feature_names_in_", None)
    try:
        for transformer in transformers:
            names = transformer.get_feature_names_out(names)
    except AttributeError:
        return []
    return [str(name) for name in (() if names is None else names)]
