"""The fitted models, as Spark ML transformers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.param import TypeConverters
from pyspark.ml.param.shared import HasProbabilityCol, HasRawPredictionCol
from pyspark.sql import DataFrame, functions

from hornbeam._api.fitted import best_end
from hornbeam._api.metadata import schema_of
from hornbeam._engine import ALL_ROUNDS, Array, HornbeamError, HornbeamTypeError
from hornbeam._tabular.columns import TEMPORAL
from hornbeam.core import Booster
from hornbeam.sklearn import XGBClassifier, XGBModel, XGBRanker, XGBRegressor
from hornbeam.spark import _columns
from hornbeam.spark._params import declare
from hornbeam.spark._scoring import Scorer
from hornbeam.spark._storage import Persistent

_RESULTS = "_hornbeam_results"  # A column that lives only within `transform`.
# The parameter that names each of the scorer's fields, in the order of XGBoost's columns.
_OUTPUTS = {
    "margins": "rawPredictionCol",
    "prediction": "predictionCol",
    "probabilities": "probabilityCol",
    "contributions": "pred_contrib_col",
}


@dataclass
class XGBoostTrainingSummary:
    """The scores of each round of a fit, which its model has as `training_summary`.

    Args:
        train_objective_history: By metric, each round's score on the training rows.
        validation_objective_history: The same on the validation rows, if there were any.

    Examples:
        >>> from hornbeam.spark import XGBoostTrainingSummary
        >>> summary = XGBoostTrainingSummary.from_metrics({"training": {"rmse": [2.0, 1.5]}})
        >>> summary.train_objective_history, summary.validation_objective_history
        ({'rmse': [2.0, 1.5]}, {})
    """

    train_objective_history: dict[str, list[float]] = field(default_factory=dict)
    validation_objective_history: dict[str, list[float]] = field(default_factory=dict)

    @staticmethod
    def from_metrics(metrics: dict[str, Any]) -> "XGBoostTrainingSummary":
        """Make a summary from a history of scores.

        Args:
            metrics: Scores by metric, under `training` and under `validation`.

        Returns:
            The summary.
        """
        return XGBoostTrainingSummary(metrics.get("training", {}), metrics.get("validation", {}))


class SparkModel(Model, Persistent):  # type: ignore[misc]
    """The base class of the models."""

    _is_fitted = True

    def __init__(
        self,
        xgb_sklearn_model: XGBModel | None = None,
        training_summary: XGBoostTrainingSummary | None = None,
    ) -> None:
        super().__init__()
        self.training_summary = training_summary
        if xgb_sklearn_model is None:
            return
        if not isinstance(xgb_sklearn_model, self._local):
            raise HornbeamTypeError(
                f"{type(self).__name__} takes a fitted {self._local.__name__}, not "
                f"{type(xgb_sklearn_model).__name__}."
            )
        self._booster = xgb_sklearn_model.get_booster()
        columns = schema_of(self._booster).needed
        self._setDefault(features_cols=columns, missing=xgb_sklearn_model.missing)

    def get_booster(self) -> Booster:
        """The `Booster` itself, not a copy. It predicts and is saved without Spark."""
        if self._booster is None:
            raise HornbeamError(f"This {type(self).__name__} has no booster: use fit or load.")
        return self._booster

    def get_feature_importances(self, importance_type: str | None = None) -> dict[str, Any]:
        """Measure how much the trees use each feature.

        Args:
            importance_type: `weight`, `gain`, `cover`, `total_gain` or `total_cover`, as for
                `Booster.get_score`. By default, the parameter of that name, or else `weight`.

        Returns:
            The importance of each feature that is split on, by its name.
        """
        kind = importance_type or self._value("importance_type") or "weight"
        return self.get_booster().get_score(importance_type=kind)

    def _classes(self) -> Array | None:
        return None

    def _features_in(self, dataset: DataFrame) -> str | list[str]:
        """The feature columns. As in XGBoost, a vector stands in for a list that is not there.

        It cannot for text or dates, which it would hold as other numbers than the model's.
        """
        names, vector = self._value("features_cols"), self._value("featuresCol")
        has_only_vector = vector in dataset.columns and _columns.absent_columns(dataset, names)
        are_numbers = all(
            column.categories is None and column.kind not in TEMPORAL
            for column in schema_of(self.get_booster()).columns
        )
        features: str | list[str] = (
            vector if not names or (has_only_vector and are_numbers) else names
        )
        return features

    def _transform(self, dataset: DataFrame) -> DataFrame:
        booster, missing = self.get_booster(), self._value("missing")
        features, layout = _columns.feature_column(
            dataset, self._features_in(dataset), missing, self._value("enable_sparse_data_optim")
        )
        inputs = [features.alias("features")]
        if name := self._value("base_margin_col"):
            margins = _columns.number_column(dataset, name, "base_margin_col")
            inputs.append(margins.alias("base_margin"))
        begin, end = self._value("iteration_range") or ALL_ROUNDS
        rounds = begin, end or best_end(booster)
        booster._learner.predictor.resolve(rounds)  # A bad range fails here, and not in a task.
        scorer = Scorer(
            booster,
            layout,
            by_name=not self._value("feature_names"),
            missing=missing,
            rounds=rounds,
            device=self._value("device"),
            classes=self._classes(),
            has_contributions=bool(self._value("pred_contrib_col")),
        )

        def hornbeam_predict(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
            return scorer.score(batches)

        fields, outputs = scorer.fields, {}
        schema = ", ".join(f"{result} {kind}" for result, kind in fields.items())
        results = functions.arrow_udf(hornbeam_predict, schema)(functions.struct(*inputs))
        for result, parameter in _OUTPUTS.items():
            if name := self._value(parameter):
                column = functions.col(_RESULTS)[result]
                is_vector = fields[result] == "array<double>"
                outputs[name] = array_to_vector(column) if is_vector else column
        return dataset.withColumn(_RESULTS, results).withColumns(outputs).drop(_RESULTS)


class SparkXGBRegressorModel(SparkModel):
    """What `SparkXGBRegressor.fit` returns. Its `transform` adds a column of predictions.

    Args:
        xgb_sklearn_model: A fitted `XGBRegressor`, to score on Spark what was trained elsewhere.
        training_summary: The scores of its training.

    Attributes:
        training_summary: An `XGBoostTrainingSummary`, or None for a model that was loaded.

    Examples:
        >>> import hornbeam as xgb
        >>> from hornbeam.spark import SparkXGBRegressorModel
        >>> fitted = xgb.XGBRegressor(n_estimators=3).fit([[0.0], [1.0]] * 10, [0, 4] * 10)
        >>> SparkXGBRegressorModel(fitted).get_feature_importances()
        {'f0': 3.0}
    """

    _local: ClassVar[type[XGBModel]] = XGBRegressor


class SparkXGBClassifierModel(SparkModel, HasProbabilityCol, HasRawPredictionCol):  # type: ignore[misc]
    """What `SparkXGBClassifier.fit` returns. It adds margins, a label and probabilities to a row.

    Args:
        xgb_sklearn_model: A fitted `XGBClassifier`, to score on Spark what was trained elsewhere.
        training_summary: The scores of its training.

    Attributes:
        training_summary: An `XGBoostTrainingSummary`, or None for a model that was loaded.

    Examples:
        >>> import hornbeam as xgb
        >>> from hornbeam.spark import SparkXGBClassifierModel
        >>> fitted = xgb.XGBClassifier(n_estimators=3).fit([[0.0], [1.0]] * 10, ["no", "yes"] * 10)
        >>> SparkXGBClassifierModel(fitted).classes_.tolist()
        ['no', 'yes']
    """

    _local: ClassVar[type[XGBModel]] = XGBClassifier

    @property
    def classes_(self) -> Array:
        """The class labels, in the order of the entries of a row's probabilities."""
        booster = self.get_booster()
        classes = schema_of(booster).classes
        return np.arange(max(booster._learner.start().num_class, 2)) if classes is None else classes

    def _classes(self) -> Array:
        if self.get_booster()._learner.start().num_target > 1:
            raise HornbeamError("A classifier on Spark has one label for each row, not several.")
        classes = self.classes_
        return classes if classes.dtype.kind in "biuf" else classes.astype(str)


class SparkXGBRankerModel(SparkModel):
    """What `SparkXGBRanker.fit` returns. Its `transform` adds a score, and needs no query ids.

    Args:
        xgb_sklearn_model: A fitted `XGBRanker`, to score on Spark what was trained elsewhere.
        training_summary: The scores of its training.

    Attributes:
        training_summary: An `XGBoostTrainingSummary`, or None for a model that was loaded.

    Examples:
        >>> import hornbeam as xgb
        >>> from hornbeam.spark import SparkXGBRankerModel
        >>> X, relevance = [[0.1], [0.9]] * 20, [0, 1] * 20
        >>> fitted = xgb.XGBRanker(n_estimators=3).fit(X, relevance, group=[2] * 20)
        >>> SparkXGBRankerModel(fitted).get_booster().num_boosted_rounds()
        3
    """

    _local: ClassVar[type[XGBModel]] = XGBRanker

    qid_col = declare("qid_col", "The column of query ids in training.", TypeConverters.toString)
