"""What other packages import from `xgboost.compat`."""

import importlib
import importlib.util
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import StratifiedKFold

SKLEARN_INSTALLED = True
XGBModelBase, XGBStratifiedKFold = BaseEstimator, StratifiedKFold
XGBClassifierBase, XGBRegressorBase = ClassifierMixin, RegressorMixin


def lazy_isinstance(instance: object, module: str, name: str) -> bool:
    """Whether the object's own class has this module and name, without importing that module."""
    return (type(instance).__module__, type(instance).__name__) == (module, name)


def is_dataframe(data: Any) -> bool:
    """Whether it is a frame or a series, of any library."""
    found = nw.from_native(data, allow_series=True, pass_through=True)
    return isinstance(found, nw.DataFrame | nw.LazyFrame | nw.Series)


def concat(value: Sequence[Any]) -> Any:
    """Arrays, sparse matrices, or pandas frames or series, one below another."""
    first = value[0]
    if sparse.issparse(first):
        return sparse.vstack(value, format="csc" if first.format == "csc" else "csr")
    if nw.dependencies.is_pandas_dataframe(first) or nw.dependencies.is_pandas_series(first):
        return import_pandas().concat(value)
    return np.concatenate(value)


def is_pandas_available() -> bool:
    return importlib.util.find_spec("pandas") is not None


def is_pyarrow_available() -> bool:
    return importlib.util.find_spec("pyarrow") is not None


def import_pandas() -> ModuleType:
    return importlib.import_module("pandas")


def import_polars() -> ModuleType:
    return importlib.import_module("polars")


def import_pyarrow() -> ModuleType:
    return importlib.import_module("pyarrow")
