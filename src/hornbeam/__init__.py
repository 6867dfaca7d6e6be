"""Gradient-boosted trees with XGBoost's interface, and the same model on any threads."""

import importlib
from typing import TYPE_CHECKING, Any

from hornbeam import callback as callback
from hornbeam import compat as compat
from hornbeam import config as config
from hornbeam import core as core
from hornbeam import interpret
from hornbeam import objective as objective
from hornbeam import plotting as plotting
from hornbeam import training as training
from hornbeam.config import config_context, get_config, set_config
from hornbeam.core import Booster, DataIter, DMatrix, QuantileDMatrix, build_info
from hornbeam.plotting import plot_importance, plot_tree, to_graphviz
from hornbeam.training import cv, train

if TYPE_CHECKING:
    from hornbeam.sklearn import (
        XGBClassifier,
        XGBModel,
        XGBRanker,
        XGBRegressor,
        XGBRFClassifier,
        XGBRFRegressor,
    )

__version__ = "0.1.0"
__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "QuantileDMatrix",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
    "build_info",
    "config_context",
    "cv",
    "get_config",
    "interpret",
    "plot_importance",
    "plot_tree",
    "set_config",
    "to_graphviz",
    "train",
]


def __getattr__(name: str) -> Any:
    """The estimators load on first use, because scikit-learn is slow to import."""
    if name != "sklearn" and name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module("hornbeam.sklearn")
    return module if name == "sklearn" else getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "sklearn"})
