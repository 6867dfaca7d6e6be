"""The core classes, where XGBoost's users expect to find them."""

from hornbeam._booster import Booster
from hornbeam._dmatrix import DMatrix, QuantileDMatrix
from hornbeam._engine.errors import HornbeamError

XGBoostError = HornbeamError

__all__ = ["Booster", "DMatrix", "HornbeamError", "QuantileDMatrix", "XGBoostError"]

# Pickles name a class by its module, and only public modules are promised to stay.
for _class in (Booster, DMatrix, HornbeamError, QuantileDMatrix):
    _class.__module__ = __name__
