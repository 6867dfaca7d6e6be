"""What the two estimators share: their parameters, reading rows, explaining and saving."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from hornbeam._api.estimators.inputs import in_memory
from hornbeam._api.progress import steps_shown
from hornbeam._auto import options, recipe, storage
from hornbeam._auto.features import FeatureEncoder, read_frame
from hornbeam._auto.fitted import EnsembleModel, read_offsets
from hornbeam._auto.problem import Problem
from hornbeam._auto.state import AutoState, TrialRecord
from hornbeam._auto.targets import TargetScale, WeightedTarget
from hornbeam._collective import current_cluster
from hornbeam._engine import (
    F32,
    F64,
    Array,
    HornbeamError,
    count_threads,
    parse_value,
    read_weights,
    write_atomically,
)
from hornbeam._tabular.schema import Schema
from hornbeam.interpret import shap_values
from hornbeam.plotting import plot_importance

RandomState = int | np.random.RandomState | np.random.Generator | None


class AutoModel(BaseEstimator):  # type: ignore[misc]
    """The base of `AutoClassifier` and `AutoRegressor`."""

    _model: AutoState

    def __init__(
        self,
        *,
        effort: str = "default",
        time_limit: float | None = None,
        cv: Any = None,
        time: str | None = None,
        offset: str | None = None,
        monotone_constraints: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
        verbose: bool = False,
    ) -> None:
        self.effort = effort
        self.time_limit = time_limit
        self.cv = cv
        self.time = time
        self.offset = offset
        self.monotone_constraints = monotone_constraints
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.time_limit is not None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    # Fitting

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from a raw table. A failure leaves the estimator as it was.

        Args:
            X: A pandas, Polars or Arrow frame, an array or a list of rows. Its columns may hold
                numbers, text, categories, dates, times and nulls. Text such as `2024-12-31` is
                taken as dates.
            y: The target of each row: a classifier's labels, or a regressor's numbers.
            sample_weight: A weight from 0 up for each row. By default, all are equal.
            groups: A label for each row, such as its patient. A group's rows share a fold, so the
                model is chosen and measured for new groups. A splitter in `cv` is given them.

        Returns:
            The estimator itself.
        """
        return self._fit(X, y, sample_weight, groups, Schema())

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        schema: Schema,
        times: F32 | None = None,
    ) -> Self:
        """`schema` has what the command line must remember of its file, and no columns yet.

        `times` has the rows' order in time, where `X` lacks that column.
        """
        current_cluster().refuse(type(self).__name__)
        effort, deadline = (
            options.read_effort(self.effort),
            options.read_time_limit(self.time_limit),
        )
        threads, random = self._threads, self._random()
        frame, has_names = read_frame(X)
        labels, weights = self._labels(y, len(frame)), _weights(sample_weight, len(frame))
        time_feature = self.time if times is None else None
        options.require_column("time", time_feature, frame.columns)
        monotone = options.read_monotone_constraints(self.monotone_constraints, frame.columns)
        schema = self._with_offset(replace(schema, has_names=has_names), frame.columns)
        offsets = read_offsets(schema, frame)
        frame, kept = frame.drop(schema.offset), weights > 0
        if not frame.columns:
            raise HornbeamError(
                f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required."
            )
        if (count := np.count_nonzero(kept)) < 2:
            raise HornbeamError(f"Fitting needs 2 rows or more, but X has {count} sample(s).")
        structure = options.read_structure(monotone, self.time, self.cv, groups, X, labels, kept)
        if times is not None:
            structure = structure._replace(times=times[kept])
        offsets = np.zeros((count, 1)) if offsets is None else offsets[kept].astype(np.float64)
        target, scale, classes = self._target(labels, weights, offsets)

        with steps_shown() if self.verbose else nullcontext(lambda *_: None) as show_step:
            schema = replace(schema, classes=classes)
            encoder = FeatureEncoder.fit(frame, schema, monotone, self.time is not None)
            options.check_roles(encoder.schema, monotone, time_feature)
            values = encoder.transform(frame, has_names, schema.missing)[kept]
            problem = Problem.of(encoder, values, target, structure, effort, random)
            context = recipe.FitContext(effort, threads, random, deadline, show_step)
            self._model = recipe.fit(problem, scale, labels[kept], context)
        return self

    def _with_offset(self, schema: Schema, columns: list[str]) -> Schema:
        """The schema with the column, if any, that gives the base margins."""
        options.require_column("offset", self.offset, columns)
        return replace(schema, offset=[] if self.offset is None else [self.offset])

    def _target(
        self, y: Array, weights: F64, offsets: F64
    ) -> tuple[WeightedTarget, TargetScale, Array | None]:
        """The target, its scale and any classes. Only `offsets` lacks the rows of no weight."""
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

    # The fitted model

    @property
    def _fitted(self) -> AutoState:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own test is slow for one row.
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

    def _column_shares(self) -> dict[str, float]:
        model = self._fitted
        return dict(zip(model.schema.names, model.importances.tolist(), strict=True))

    @property
    def validation_loss_(self) -> float:
        """The loss on rows while they were held out, in the form that `summary` names."""
        return self._fitted.validation_loss

    def summary(self) -> pd.DataFrame:
        """List the models that `fit` tried, and what each one counts in the blend.

        Returns:
            A row for each model, and a last one for their blend. The first column is the loss out
            of fold, named for its metric: `rmse`, `deviance`, `mae`, `quantile`, `logloss` or
            `mlogloss`. Then come the `weight`, and a forest's `rounds` on the folds.
        """
        model = self._fitted
        weight = sum(each.weight for each in model.trials) if model.trials else np.nan
        rows = [*model.trials, TrialRecord("blend", model.validation_loss, weight, 0)]
        table = pd.DataFrame(rows, columns=["model", model.loss.metric, "weight", "rounds"])
        table["rounds"] = table["rounds"].astype("Int64").replace(0, pd.NA)
        return table.set_index("model")

    def plot_importance(self, **kwargs: Any) -> Any:
        """Draw a bar for each column, with its share in how far predictions move.

        Args:
            **kwargs: Arguments of `hornbeam.plot_importance`, such as `max_num_features`.

        Returns:
            The Matplotlib axes.
        """
        labels: dict[str, Any] = {"xlabel": "Share, %", "ylabel": "Columns"}
        return plot_importance(self, **labels | kwargs)

    def _fitted_model(self) -> EnsembleModel:
        """The model as it is now, which a `fit` or `load_model` on another thread leaves alone."""
        return EnsembleModel(self._fitted, self._threads)

    def shap_values(self, X: Any, *, X_background: Any = None) -> tuple[Array, Array]:
        """Each column's SHAP value for each row, and the bias. Together they add up to the margin.

        A margin is a classifier's log-odds, or a regressor's prediction: its logarithm for the
        Poisson, gamma and Tweedie objectives. Any offset is part of the bias.

        Args:
            X: A table that holds the columns of training.
            X_background: Must be None. The `XGB*` estimators take background rows, but the values
                of a blend against them would not be exact.

        Returns:
            The values, as rows by the columns of training, and the bias of each row. Three classes
            or more add an axis to both, after the rows.
        """
        return shap_values(self, X, X_background=X_background)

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
        if model.loss.is_regression == is_classifier(self):
            other = "AutoRegressor" if model.loss.is_regression else "AutoClassifier"
            raise HornbeamError(f"{origin} is a model of {other}. Load it with that class.")
        self._model = model
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The attributes, with the model as its file's bytes, which outlive any private class."""
        state = dict(vars(self))
        if "_model" in state:
            state["_model"] = storage.write(self._model, as_json=False)
        return state

    def _set_defaults(self) -> None:
        """Give values to the parameters that are newer than a pickle."""
        AutoModel.__init__(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set_defaults()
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
