"""What the two estimators share: their parameters, reading rows, explaining and saving."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from hornbeam._api.estimators.inputs import in_memory
from hornbeam._auto import recipe, storage
from hornbeam._auto.deadline import Deadline
from hornbeam._auto.features import FeatureEncoder, read_frame
from hornbeam._auto.fitted import EnsembleModel
from hornbeam._auto.storage import AutoState
from hornbeam._engine import (
    F32,
    F64,
    Array,
    HornbeamError,
    count_threads,
    parse_value,
    read_weights,
    squeezed,
    write_atomically,
)
from hornbeam._tabular.schema import Schema


class AutoModel(BaseEstimator):  # type: ignore[misc]
    """The base of `AutoClassifier` and `AutoRegressor`."""

    _model: AutoState

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
    ) -> None:
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.time_limit is not None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    # Fitting

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a raw table. A failure leaves the estimator as it was.

        Args:
            X: A pandas, Polars or Arrow frame, an array or a list of rows. Its columns may hold
                numbers, text, categories, dates, times and nulls. Text such as `2024-12-31` is
                taken as dates.
            y: The target of each row: a classifier's labels, or a regressor's numbers.
            sample_weight: A weight from 0 up for each row. By default, all are equal.

        Returns:
            The estimator itself.
        """
        return self._fit(X, y, sample_weight, Schema(), lambda: None)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, schema: Schema, step_done: Callable[[], None]
    ) -> Self:
        """`schema` has what the command line must remember of its file, and no columns yet."""
        context = recipe.FitContext(self._threads, self._random(), self._deadline(), step_done)
        frame, has_names = read_frame(X)
        labels, weights = self._labels(y, len(frame)), _weights(sample_weight, len(frame))
        if not frame.columns:
            raise HornbeamError(
                f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required."
            )
        if (count := np.count_nonzero(weights)) < 2:
            raise HornbeamError(f"Fitting needs 2 rows or more, but X has {count} sample(s).")
        encoder = FeatureEncoder.fit(frame, replace(schema, has_names=has_names))
        values = encoder.transform(frame, has_names, schema.missing)[weights > 0]
        self._model = self._learn(encoder, values, labels, weights, context)
        return self

    def _learn(
        self,
        encoder: FeatureEncoder,
        values: F32,
        y: Array,
        weights: F64,
        context: recipe.FitContext,
    ) -> AutoState:
        """Fit the ensemble. `y` and `weights` keep the rows of no weight, which `values` lacks."""
        raise NotImplementedError

    def _read_target(self, y: Any) -> Array:
        raise NotImplementedError

    def _labels(self, y: Any, rows: int) -> Array:
        if y is None:
            raise HornbeamError("fit requires y to be passed, but the target y is None.")
        y = in_memory(y)
        if len(shape := np.asarray(y).shape) != 1:
            column_or_1d(np.empty(shape, np.bool_), warn=True)
        labels = self._read_target(y)
        if len(labels) != rows:
            raise HornbeamError(f"y has {len(labels):,} values, but X has {rows:,} rows.")
        return labels

    @property
    def _threads(self) -> int:
        return count_threads(0 if self.n_jobs is None else parse_value("nthread", self.n_jobs))

    def _random(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator):
            return np.random.default_rng(self.random_state.integers(2**31))
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _deadline(self) -> Deadline:
        limit = math.inf if self.time_limit is None else self.time_limit
        if not (isinstance(limit, Real) and limit > 0):
            raise HornbeamError(f"time_limit must be seconds above 0, or None, not {limit!r}.")
        return Deadline(float(limit))

    # The fitted model

    @property
    def _fitted(self) -> AutoState:
        check_is_fitted(self)
        return self._model

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        return len(self._fitted.schema.columns)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns in training, if they had names."""
        schema = self._fitted.schema
        if not schema.has_names:
            raise AttributeError("feature_names_in_ exists only after fitting on named columns.")
        return np.array(schema.names, object)

    @property
    def feature_importances_(self) -> F64:
        """Each column's share in how far predictions move, on a sample of the training rows."""
        return self._fitted.importances.copy()

    @property
    def validation_loss_(self) -> float:
        """The log loss or the root mean squared error, on rows while they were held out."""
        return self._fitted.loss

    def _fitted_model(self) -> EnsembleModel:
        """The model as it is now, which a `fit` or `load_model` on another thread leaves alone."""
        return EnsembleModel(self._fitted, self._threads)

    def shap_values(self, X: Any) -> tuple[F64, F64]:
        """Each column's SHAP value for each row, and the bias. Together they add up to the margin.

        A margin is a regressor's prediction, or a classifier's log-odds.

        Args:
            X: A table that holds the columns of training.

        Returns:
            The values, as rows by the columns of training, and the bias of each row. Three classes
            or more add an axis to both, after the rows.
        """
        model = self._fitted_model()
        values = squeezed(model.shap_values(model.read(X)))
        return values[..., :-1], values[..., -1]

    # Saving

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file, atomically. XGBoost cannot open it.

        Args:
            fname: The file's name. One that ends in `.json` gets JSON, and any other UBJSON.
        """
        write_atomically(fname, storage.write(self._fitted, Path(fname).suffix.lower() == ".json"))

    def load_model(self, fname: str | os.PathLike[str]) -> Self:
        """Read a file from `save_model`. That runs no code, and a failure changes nothing.

        Args:
            fname: The file's name.

        Returns:
            The estimator itself.
        """
        return self._load(Path(fname).expanduser().read_bytes(), f"'{fname!s}'")

    def _load(self, content: bytes, origin: str) -> Self:
        model = storage.read(content, origin)
        if (model.conformal is None) != is_classifier(self):
            other = "AutoRegressor" if model.conformal else "AutoClassifier"
            raise HornbeamError(f"{origin} is a model of {other}. Load it with that class.")
        self._model = model
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The attributes, with the model as its file's bytes, which outlive any private class."""
        state = dict(vars(self))
        if "_model" in state:
            state["_model"] = storage.write(self._model, as_json=False)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        AutoModel.__init__(self)  # For parameters that are newer than the pickle.
        for name in state.keys() - {"_model"}:
            setattr(self, name, state[name])
        if "_model" in state:
            self._load(state["_model"], "The pickle")


def _weights(given: Any, rows: int) -> F64:
    """The checked sample weights, scaled so that those above 0 average 1."""
    if given is None:
        return np.ones(rows)
    weights = read_weights(given, "sample_weight", rows, "samples").astype(np.float64)
    if not weights.any():
        raise HornbeamError("sample_weight is zero in every row.")
    return weights / float(weights[weights > 0].mean())
