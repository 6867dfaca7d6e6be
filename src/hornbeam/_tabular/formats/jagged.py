"""Awkward arrays as columns: the branches of a ROOT file, or the fields of records in memory."""

from typing import Any

import awkward as ak
import numpy as np

from hornbeam._engine import Array


def as_awkward(array: Any) -> Any:
    """Any array as awkward's. For lists, uproot gives NumPy an array of objects."""
    is_objects = getattr(array, "dtype", None) == np.dtype(object)
    return ak.from_iter(array) if is_objects else ak.Array(array)


def compound_type(array: Any) -> str | None:
    """The name of the entries' type, unless each entry is one number or one string."""
    entry = _entry_type(array)
    if entry.parameter("__array__") == "string" or isinstance(entry, ak.types.UnknownType):
        return None
    if isinstance(entry, ak.types.NumpyType):
        return None if np.dtype(entry.primitive).kind in "biuf" else str(entry)
    return "list" if isinstance(entry, ak.types.ListType | ak.types.RegularType) else "record"


def element(lists: Any, position: int) -> Any:
    """That element of each list, or None where the list is shorter."""
    return ak.firsts(ak.from_regular(lists, axis=1)[:, position : position + 1])


def cells(array: Any) -> Array:
    """Numbers of their own type, or strings. They are masked if their type allows for None."""
    if _entry_type(array).parameter("__array__") != "string":
        values: Array = ak.to_numpy(array, allow_missing=True)
        return values
    texts = np.array(array.to_list(), object)
    return np.ma.masked_array(texts, ak.to_numpy(ak.is_none(array)))


def _entry_type(array: Any) -> Any:
    entry = array.type.content
    return entry.content if isinstance(entry, ak.types.OptionType) else entry
