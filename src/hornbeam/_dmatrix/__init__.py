"""`DMatrix`, `QuantileDMatrix`, and the classes that feed and describe them."""

from hornbeam._dmatrix.batches import DataIter
from hornbeam._dmatrix.categories import Categories
from hornbeam._dmatrix.external import ExtMemQuantileDMatrix
from hornbeam._dmatrix.matrix import DMatrix, dataset_of
from hornbeam._dmatrix.quantile import QuantileDMatrix

__all__ = [
    "Categories",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "dataset_of",
]
