"""The tests of type in `xgboost.data`. The rest of that module feeds XGBoost's C library."""

from typing import Any

import pandas as pd
from scipy import sparse

CAT_T = "c"


def is_scipy_csr(data: Any) -> bool:
    return bool(sparse.issparse(data) and data.format == "csr")


def is_scipy_csc(data: Any) -> bool:
    return bool(sparse.issparse(data) and data.format == "csc")


def is_scipy_coo(data: Any) -> bool:
    return bool(sparse.issparse(data) and data.format == "coo")


def is_pd_cat_dtype(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype)


def is_pd_sparse_dtype(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype)
