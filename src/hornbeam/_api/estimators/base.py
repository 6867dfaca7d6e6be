"""`EstimatorBase`: prediction, and the fitted attributes."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from hornbeam._api.dmatrix.building import set_info
from hornbeam._api.dmatrix.matrix import matrix_of
from hornbeam._api.estimators.inputs import Rows, with_offset
from hornbeam._api.estimators.parameters import Parameters
from hornbeam._api.fitted import BoosterModel, best_end, is_linear, linear_weights
from hornbeam._api.metadata import schema_of
from hornbeam._api.positional import also_by_position
from hornbeam._api.signed_weights import set_signed_weights
from hornbeam._engine import ALL_ROUNDS, F32, HornbeamError, refuse_infinities
from hornbeam._tabular.inputs import frame_of, read_for_model
from hornbeam._tabular.labels import Labels
from hornbeam._tabular.records import records_in
from hornbeam._tabular.schema import Schema
from hornbeam.config import config_context
from hornbeam.core import Booster, DMatrix
from hornbeam.interpret import shap_values

_SAME_CONFIG = nullcontext()


class EstimatorBase(Parameters):
    """The methods and attributes of `XGBModel` that need it to be fitted."""

    _Booster: Booster
    _offset: list[str] = []  # noqa: RUF012 (it is never changed)
    _is_exposure = False
    evals_result_: dict[str, dict[str, list[float]]]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_Booster")

    def get_booster(self) -> Booster:
        """The fitted `Booster` itself, not a copy."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or load_model first."
            )
        return self._Booster

    def _snapshot(self) -> Self:
        """A shallow copy, which a `fit` or a `load_model` on another thread leaves alone."""
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__.copy()
        return snapshot

    def _fitted_model(self) -> BoosterModel:
        own = self._snapshot()
        booster = own.get_booster()
        return BoosterModel(booster, replace(schema_of(booster), missing=own.missing))

    @property
    def _offset_schema(self) -> Schema:
        return Schema(offset=self._offset, is_exposure=self._is_exposure)

    # Matrices

    def _matrix_settings(self) -> dict[str, Any]:
        return {
            "missing": self.missing,
            "nthread": getattr(self, "kwargs", {}).get("nthread", self.n_jobs),
            "feature_types": self.feature_types,
            "enable_categorical": self.enable_categorical,
        }

    def _matrix(self, rows: Rows, kind: type[DMatrix] = DMatrix, **more: Any) -> DMatrix:
        settings = self._matrix_settings() | more
        if self.negative_weights is None or rows.weight is None:
            return kind(**vars(rows), **settings)
        if rows.group is not None or rows.qid is not None:
            raise HornbeamError("negative_weights is for the weights of rows, not of queries.")
        matrix = kind(**vars(replace(rows, weight=None)), **settings)
        set_signed_weights(matrix._dataset, rows.weight)
        return matrix

    def _matrix_to_score(self, rows: Rows) -> DMatrix:
        """A matrix of the model's columns, read as `predict` reads them."""
        learner = self.get_booster()._learner.pinned()
        model, nthread = learner.model, learner.params.nthread
        dataset = read_for_model(rows.data, model, self.missing, rows.base_margin, True, nthread)
        refuse_infinities(dataset)
        set_info(dataset, {"label": rows.label, "qid": rows.qid})
        return matrix_of(dataset)

    def _features(self, X: Any) -> Any:
        """`X` without the columns that this type of estimator does not take for features."""
        return X

    def _rows_to_score(self, X: Any, base_margin: Any = None) -> Rows:
        return self._with_offset(self._features(X), base_margin)

    def _with_offset(self, X: Any, base_margin: Any, by_name: bool = True) -> Rows:
        """Rows to score, with any offset columns as their base margin."""
        if self._offset and by_name and records_in(X) is None:
            frame = frame_of(X, schema_of(self.get_booster()))
            X = X if frame is None else frame.to_native()
        return with_offset(Rows(X, base_margin=base_margin), self._offset_schema)

    # Prediction

    def _get_iteration_range(self, iteration_range: tuple[int, int] | None) -> tuple[int, int]:
        """The rounds to predict with. An end of 0 means the best, if early stopping found one."""
        begin, end = ALL_ROUNDS if iteration_range is None else iteration_range
        end = end or best_end(self.get_booster())
        return (begin, end) if begin or end else ALL_ROUNDS

    @also_by_position
    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Predict for each row.

        Args:
            X: An array or a sparse matrix with the features in the order of training, or a frame
                that holds the model's columns, in any order and among any others. Or one row as a
                dict from column names to raw values, or a list of such dicts.
            output_margin: Whether to give the sum of the trees, before the link function.
            validate_features: Whether a frame's columns go by name. Otherwise, by position.
            base_margin: What each row's trees add to, in place of the intercept or the offset.
            iteration_range: The first round to use, and the one after the last. By default, all
                up to the best one.

        Returns:
            A value for each row, or a column for each output.
        """
        own = self._snapshot()
        return own._predict(X, output_margin, validate_features, base_margin, iteration_range)

    def _predict(
        self,
        X: Any,
        output_margin: bool,
        validate_features: bool,
        base_margin: Any,
        iteration_range: tuple[int, int] | None,
    ) -> Any:
        """The booster's predictions. It does little else, as one row takes microseconds."""
        with _SAME_CONFIG if self.verbosity is None else config_context(verbosity=self.verbosity):
            X = self._features(X)
            if self._offset:
                rows = self._with_offset(X, base_margin, validate_features)
                X, base_margin = rows.data, rows.base_margin
            return self.get_booster().inplace_predict(
                X,
                self._get_iteration_range(iteration_range),
                "margin" if output_margin else "value",
                self.missing,
                validate_features,
                base_margin,
            )

    def staged_predict(
        self, X: Any, *, output_margin: bool = False, base_margin: Any = None
    ) -> Iterator[Any]:
        """Predict after one round, after two, and so on up to the best one.

        Args:
            X: The rows, as `predict` takes them.
            output_margin: Whether to give the sum of the trees, before the link function.
            base_margin: What each row's trees add to, in place of the intercept or the offset.

        Returns:
            An iterator over what `predict` would give at each round. Each tree is walked once.
        """
        own = self._snapshot()
        booster, (_, end) = own.get_booster(), own._get_iteration_range(None)
        with config_context(verbosity=own.verbosity):
            matrix = own._matrix_to_score(own._rows_to_score(X, base_margin))
            is_named = matrix.feature_names is not None
            stages = booster.staged_predict(
                matrix, output_margin=output_margin, validate_features=is_named
            )
        return islice(stages, end or None)

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> F32:
        """Find the leaf that each row reaches in each tree.

        Args:
            X: The rows, as `predict` takes them.
            iteration_range: The first round to use, and the one after the last. By default, all
                up to the best one.

        Returns:
            The leaves' node numbers, as rows by trees.
        """
        own = self._snapshot()
        booster = own.get_booster()
        with config_context(verbosity=own.verbosity):
            matrix = own._matrix_to_score(own._rows_to_score(X))
            return booster.predict(
                matrix,
                pred_leaf=True,
                iteration_range=own._get_iteration_range(iteration_range),
                validate_features=matrix.feature_names is not None,
            )

    def shap_values(
        self,
        X: Any,
        *,
        X_background: Any = None,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> tuple[Any, Any]:
        """Each feature's SHAP value for each row, and the bias. Together they add up to the margin.

        A margin is what `predict` gives with `output_margin=True`, such as a classifier's log-odds.
        Any offset or base margin is part of the bias.

        Args:
            X: The rows, as `predict` takes them.
            X_background: Rows in memory to compare them with, for interventional values. By
                default, the values are path-dependent, and compare with the training rows.
            base_margin: What each row's trees add to, in place of the intercept or the offset.
            iteration_range: The first round to use, and the one after the last. By default, all
                up to the best one.

        Returns:
            The values, as rows by the features of training, and the bias of each row. Several
            outputs, such as three classes or more, add an axis to both, after the rows.
        """
        own = self._snapshot()
        with config_context(verbosity=own.verbosity):
            rows = own._with_offset(X, base_margin)
            return shap_values(
                own,
                rows.data,
                X_background=X_background,
                base_margin=rows.base_margin,
                iteration_range=iteration_range,
            )

    def _joined_shap_values(self, X: Any, **options: Any) -> Any:
        """The values and then the bias in one array, as a partition on a cluster gives them."""
        values, bias = self.shap_values(X, **options)
        return np.concatenate([values, bias[..., None]], axis=-1)

    # What fitting found

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        """Each round's scores on `eval_set`, by the set's name and then by metric."""
        if not hasattr(self, "evals_result_"):
            raise HornbeamError("There are no evaluation results: pass eval_set to fit.")
        return self.evals_result_

    @property
    def best_iteration(self) -> int:
        """The best round under early stopping, counting from 0."""
        return self.get_booster().best_iteration

    @property
    def best_score(self) -> float:
        """The score of the best round under early stopping."""
        return self.get_booster().best_score

    @property
    def n_features_in_(self) -> int:
        """The number of features in training. An offset is not one."""
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> Labels:
        """The names of the features in training, if they had names."""
        names = self.get_booster().feature_names
        if names is None:
            raise AttributeError("feature_names_in_ exists only after fitting on named columns.")
        return np.array(names, object)

    @property
    def feature_importances_(self) -> F32:
        """Each feature's share of the `importance_type`: the mean gain, or a linear weight."""
        booster = self.get_booster()
        kind = self.importance_type or ("weight" if is_linear(booster) else "gain")
        scores = booster.get_score(importance_type=kind)
        names = booster.feature_names or [f"f{index}" for index in range(self.n_features_in_)]
        values = np.array([scores.get(name, 0) for name in names], np.float64)
        return (values / (values.sum() or 1)).astype(np.float32)

    @property
    def coef_(self) -> Any:
        """A linear booster's weight for each feature. Several outputs have a row each."""
        if not is_linear(self.get_booster()):
            raise AttributeError("coef_ exists only for booster='gblinear'.")
        weights = linear_weights(self._Booster)[:-1].T.astype(np.float64)
        return weights[0] if len(weights) == 1 else weights

    @property
    def intercept_(self) -> F32:
        """The trees' `base_score`, or the bias that a linear booster has learned on top of it."""
        booster = self.get_booster()
        if is_linear(booster):
            return np.asarray(linear_weights(booster)[-1])
        return np.array(booster._learner.start().base_score, np.float32)
