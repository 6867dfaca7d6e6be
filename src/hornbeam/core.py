"""The core classes, where XGBoost's users expect to find them."""

import platform
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from hornbeam._api.booster import Booster, Metric, Objective
from hornbeam._api.dmatrix import (
    Categories,
    DataIter,
    DMatrix,
    ExtMemQuantileDMatrix,
    QuantileDMatrix,
)
from hornbeam._api.public import publish
from hornbeam._engine import HornbeamError

XGBoostError = HornbeamError
PlainObj = Objective

__all__ = [
    "Booster",
    "Categories",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "HornbeamError",
    "Metric",
    "Objective",
    "PlainObj",
    "QuantileDMatrix",
    "XGBoostError",
    "build_info",
]

publish(__name__, Booster, Categories, HornbeamError)
publish(__name__, DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix)


def build_info() -> dict[str, Any]:
    """XGBoost's flags for what a build can do, and the versions that compile hornbeam's kernels."""
    flags = (
        "DEBUG",
        "USE_DLOPEN_NCCL",
        "USE_FEDERATED",
        "USE_NCCL",
        "USE_OPENMP",
        "USE_RMM",
    )
    versions = {name: version(name) for name in ("hornbeam", "llvmlite", "numba", "numpy")}
    has_gpu_extra = {"USE_CUDA": find_spec("numba_cuda") is not None}
    return (
        dict.fromkeys(flags, False)
        | has_gpu_extra
        | versions
        | {"python": platform.python_version()}
    )
