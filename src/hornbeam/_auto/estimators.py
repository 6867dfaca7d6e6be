"""`AutoClassifier` and `AutoRegressor`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from hornbeam._auto import recipe, storage
from hornbeam._auto.base import AutoModel
from hornbeam._auto.features import FeatureEncoder
from hornbeam._auto.storage import AutoState
from hornbeam._auto.targets import WeightedTarget, average, means_of
from hornbeam._engine import F32, F64, Array, HornbeamError, require
from hornbeam._tabular.labels import classes_of, encode, read_labels

_MOST_CLASSES = 1000


class AutoClassifier(ClassifierMixin, AutoModel):  # type: ignore[misc]
    """A classifier of raw tables that needs no tuning.

    It cross-validates several kinds of boosted trees and an additive model, and blends them. The
    table needs no preparation: it may hold text, categories, dates and nulls.

    Args:
        time_limit: About the most seconds for `fit`, or None for no limit. With a limit, the model
            depends on the machine's speed.
        n_jobs: The number of threads: by default, every core that the process may use. The model
            is the same for any number.
        random_state: The random seed of the folds and all sampling. None differs from fit to fit.

    Attributes:
        classes_: The class labels, in the order of the columns of `predict_proba`.
        n_features_in_: The number of columns in training.
        feature_names_in_: Their names, if they had names.
        feature_importances_: Each column's share in how far predictions move.
        validation_loss_: The log loss on rows while they were held out.

    Examples:
        >>> import hornbeam as xgb
        >>> import pandas as pd
        >>> X = pd.DataFrame({"plan": ["basic", "plus"] * 20, "months": range(40)})
        >>> model = xgb.AutoClassifier().fit(X, ["left", "stayed"] * 20)
        >>> model.predict(X[:2]).tolist()
        ['left', 'stayed']
    """

    def _read_target(self, y: Any) -> Array:
        return read_labels(y, "y")

    def _learn(
        self,
        encoder: FeatureEncoder,
        values: F32,
        y: Array,
        weights: F64,
        context: recipe.FitContext,
    ) -> AutoState:
        classes, has_weight = classes_of(y), weights > 0
        classes = classes.astype(y.dtype) if y.dtype.kind in "biuf" else classes
        if len(classes) > _MOST_CLASSES:
            raise HornbeamError(
                f"y has {len(classes):,} classes, and the limit is {_MOST_CLASSES:,}. "
                "Use AutoRegressor if it is a quantity."
            )
        labels = encode(y, classes, "y")[has_weight]
        if labels.min() == labels.max():
            only = classes[int(labels[0])]
            raise HornbeamError(f"y has only one class, '{only}', but a classifier needs two.")
        target = WeightedTarget.of_classes(labels, len(classes), weights[has_weight])
        encoder = replace(encoder, schema=replace(encoder.schema, classes=classes))
        ensemble, _, loss, importances = recipe.fit(encoder, values, target, context)
        return AutoState(ensemble, None, 0.0, 1.0, loss, importances)

    @property
    def classes_(self) -> Array:
        """The class labels, in the order of the columns of `predict_proba`."""
        return np.array(self._fitted.schema.classes)

    def predict_proba(self, X: Any) -> F64:
        """Predict the probability of each class.

        Args:
            X: A table that holds the columns of training. Others are passed over.

        Returns:
            Rows by the classes in `classes_`.
        """
        model = self._fitted_model()
        margins = model.margins(model.read(X))
        if model.outputs == 1:
            return means_of("binary", np.hstack([-margins, margins]))
        return means_of("classes", margins)

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each row.

        Args:
            X: A table that holds the columns of training. Others are passed over.

        Returns:
            One of `classes_` for each row.
        """
        pinned = object.__new__(type(self))  # Another thread may load a model meanwhile.
        pinned.__dict__ = self.__dict__.copy()
        return np.asarray(pinned.classes_[pinned.predict_proba(X).argmax(axis=1)])


class AutoRegressor(RegressorMixin, AutoModel):  # type: ignore[misc]
    """A regressor of raw tables that needs no tuning, and gives prediction intervals.

    It cross-validates several kinds of boosted trees and an additive model, and blends them. The
    table needs no preparation: it may hold text, categories, dates and nulls.

    Args:
        time_limit: About the most seconds for `fit`, or None for no limit. With a limit, the model
            depends on the machine's speed.
        n_jobs: The number of threads: by default, every core that the process may use. The model
            is the same for any number.
        random_state: The random seed of the folds and all sampling. None differs from fit to fit.

    Attributes:
        n_features_in_: The number of columns in training.
        feature_names_in_: Their names, if they had names.
        feature_importances_: Each column's share in how far predictions move.
        validation_loss_: The root mean squared error on rows while they were held out.

    Examples:
        >>> import hornbeam as xgb
        >>> import pandas as pd
        >>> X = pd.DataFrame({"town": ["Ely", "York"] * 20, "area": range(40, 80)})
        >>> model = xgb.AutoRegressor().fit(X, 3 * X["area"])
        >>> model.predict(X).shape, model.predict_interval(X, coverage=0.8).shape
        ((40,), (40, 2))
    """

    def _read_target(self, y: Any) -> Array:
        cells = np.ma.filled(y.astype(object), np.nan) if np.ma.isMaskedArray(y) else np.asarray(y)
        try:
            if cells.dtype.kind not in "biufO":
                raise TypeError(f"its type is {cells.dtype}")
            numbers = np.where(pd.isna(cells), np.nan, cells).astype(np.float64).ravel()
        except (TypeError, ValueError) as error:
            raise HornbeamError(
                f"y must hold real numbers, but {error}. Use AutoClassifier for classes."
            ) from None
        require(np.isfinite(numbers), numbers, "y must not be NaN or inf")
        return numbers

    def _learn(
        self,
        encoder: FeatureEncoder,
        values: F32,
        y: Array,
        weights: F64,
        context: recipe.FitContext,
    ) -> AutoState:
        y, weights = y[weights > 0], weights[weights > 0]
        size = float(np.abs(y).max()) or 1.0  # Squares of the numbers themselves could overflow.
        middle = float(average(y / size, weights))
        deviation = math.sqrt(average(np.square(y / size - middle), weights)) or 1.0
        target = WeightedTarget("squared", (y[:, None] / size - middle) / deviation, weights)
        ensemble, conformal, loss, importances = recipe.fit(encoder, values, target, context)
        unit = size * deviation
        error = unit * math.sqrt(2 * loss)
        return AutoState(ensemble, conformal, size * middle, unit, error, importances)

    def predict(self, X: Any) -> F64:
        """Predict the expected value of the target.

        Args:
            X: A table that holds the columns of training. Others are passed over.

        Returns:
            A number for each row.
        """
        model = self._fitted_model()
        return model.predict(model.read(X))[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> F64:
        """Predict a conformal interval for each row. Rows that are harder get wider ones.

        Args:
            X: A table that holds the columns of training. Others are passed over.
            coverage: The share of new rows, like those of training, that are to lie within their
                bounds: above 0 and below 1.

        Returns:
            Two columns: each row's lower and upper bound.
        """
        model = self._fitted_model()
        return np.asarray(model.intervals(model.read(X), coverage))


def estimator_in(content: bytes, origin: str) -> AutoModel:
    """The fitted estimator that a model file holds, of whichever class."""
    model = storage.read(content, origin)
    estimator = AutoRegressor() if model.conformal else AutoClassifier()
    estimator._model = model
    return estimator
