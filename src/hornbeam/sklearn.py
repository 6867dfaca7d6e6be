"""Estimators with scikit-learn's interface."""

from hornbeam._api.public import publish
from hornbeam._extras import needing_extras
from hornbeam.core import Booster, DMatrix
from hornbeam.training import train

with needing_extras("An estimator"):
    from hornbeam._api.estimators.classifier import XGBClassifier, XGBClassifierMixIn
    from hornbeam._api.estimators.forests import XGBRFClassifier, XGBRFRegressor
    from hornbeam._api.estimators.functions import SklObjective, ltr_metric_decorator
    from hornbeam._api.estimators.model import XGBModel
    from hornbeam._api.estimators.parameters import DEFAULT_N_ESTIMATORS
    from hornbeam._api.estimators.ranker import XGBRanker, XGBRankerMixIn
    from hornbeam._api.estimators.regressor import XGBRegressor, XGBRegressorMixIn

__all__ = [
    "DEFAULT_N_ESTIMATORS",
    "Booster",
    "DMatrix",
    "SklObjective",
    "XGBClassifier",
    "XGBClassifierMixIn",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRankerMixIn",
    "XGBRegressor",
    "XGBRegressorMixIn",
    "ltr_metric_decorator",
    "train",
]

publish(__name__, XGBModel, XGBClassifierMixIn, XGBRankerMixIn, XGBRegressorMixIn)
publish(__name__, XGBClassifier, XGBRanker, XGBRegressor, XGBRFClassifier, XGBRFRegressor)
