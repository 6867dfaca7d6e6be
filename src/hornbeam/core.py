"""The core classes, where XGBoost's users expect to find them."""

import platform
import sys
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
from hornbeam._engine import HornbeamError, describe_kernels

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
    """Describe this install: what it can do, and which machine code it runs.

    Returns:
        XGBoost's flags, such as `USE_CUDA`. `kernels` is the path of the library of compiled
        kernels, or "compiled on demand", and `cpu_level` is the instruction set that they use, such
        as "x86-64-v3". `hornbeam`, `python`, `numpy`, `numba` and `llvmlite` are versions, or None
        for a package that is not installed.
    """
    from importlib.metadata import version

    flags = ("DEBUG", "USE_DLOPEN_NCCL", "USE_FEDERATED", "USE_NCCL", "USE_OPENMP", "USE_RMM")
    info: dict[str, Any] = dict.fromkeys(flags, False)
    info["USE_CUDA"] = sys.platform != "darwin"
    info["hornbeam"] = sys.modules["hornbeam"].__version__  # To import it would make a cycle.
    info["python"] = platform.python_version()
    for package in ("llvmlite", "numba", "numpy"):
        info[package] = version(package) if find_spec(package) else None
    return info | describe_kernels()
