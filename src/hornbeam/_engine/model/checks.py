"""The checks from which a document's readers are built. Each raises ValueError with the fault."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import Array


def check(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def array_of(document: Any, key: str, dtype: Any, length: int | None = None) -> Array:
    """The numbers under `key`, which must all fit `dtype`."""
    array = np.asarray(document[key])
    check(array.ndim == 1, f"{key} is not a list of numbers")
    check(length in (None, len(array)), f"{key} does not have {length or 0:,} entries")
    kinds = "biuf" if np.dtype(dtype).kind == "f" else "biu"
    check(not len(array) or array.dtype.kind in kinds, f"{key} holds values of the wrong type")
    with np.errstate(over="ignore", invalid="ignore"):
        converted = array.astype(dtype)
    fits = np.isfinite(converted) if "f" in kinds else converted == array
    check(fits.all(), f"{key} holds a number that is not finite, or too large")
    return converted


def all_below(values: Array, stop: Any) -> bool:
    """Whether the values can be indices of something that long."""
    return bool(((values >= 0) & (values < stop)).all())
