"""The checks from which a document's readers are built. Each raises ValueError with the fault."""

from collections.abc import Collection
from typing import Any

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.errors import HornbeamError

_MOST_TEXT_BYTES = 2**31 - 1  # A file indexes the text of a feature's categories by int32.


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


def require_storable(texts: Collection[str], what: str) -> None:
    """Raise unless a model file can hold these texts. `what` names one of them."""
    try:
        size = sum(len(text.encode()) for text in texts)
    except UnicodeEncodeError as error:
        raise HornbeamError(
            f"{what} {error.object!r} is not valid Unicode, so no model file could hold it. "
            "Read its source in the right encoding."
        ) from None
    if size > _MOST_TEXT_BYTES:
        raise HornbeamError(f"{what} texts take {size:,} bytes; the limit is {_MOST_TEXT_BYTES:,}.")


def all_below(values: Array, stop: Any) -> bool:
    """Whether the values can be indices of something that long."""
    return bool(((values >= 0) & (values < stop)).all())
