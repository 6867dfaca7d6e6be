"""Gradient-boosted trees with XGBoost's interface, and the same model on any threads."""

from hornbeam import callback, core
from hornbeam.core import Booster, DMatrix, QuantileDMatrix
from hornbeam.training import train

__version__ = "0.1.0"
__all__ = ["Booster", "DMatrix", "QuantileDMatrix", "callback", "core", "train"]
