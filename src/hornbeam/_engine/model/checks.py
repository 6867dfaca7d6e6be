"""The checks from which a document's readers are built. Each raises ValueError with the fault."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import Array


def check(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def numbers_in(document: Any, key: str) -> Array:
    """Given a list of strings, NumPy would make room for the longest in every entry."""
    items = document[key]
    is_list = isinstance(items, list) and set(map(type, items)) <= {bool, int, float}
    check(is_list or isinstance(items, np.ndarray), f"{key} is not a list of numbers")
    return np.asarray(items)


def text_in(document: Any, key: str) -> str:
    text = document[key]
    check(isinstance(text, str), f"{key} is not text")
    return str(text)


def array_of(document: Any, key: str, dtype: Any, length: int | None = None) -> Array:
    """The numbers under `key`, which must all fit `dtype`."""
    array = numbers_in(document, key)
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
