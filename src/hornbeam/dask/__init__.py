"""Training and prediction on a Dask cluster, with the interface of `xgboost.dask`.

The model is the one that the same rows, in the same order, give in memory.
"""

try:
    import distributed as _  # noqa: F401
except ImportError as error:
    raise ImportError("hornbeam.dask needs Dask: pip install 'hornbeam[dask]'") from error

from hornbeam._api.public import publish
from hornbeam.dask._context import CommunicatorContext
from hornbeam.dask._estimators import (
    DaskScikitLearnBase,
    DaskXGBClassifier,
    DaskXGBRanker,
    DaskXGBRegressor,
    DaskXGBRFClassifier,
    DaskXGBRFRegressor,
)
from hornbeam.dask._matrix import DaskDMatrix, DaskQuantileDMatrix
from hornbeam.dask._prediction import inplace_predict, predict
from hornbeam.dask._training import TrainReturnT, train

__all__ = [
    "CommunicatorContext",
    "DaskDMatrix",
    "DaskQuantileDMatrix",
    "DaskScikitLearnBase",
    "DaskXGBClassifier",
    "DaskXGBRFClassifier",
    "DaskXGBRFRegressor",
    "DaskXGBRanker",
    "DaskXGBRegressor",
    "TrainReturnT",
    "inplace_predict",
    "predict",
    "train",
]

publish(__name__, *(globals()[name] for name in __all__ if name.startswith("Dask")))
publish(__name__, CommunicatorContext)
