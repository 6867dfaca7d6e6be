"""Spark ML estimators with the interface of `xgboost.spark`, for classic and Connect sessions.

The model is the one that the same rows, in the same order, give in memory.
"""

from hornbeam._extras import needing_extras

with needing_extras("hornbeam.spark"):
    import pyarrow as _
    import pyspark as _  # noqa: F401, F811

from hornbeam._api.public import publish
from hornbeam.spark._estimators import SparkXGBClassifier, SparkXGBRanker, SparkXGBRegressor
from hornbeam.spark._models import (
    SparkXGBClassifierModel,
    SparkXGBRankerModel,
    SparkXGBRegressorModel,
    XGBoostTrainingSummary,
)

__all__ = [
    "SparkXGBClassifier",
    "SparkXGBClassifierModel",
    "SparkXGBRanker",
    "SparkXGBRankerModel",
    "SparkXGBRegressor",
    "SparkXGBRegressorModel",
    "XGBoostTrainingSummary",
]

publish(__name__, *(globals()[name] for name in __all__))
