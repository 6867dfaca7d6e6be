"""Gradient-boosted trees with XGBoost's interface, and the same model on any threads."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hornbeam import auto as auto
    from hornbeam import callback as callback
    from hornbeam import collective, interpret
    from hornbeam import compat as compat
    from hornbeam import config as config
    from hornbeam import core as core
    from hornbeam import hep as hep
    from hornbeam import objective as objective
    from hornbeam import plotting as plotting
    from hornbeam import reporting as reporting
    from hornbeam import tracker as tracker
    from hornbeam import training as training
    from hornbeam._api.loading import load
    from hornbeam._evaluation.evaluating import evaluate
    from hornbeam._export.exporting import export
    from hornbeam._tabular.reading import read_table
    from hornbeam.auto import AutoClassifier, AutoRegressor
    from hornbeam.config import config_context, get_config, set_config
    from hornbeam.core import (
        Booster,
        DataIter,
        DMatrix,
        ExtMemQuantileDMatrix,
        QuantileDMatrix,
        build_info,
    )
    from hornbeam.plotting import plot_importance, plot_tree, to_graphviz
    from hornbeam.reporting import report
    from hornbeam.sklearn import (
        XGBClassifier,
        XGBModel,
        XGBRanker,
        XGBRegressor,
        XGBRFClassifier,
        XGBRFRegressor,
    )
    from hornbeam.tracker import RabitTracker
    from hornbeam.training import cv, train

__version__ = "0.2.0"
__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "RabitTracker",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
    "build_info",
    "collective",
    "config_context",
    "cv",
    "evaluate",
    "export",
    "get_config",
    "interpret",
    "load",
    "plot_importance",
    "plot_tree",
    "read_table",
    "report",
    "set_config",
    "to_graphviz",
    "train",
]
_MODULES = {
    "_api.loading": ("load",),
    "_evaluation.evaluating": ("evaluate",),
    "_export.exporting": ("export",),
    "_tabular.reading": ("read_table",),
    "auto": ("AutoClassifier", "AutoRegressor"),
    "callback": (),
    "collective": (),
    "compat": (),
    "config": ("config_context", "get_config", "set_config"),
    "core": (
        "Booster",
        "DMatrix",
        "DataIter",
        "ExtMemQuantileDMatrix",
        "QuantileDMatrix",
        "build_info",
    ),
    "hep": (),
    "interpret": (),
    "objective": (),
    "plotting": ("plot_importance", "plot_tree", "to_graphviz"),
    "reporting": ("report",),
    "sklearn": tuple(name for name in __all__ if name.startswith("XGB")),
    "tracker": ("RabitTracker",),
    "training": ("cv", "train"),
}


def __getattr__(name: str) -> Any:
    """Names load on first use: scikit-learn is slow to import, and --help needs none of them."""
    for home, names in _MODULES.items():
        if name == home or name in names:
            module = importlib.import_module(f"hornbeam.{home}")
            return globals().setdefault(name, module if name == home else getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *filter(str.isidentifier, _MODULES)})
