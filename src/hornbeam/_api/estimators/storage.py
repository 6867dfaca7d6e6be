"""`EstimatorStorage`: replacing an estimator's model, and saving and loading it."""

import json
import math
import os
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import get_tags

from hornbeam._api.booster import ModelSource
from hornbeam._api.estimators.base import EstimatorBase
from hornbeam._api.metadata import (
    ESTIMATOR_ATTRIBUTE,
    saved_estimator_type,
    schema_of,
    store_schema,
)
from hornbeam._engine import PARAMS_KEY, ROWS_BY_NAME
from hornbeam._tabular.labels import Labels
from hornbeam._tabular.schema import Schema
from hornbeam.core import Booster

_RUNNING_DEFAULTS = {"n_jobs": 0, "nthread": 0, "device": "cpu", "verbosity": 1}
_FROM_LABELS = ("num_class", "num_target")


class EstimatorStorage(EstimatorBase):
    """The methods of `XGBModel` that set its booster, or go between that and a file."""

    _from_file: tuple[str, ...] = ()  # The parameters whose values a model file gave.

    def set_params(self, **params: Any) -> Self:
        """Set parameters for the next `fit`.

        Threads, device, verbosity, `missing` and `importance_type` also apply to the fitted model.

        Args:
            **params: Parameters by name: the constructor's, or any other that `train` takes.

        Returns:
            The estimator itself.
        """
        if self.__sklearn_is_fitted__():
            running = {name: params[name] for name in params if name in _RUNNING_DEFAULTS}
            for name, value in running.items():
                self._Booster.set_param(name, _RUNNING_DEFAULTS[name] if value is None else value)
        if self._from_file:  # What is set now displaces the file's value under any other name.
            rows = [ROWS_BY_NAME[name] for name in params if name in ROWS_BY_NAME]
            names = {*params, *(name for row in rows for name in row.names)}
            params = {name: None for name in self._from_file if name in names} | params
            self._from_file = tuple(name for name in self._from_file if name not in names)
        return super().set_params(**params)

    def _set_fitted_attributes(self, booster: Booster, classes: Labels | None) -> None:
        """Set the attributes that come from a fitted booster."""
        self._Booster = booster

    def _with_model(self, booster: Booster, schema: Schema) -> Self:
        """A shallow copy that holds another model."""
        fitted = self._snapshot()
        fitted.__dict__.pop("evals_result_", None)
        fitted._set_fitted_attributes(booster, schema.classes)
        fitted._offset, fitted._is_exposure = schema.offset, schema.is_exposure
        return fitted

    def _replace_state(self, fitted: Self) -> None:
        """Take all of the other's attributes in one step, so that no thread sees a mixture."""
        self.__dict__ = fitted.__dict__

    def _get_type(self) -> str | None:
        kind: str | None = get_tags(self).estimator_type
        return kind

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write XGBoost's model file, atomically.

        It holds the columns, the class labels, `offset` or `exposure`, `missing`, and the
        parameters that shaped the trees. It leaves out threads, device, metrics, early stopping and
        weights.

        Args:
            fname: The file's name. One that ends in `.json` gets JSON, and any other UBJSON.
        """
        self._booster_to_save().save_model(fname)

    def _booster_to_save(self) -> Booster:
        booster = self.get_booster().copy()
        store_schema(booster, replace(schema_of(booster), missing=self.missing))
        if kind := self._get_type():
            booster.set_attr(**{ESTIMATOR_ATTRIBUTE: json.dumps({"_estimator_type": kind})})
        return booster

    def load_model(self, fname: ModelSource) -> None:
        """Read a model from hornbeam, XGBoost, LightGBM or CatBoost. A failure changes nothing.

        Parameters that are None, or that came from an earlier file, take the values that this one
        remembers from training. As in XGBoost, `base_score` and `feature_types` become the model's,
        and a later `fit` keeps them. `hornbeam.load` leaves those two as training was given them.

        Args:
            fname: The file's name, or its bytes.
        """
        given = self.get_params(deep=False)
        running = {name: given.get(name) for name in _RUNNING_DEFAULTS}
        self._load_booster(Booster(running, model_file=fname), like_xgboost=True)

    def _load_booster(self, booster: Booster, like_xgboost: bool = False) -> None:
        """Take a booster that was just loaded, with the parameters that its model states.

        XGBoost also makes parameters of what training found: the intercept and a frame's types.
        A later fit on other data then starts from those.
        """
        saved, own = saved_estimator_type(booster), self._get_type()
        if saved and own and saved != own:
            raise TypeError(f"The model was saved by a {saved}, so a {own} cannot load it.")
        booster.set_attr(**{ESTIMATOR_ATTRIBUTE: None})
        schema, params = schema_of(booster), booster._learner.params
        fitted = self._with_model(booster, schema)
        fitted.set_params(
            **{name: np.nan if name == "missing" else None for name in self._from_file}
        )
        fitted.objective, fitted.booster = params.objective, params.booster
        # These types would make a later fit take the codes of text for numbers or for days.
        is_typed = all(column.kind in ("number", "category") for column in schema.columns)
        has_codes = any(
            each.kind == "category" and each.categories is None for each in schema.columns
        )
        keeps_types = is_typed and (like_xgboost or has_codes)
        fitted.feature_types = booster.feature_types if keeps_types else None
        if "c" in (booster.feature_types or ()):
            fitted.enable_categorical = True
        given = fitted.get_params(deep=False)
        if schema.missing is not None and (fitted.missing is None or math.isnan(fitted.missing)):
            fitted.missing = schema.missing
        if schema.offset:  # Its intercept is in its trees, so its base score is no parameter.
            names = schema.offset if len(schema.offset) > 1 else schema.offset[0]
            fitted.set_params(**{"offset": None, "exposure": None, schema.offset_role: names})
        elif like_xgboost:
            scores = booster._learner.start().base_score
            fitted.base_score = [float(str(np.float32(score))) for score in scores]
        if params.zero_as_missing:
            fitted.set_params(zero_as_missing=True)
        if PARAMS_KEY in booster._notes:
            fitted._fill_params(booster.training_params(), booster.num_boosted_rounds())
        filled = fitted.get_params(deep=False)
        fitted._from_file = tuple(name for name in filled if filled[name] is not given.get(name))
        self._replace_state(fitted)

    def _fill_params(self, saved: dict[str, Any], n_estimators: int) -> None:
        """Set each parameter that a model remembers, unless it is given under any of its names."""
        given = self.get_params(deep=False)
        if self.n_estimators is None:
            self.n_estimators = n_estimators
        for name, value in saved.items():
            names = ROWS_BY_NAME[name].names
            if name not in _FROM_LABELS and all(given.get(each) is None for each in names):
                self.set_params(**{next((x for x in names if x in given), name): value})
