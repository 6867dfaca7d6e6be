"""`XGBModel`: fitting, predicting and storing, for every estimator."""

import json
import math
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags

from hornbeam._api.booster import ModelSource
from hornbeam._api.estimators.functions import Function, Metrics, OneMetric, as_metric, as_objective
from hornbeam._api.estimators.inputs import (
    Rows,
    evaluation_rows,
    in_memory,
    offset_columns,
    with_offset,
)
from hornbeam._api.estimators.parameters import Parameters
from hornbeam._api.folds import hold_out
from hornbeam._api.metadata import Record, Recorder
from hornbeam._api.model_info import describe, is_linear, linear_weights
from hornbeam._api.positional import also_by_position
from hornbeam._engine import F32, HornbeamError, warn
from hornbeam._tabular.labels import Labels
from hornbeam.config import config_context
from hornbeam.core import Booster, DMatrix, QuantileDMatrix

_TYPE_ATTRIBUTE = "scikit_learn"  # Where XGBoost notes the kind of estimator that saved a file.
_RUNNING_DEFAULTS = {"n_jobs": 0, "nthread": 0, "device": "cpu", "verbosity": 1}


class XGBModel(Parameters):
    """The base of the estimators.

    Most parameters are those of `train`, and None leaves one at its default. Any other parameter
    of `train` can be given by keyword too.

    Args:
        n_estimators: The number of rounds: 100 by default.
        objective: A built-in objective's name, or `f(y_true, margins)` that gives gradients and
            Hessians. With weights, it is also passed `sample_weight`.
        eval_metric: A built-in metric's name, `f(y_true, predictions)`, or a list of those.
        early_stopping_rounds: Stop once the last metric on the last of `eval_set` has not
            improved for this many rounds. Prediction then uses the best round.
        callbacks: Objects from `hornbeam.callback` to call around each round.
        importance_type: What `feature_importances_` measures: `gain` by default.
        missing: A value that stands for a missing one, as NaN does.
        enable_categorical: Whether categorical columns are accepted.
        feature_types: A type for each feature of an array: `c` for category codes, or `q`.
        feature_weights: Each feature's chance in column sampling.
        validation_fraction: The share of the rows that `fit` holds out for early stopping.
        offset: The name of a column of `X` that is no feature, but each row's base margin.
    """

    _Booster: Booster
    _offset: list[str] = []  # noqa: RUF012 (it is never changed)
    evals_result_: dict[str, dict[str, list[float]]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = True  # DMatrix checks the input, with its own messages.
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.categorical = bool(self.enable_categorical)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_Booster")

    def get_booster(self) -> Booster:
        """The fitted model itself, not a copy."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or load_model first."
            )
        return self._Booster

    def set_params(self, **params: Any) -> Self:
        """Set parameters for the next `fit`. Threads, device and verbosity change at once."""
        if self.__sklearn_is_fitted__():
            running = {name: params[name] for name in params if name in _RUNNING_DEFAULTS}
            for name, value in running.items():
                self._Booster.set_param(name, _RUNNING_DEFAULTS[name] if value is None else value)
        return super().set_params(**params)

    # Fitting

    @also_by_position
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        verbose: bool | int | None = True,
        xgb_model: "Booster | XGBModel | ModelSource | None" = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        feature_weights: Any = None,
    ) -> Self:
        """Train a new model. A failure leaves the estimator as it was.

        Args:
            X: The features: an array, a sparse matrix or a frame.
            y: The target: a value a row, or a column for each output.
            sample_weight: A weight for each row.
            base_margin: What each row's trees add to, in place of the intercept.
            eval_set: (X, y) pairs to score after each round, as `validation_0` and so on.
            verbose: Whether to print those scores, or every how many rounds.
            xgb_model: An estimator, a booster or a model file, a copy of which is continued.
            sample_weight_eval_set: Weights for each pair in `eval_set`.
            base_margin_eval_set: Base margins for each pair in `eval_set`.
            feature_weights: The parameter of that name, for older code.
        """
        evals = evaluation_rows(
            eval_set,
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
        )
        rows = Rows(X, y, sample_weight, base_margin)
        return self._fit(rows, evals, verbose, xgb_model, feature_weights)

    def _fit(
        self,
        rows: Rows,
        evals: list[Rows],
        verbose: bool | int | None,
        xgb_model: "Booster | XGBModel | ModelSource | None",
        feature_weights: Any,
    ) -> Self:
        if rows.label is None:
            raise HornbeamError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if feature_weights is None:
            feature_weights = self.feature_weights
        elif self.feature_weights is not None:
            raise HornbeamError("Give feature_weights to the constructor or to fit, not to both.")
        start = xgb_model.get_booster() if isinstance(xgb_model, XGBModel) else xgb_model
        if start is not None and not isinstance(start, Booster):
            start = Booster(model_file=start)
        metrics = Metrics.of(self.eval_metric)
        params = self.get_xgb_params() | {"eval_metric": metrics.names or None}
        offset = offset_columns(params.pop("offset", None))
        fraction = params.pop("validation_fraction", None)
        # A set that is the training set shares its matrix, and so its margins.
        is_altered = fraction is not None or params.get("class_weight") is not None
        is_other = [is_altered or not each.is_same(rows) for each in evals]
        sets = [self._readable(each, offset) for each in (rows, *evals)]
        log: dict[str, dict[str, list[float]]] = {}
        with config_context(verbosity=self.verbosity):
            sets, classes = self._pose(sets, params, start)
            record = Record() if start is None else Record.of(start)
            record = replace(record, classes=classes, missing=self.missing, offset=offset)
            is_whole = start is None and fraction is None
            dtrain = self._training_matrix(sets[0], params, feature_weights, is_whole)
            matrices = [
                self._matrix(each) if other else dtrain
                for each, other in zip(sets[1:], is_other, strict=True)
            ]
            if fraction is not None:
                dtrain, held_out = self._hold_out(dtrain, fraction, params)
                matrices.append(held_out)
                verbose = False if verbose is True and not evals else verbose
            booster = self._train(
                params,
                dtrain,
                self.get_num_boosting_rounds(),
                evals=[(matrix, f"validation_{index}") for index, matrix in enumerate(matrices)],
                obj=as_objective(self.objective),
                maximize=metrics.maximize(),
                early_stopping_rounds=self.early_stopping_rounds,
                evals_result=log,
                verbose_eval=verbose,
                xgb_model=start,
                callbacks=[Recorder(record), *(self.callbacks or ())],
                custom_metric=metrics.custom(self._as_metric),
            )
        self._adopt(booster, classes)
        self._offset = offset
        if log:
            self.evals_result_ = log
        return self

    def _readable(self, rows: Rows, offset: list[str]) -> Rows:
        return with_offset(replace(rows, label=in_memory(rows.label)), offset)

    def _train(self, *arguments: Any, **options: Any) -> Booster:
        # MLflow replaces this name in the public module, to log each fit.
        booster: Booster = sys.modules["hornbeam.sklearn"].train(*arguments, **options)
        return booster

    def _hold_out(
        self, matrix: DMatrix, fraction: Any, params: dict[str, Any]
    ) -> tuple[DMatrix, DMatrix]:
        seed = params["random_state"] if params.get("seed") is None else params["seed"]
        parts = hold_out(matrix, fraction, seed, stratified=self._get_type() == "classifier")
        if not (self.early_stopping_rounds or self.callbacks):
            warn(
                "Without early_stopping_rounds, validation_fraction only takes rows from training."
            )
        return parts

    def _pose(
        self, sets: list[Rows], params: dict[str, Any], start: Booster | None
    ) -> tuple[list[Rows], Labels | None]:
        """Put the task in the booster's terms, changing `params`. Return any class labels too."""
        if callable(self.objective):
            params["objective"] = "reg:squarederror"  # Its predictions are the margins.
        return sets, None

    def _as_metric(self, function: Function) -> OneMetric:
        return as_metric(function)

    def _adopt(self, booster: Booster, classes: Labels | None) -> None:
        self._Booster = booster
        if hasattr(self, "evals_result_"):
            del self.evals_result_

    def _matrix_settings(self) -> dict[str, Any]:
        return {
            "missing": self.missing,
            "nthread": getattr(self, "kwargs", {}).get("nthread", self.n_jobs),
            "feature_types": self.feature_types,
            "enable_categorical": self.enable_categorical,
        }

    def _matrix(self, rows: Rows, kind: type[DMatrix] = DMatrix, **more: Any) -> DMatrix:
        return kind(**vars(rows), **(self._matrix_settings() | more))

    def _matrix_to_score(self, rows: Rows) -> DMatrix:
        """With the data's own types, so that the model notices a column whose type has changed."""
        return self._matrix(rows, feature_types=None)

    def _training_matrix(
        self, rows: Rows, params: dict[str, Any], feature_weights: Any, is_whole: bool
    ) -> DMatrix:
        """Only the bins, where they are enough: for a new model that is to learn from all rows."""
        if (
            is_whole
            and not params.get("zero_as_missing")
            and params["tree_method"] in (None, "auto", "hist")
            and params["booster"] != "gblinear"
            and params.get("updater") is None
        ):
            return self._matrix(
                rows, QuantileDMatrix, feature_weights=feature_weights, max_bin=self.max_bin
            )
        return self._matrix(rows, feature_weights=feature_weights)

    # Prediction

    def _get_iteration_range(self, iteration_range: tuple[int, int] | None) -> tuple[int, int]:
        """An end of 0 means the best round, if early stopping found one."""
        begin, end = (0, 0) if iteration_range is None else iteration_range
        booster = self.get_booster()
        if not end and booster.attr("best_iteration") and not is_linear(booster):
            end = booster.best_iteration + 1
        return begin, end

    def _features(self, X: Any) -> Any:
        return X

    def _rows_to_score(self, X: Any, base_margin: Any = None) -> Rows:
        return with_offset(Rows(self._features(X), base_margin=base_margin), self._offset)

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
        """Predict with the rounds in `iteration_range`: by default, up to the best one.

        `output_margin` gives the sum of the trees, before the objective's link function.
        """
        with config_context(verbosity=self.verbosity):
            rows = self._rows_to_score(X, base_margin)
            return self.get_booster().inplace_predict(
                rows.data,
                iteration_range=self._get_iteration_range(iteration_range),
                predict_type="margin" if output_margin else "value",
                missing=self.missing,
                validate_features=validate_features,
                base_margin=rows.base_margin,
            )

    def staged_predict(
        self, X: Any, *, output_margin: bool = False, base_margin: Any = None
    ) -> Iterator[Any]:
        """What `predict` gives after one round, after two, and so on up to the best one."""
        booster, (_, end) = self.get_booster(), self._get_iteration_range(None)
        with config_context(verbosity=self.verbosity):
            matrix = self._matrix_to_score(self._rows_to_score(X, base_margin))
            is_named = matrix.feature_names is not None
            stages = booster.staged_predict(
                matrix, output_margin=output_margin, validate_features=is_named
            )
        return islice(stages, end or None)

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> F32:
        """The number of the leaf that each row reaches in each tree."""
        booster = self.get_booster()
        with config_context(verbosity=self.verbosity):
            matrix = self._matrix_to_score(self._rows_to_score(X))
            return booster.predict(
                matrix,
                pred_leaf=True,
                iteration_range=self._get_iteration_range(iteration_range),
                validate_features=matrix.feature_names is not None,
            )

    # Storage

    def _get_type(self) -> str | None:
        kind: str | None = get_tags(self).estimator_type
        return kind

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write XGBoost's model file, with the class labels and `missing` but no parameters."""
        booster = self.get_booster().copy()
        replace(Record.of(booster), missing=self.missing).store(booster)
        if kind := self._get_type():
            booster.set_attr(**{_TYPE_ATTRIBUTE: json.dumps({"_estimator_type": kind})})
        booster.save_model(fname)

    def load_model(self, fname: ModelSource) -> None:
        """Read a file or a buffer, from hornbeam or XGBoost. A failure changes nothing."""
        given = self.get_params(deep=False)
        booster = Booster({name: given.get(name) for name in _RUNNING_DEFAULTS}, model_file=fname)
        saved, own = _saved_type(booster), self._get_type()
        if saved and own and saved != own:
            raise TypeError(f"The model was saved by a {saved}, so a {own} cannot load it.")
        booster.set_attr(**{_TYPE_ATTRIBUTE: None})
        record, model = Record.of(booster), describe(booster)
        self._adopt(booster, record.classes)
        self._offset = record.offset
        self.objective, self.booster = model.objective, model.booster
        self.base_score, self.feature_types = model.base_score, booster.feature_types
        if "c" in (self.feature_types or ()):
            self.enable_categorical = True
        if record.missing is not None and (self.missing is None or math.isnan(self.missing)):
            self.missing = record.missing
        if record.offset:
            self.set_params(offset=record.offset if len(record.offset) > 1 else record.offset[0])
        if booster._learner.params.zero_as_missing:
            self.set_params(zero_as_missing=True)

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
        return self.get_booster().best_score

    @property
    def n_features_in_(self) -> int:
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> Labels:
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
        values = linear_weights(booster)[-1] if is_linear(booster) else describe(booster).base_score
        return np.array(values, np.float32)


def _saved_type(booster: Booster) -> str | None:
    try:
        kind = json.loads(booster.attr(_TYPE_ATTRIBUTE) or "{}").get("_estimator_type")
    except (ValueError, AttributeError, RecursionError):
        raise HornbeamError(f"The model's attribute {_TYPE_ATTRIBUTE!r} is damaged.") from None
    return None if kind is None else str(kind)
