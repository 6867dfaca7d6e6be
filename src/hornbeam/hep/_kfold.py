"""`KFoldClassifier`."""

import os
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from hornbeam._api.booster.persistence import ModelSource, read_model_source
from hornbeam._api.kfold import (
    FoldWarnings,
    KFoldModel,
    fold_numbers,
    kfold_schema,
    read_kfold,
    require_filled_folds,
    save_kfold,
)
from hornbeam._api.metadata import schema_of
from hornbeam._api.signed_weights import read_signed_weights
from hornbeam._collective import current_cluster
from hornbeam._engine import F32, F64, Array, HornbeamError, parse_in, ranges
from hornbeam._tabular.frames import read_column
from hornbeam._tabular.inputs import frame_of
from hornbeam._tabular.labels import classes_of, read_labels
from hornbeam._tabular.records import records_in
from hornbeam.sklearn import XGBClassifier


class KFoldClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that scores each event by a model that never saw it.

    An event's fold is its number modulo `folds`, and each fold's model is trained on all the
    others. So the whole simulation can be both trained on and used in the fit, and recorded data
    is scored by the same rule. One file holds all the models. `hornbeam.load`, `hornbeam.export`,
    `hornbeam.report` and the command line take it.

    Args:
        estimator: An `XGBClassifier`, which is cloned for each fold. None is one with its defaults.
        folds: The number of folds, from 2 up.
        by: The name of the column of event numbers. It is no feature, but is needed to predict.

    Attributes:
        estimators_: The fitted classifiers. That in place k was trained without fold k.
        classes_: The class labels, in the order of the columns of `predict_proba`.
        feature_importances_: The mean of the classifiers' own.

    Examples:
        >>> import hornbeam as xgb
        >>> import pandas as pd
        >>> from hornbeam import hep
        >>> events = pd.DataFrame({"EventId": range(60), "pt": [20.0, 90.0] * 30})
        >>> model = hep.KFoldClassifier(xgb.XGBClassifier(n_estimators=5), folds=3, by="EventId")
        >>> model.fit(events, ["b", "s"] * 30).predict(events[:2]).tolist()
        ['b', 's']
    """

    estimators_: list[XGBClassifier]

    def __init__(
        self, estimator: XGBClassifier | None = None, *, folds: int = 5, by: str = "EventId"
    ) -> None:
        self.estimator = estimator
        self.folds = folds
        self.by = by

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a classifier without each fold. A failure leaves the estimator as it was.

        Args:
            X: A pandas, Polars or Arrow frame with the features and the column `by`.
            y: Each event's class.
            sample_weight: Each event's weight. By default, all are 1.

        Returns:
            The estimator itself.
        """
        current_cluster().refuse(type(self).__name__)
        template = XGBClassifier() if self.estimator is None else self.estimator
        if not isinstance(template, XGBClassifier):
            raise HornbeamError(
                f"estimator must be an XGBClassifier, not {type(template).__name__}."
            )
        folds = parse_in(ranges.integer(2), "folds", self.folds)
        numbers, labels = fold_numbers(X, self.by, folds), read_labels(y, "y")
        if labels.shape != numbers.shape:
            raise HornbeamError(f"y has the shape {labels.shape}, but X has {len(numbers):,} rows.")
        require_filled_folds(numbers, self.by, folds)
        weights = sample_weight
        if weights is not None:
            weights = read_signed_weights(weights, "sample_weight", len(numbers))
        features, estimators = _with_fixed_categories(X).drop(columns=self.by), []
        warnings = FoldWarnings()
        for fold in range(folds):
            rows = numbers != fold
            if len(pd.unique(labels[rows])) < len(classes_of(labels)):
                raise HornbeamError(
                    f"All events of one class have {self.by!r} % {folds} == {fold}, so that fold's "
                    "model would never see it. Choose another number of folds."
                )
            own = None if weights is None else weights[rows]
            with warnings.of_fold():
                estimator = clone(template).fit(features[rows], labels[rows], sample_weight=own)
            estimators.append(estimator)
        self._by, self.estimators_ = self.by, estimators
        return self

    @property
    def classes_(self) -> Array:
        """The class labels, in the order of the columns of `predict_proba`."""
        check_is_fitted(self)
        return self.estimators_[0].classes_

    @property
    def feature_importances_(self) -> F64:
        """The mean of the classifiers' own."""
        check_is_fitted(self)
        return np.asarray(np.mean([each.feature_importances_ for each in self.estimators_], axis=0))

    def predict_proba(self, X: Any) -> F32:
        """Predict each event's probability of each class, by the model of its fold.

        Args:
            X: A frame that holds the features and the column `by`, or dicts that do.

        Returns:
            A column for each of `classes_`.
        """
        check_is_fitted(self)
        records = records_in(X)
        table = X if records is None else pd.DataFrame(list(records))
        member = schema_of(self.estimators_[0].get_booster())
        frame = frame_of(table, kfold_schema(member, self._by))
        table = table if frame is None else frame.to_native()
        numbers = fold_numbers(table, self._by, len(self.estimators_))
        assert frame is not None
        chances = np.empty((len(numbers), len(self.classes_)), np.float32)
        for fold in np.unique(numbers):
            rows = np.flatnonzero(numbers == fold)
            chances[rows] = self.estimators_[fold].predict_proba(frame[rows].to_native())
        return chances

    def predict(self, X: Any) -> Array:
        """Predict each event's most probable class, by the model of its fold.

        Args:
            X: A frame that holds the features and the column `by`, or dicts that do.

        Returns:
            One of `classes_` for each event.
        """
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write all the models to one file, atomically. XGBoost opens only each of `estimators_`.

        Args:
            fname: The file's name. One that ends in `.json` gets JSON, and any other UBJSON.
        """
        check_is_fitted(self)
        save_kfold(fname, self._by, [each._booster_to_save() for each in self.estimators_])

    def load_model(self, fname: ModelSource) -> Self:
        """Read a file from `save_model` or the command line. A failure changes nothing.

        Args:
            fname: The file's name, or its bytes.

        Returns:
            The estimator itself, with the file's `folds` and `by`.
        """
        return self._load(*read_model_source(fname))

    def _load(self, content: bytes, origin: str) -> Self:
        by, boosters = read_kfold(content, origin)
        estimators = [XGBClassifier() for _ in boosters]
        for estimator, booster in zip(estimators, boosters, strict=True):
            estimator._load_booster(booster)
        if self.estimator is None:
            self.estimator = clone(estimators[0])
        self.by, self.folds, self._by, self.estimators_ = by, len(estimators), by, estimators
        return self

    def _fitted_model(self) -> KFoldModel:
        check_is_fitted(self)
        return KFoldModel(self._by, [each._fitted_model() for each in self.estimators_])


def _with_fixed_categories(table: Any) -> pd.DataFrame:
    """The table in pandas, with text as categories, which every fold's rows then share."""
    frame, columns = frame_of(table), {}
    assert frame is not None
    for series in map(frame.get_column, frame.columns):
        data = read_column(series)
        if data.categories is not None:
            codes = np.nan_to_num(data.values, nan=-1).astype(np.int64)
            columns[data.name] = pd.Categorical.from_codes(codes, data.categories, data.ordered)
        elif data.kind == "number":
            columns[data.name] = data.values
        else:
            columns[data.name] = series.to_numpy()
    return pd.DataFrame(columns)
