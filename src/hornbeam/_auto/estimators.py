"""`AutoClassifier` and `AutoRegressor`."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from hornbeam._api.metadata import Record
from hornbeam._auto import recipe, storage
from hornbeam._auto.base import AutoModel
from hornbeam._auto.columns import Schema
from hornbeam._auto.storage import AutoState
from hornbeam._auto.targets import Target, average, means_of
from hornbeam._engine import F32, F64, Array, HornbeamError, require
from hornbeam._tabular.labels import classes_of, encode, read_labels

_MOST_CLASSES = 1000


class AutoClassifier(ClassifierMixin, AutoModel):  # type: ignore[misc]
    """A classifier of raw tables that needs no tuning.

    Args:
        time_limit: About the most seconds for `fit`. The model then depends on the machine's speed.
        n_jobs: Threads; every allowed core by default. The model is the same for any number.
        random_state: The random seed of the folds and all sampling. None differs from fit to fit.
    """

    def _read_target(self, y: Any) -> Array:
        return read_labels(y, "y")

    def _learn(
        self,
        schema: Schema,
        values: F32,
        y: Array,
        weights: F64,
        record: Record,
        context: recipe.FitContext,
    ) -> AutoState:
        classes, counted = classes_of(y), weights > 0
        classes = classes.astype(y.dtype) if y.dtype.kind in "biuf" else classes
        if len(classes) > _MOST_CLASSES:
            raise HornbeamError(
                f"y has {len(classes):,} classes, and the limit is {_MOST_CLASSES:,}. "
                "Use AutoRegressor if it is a quantity."
            )
        labels = encode(y, classes, "y")[counted]
        if labels.min() == labels.max():
            only = classes[int(labels[0])]
            raise HornbeamError(f"y has only one class, '{only}', but a classifier needs two.")
        target = Target.of_classes(labels, len(classes), weights[counted])
        ensemble, _, loss, importances = recipe.fit(schema, values, target, context)
        return AutoState(
            ensemble, None, 0.0, 1.0, loss, importances, replace(record, classes=classes)
        )

    @property
    def classes_(self) -> Array:
        return np.array(self._fitted.record.classes)

    def predict_proba(self, X: Any) -> F64:
        """Rows by the classes in `classes_`."""
        margins = self._margins(X)
        if margins.shape[1] == 1:
            return means_of("binary", np.hstack([-margins, margins]))
        return means_of("classes", margins)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


class AutoRegressor(RegressorMixin, AutoModel):  # type: ignore[misc]
    """A regressor of raw tables that needs no tuning. It takes `AutoClassifier`'s arguments."""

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
        schema: Schema,
        values: F32,
        y: Array,
        weights: F64,
        record: Record,
        context: recipe.FitContext,
    ) -> AutoState:
        y, weights = y[weights > 0], weights[weights > 0]
        size = float(np.abs(y).max()) or 1.0  # Squares of the numbers themselves could overflow.
        middle = float(average(y / size, weights))
        deviation = math.sqrt(average(np.square(y / size - middle), weights)) or 1.0
        target = Target("squared", (y[:, None] / size - middle) / deviation, weights)
        ensemble, conformal, loss, importances = recipe.fit(schema, values, target, context)
        unit = size * deviation
        error = unit * math.sqrt(2 * loss)
        return AutoState(ensemble, conformal, size * middle, unit, error, importances, record)

    def predict(self, X: Any) -> F64:
        """The expected value of the target in each row."""
        return self._margins(X)[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> F64:
        """For each row, a lower and an upper bound around its prediction.

        Of new rows like those of training, about the share `coverage` lies within its bounds.
        Rows that are harder to predict get wider ones.
        """
        ensemble, conformal, *_ = model = self._fitted
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise HornbeamError(f"coverage must be above 0 and below 1, not {coverage!r}.")
        assert conformal is not None
        margins, half_widths = self._on_rows(
            lambda each: conformal.half_widths(ensemble, each, coverage), X
        ).T
        return model.unscaled(np.column_stack([margins - half_widths, margins + half_widths]))


def estimator_in(content: bytes, origin: str) -> AutoModel:
    """The fitted estimator that a model file holds, of whichever class."""
    model = storage.read(content, origin)
    estimator = AutoRegressor() if model.conformal else AutoClassifier()
    estimator._model = model
    return estimator
