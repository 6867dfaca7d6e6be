"""`DMatrix`, `QuantileDMatrix`, and the classes that feed and describe them."""

from hornbeam._api.dmatrix.batches import DataIter
from hornbeam._api.dmatrix.categories import Categories
from hornbeam._api.dmatrix.external import ExtMemQuantileDMatrix
from hornbeam._api.dmatrix.matrix import DMatrix, dataset_of
from hornbeam._api.dmatrix.quantile import QuantileDMatrix

__all__ = [
    "Categories",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "dataset_of",
]
