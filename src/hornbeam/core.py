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

# Pickles name a class by its module, and only public modules are promised to stay.
for _class in (
    Booster,
    Categories,
    DataIter,
    DMatrix,
    ExtMemQuantileDMatrix,
    HornbeamError,
    QuantileDMatrix,
):
    _class.__module__ = __name__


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
