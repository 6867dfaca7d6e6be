"""Tables that are arrays by name: dicts of arrays, structured arrays and awkward's records."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hornbeam._engine import HornbeamError, require_unique
from hornbeam._extras import needing_extras
from hornbeam._tabular.columns import name_of


def is_named_arrays(data: Any) -> bool:
    """Whether `data` is such a table. A dict with any single value is one record instead."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if isinstance(data, Mapping):
        return bool(len(data.keys())) and all(map(is_array, data.values()))
    return _is_awkward(data) and bool(data.fields)


def as_pandas(data: Any, wanted: Sequence[str] = ()) -> Any:
    """The table as a frame: of the `wanted` columns if it has them all, or else of its own too.

    A wanted name such as `Jet_pt[1]` is an element of each list, as it is in a file. Other lists
    are left out if some columns are wanted, and otherwise refused.
    """
    with needing_extras("Reading arrays by name"):
        import pandas as pd

    pairs = list(_arrays_of(data))
    require_unique([name for name, _ in pairs])
    arrays = dict(pairs)
    found = {name: array for name in wanted if (array := _find(arrays, name)) is not None}
    if found and found.keys() == set(wanted):
        arrays = found
    elif found:
        arrays = {name: array for name, array in arrays.items() if not _has_lists(array)} | found
    columns = {name: _as_column(name, array) for name, array in arrays.items()}
    first, *others = columns
    if uneven := [name for name in others if len(columns[name]) != len(columns[first])]:
        raise HornbeamError(
            f"Column {uneven[0]!r} has {len(columns[uneven[0]]):,} values, but {first!r} has "
            f"{len(columns[first]):,}."
        )
    return pd.DataFrame(columns, copy=False)


def is_array(value: Any) -> bool:
    """Whether it is a list, an array or a series, and not a single value."""
    has_rows = hasattr(value, "__array__") and getattr(value, "ndim", 1) > 0
    return has_rows or isinstance(value, list | tuple | range)


def _is_awkward(data: Any) -> bool:
    return "awkward" in sys.modules and isinstance(data, sys.modules["awkward"].Array)


def _arrays_of(data: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each array with its name. The field of a nested record is `Jet.pt`, as in an RNTuple."""
    if isinstance(data, Mapping):
        keys = list(data)
    else:
        keys = data.fields if _is_awkward(data) else data.dtype.names
    for key in keys:
        name, array = prefix + name_of(key), data[key]
        if is_named_arrays(array):
            yield from _arrays_of(array, f"{name}.")
        else:
            yield name, array


def _find(arrays: dict[str, Any], name: str) -> Any:
    """The array of that name, or that element of one, or else None."""
    from hornbeam._tabular.formats.table import ELEMENT

    if name in arrays or not (element := ELEMENT.fullmatch(name)):
        return arrays.get(name)
    if (lists := _find(arrays, element[1])) is None:
        return None
    with needing_extras(f"Reading {name!r}"):
        from hornbeam._tabular.formats import jagged

    lists = jagged.as_awkward(lists)
    return jagged.element(lists, int(element[2])) if jagged.compound_type(lists) == "list" else None


def _as_column(name: str, array: Any) -> Any:
    """An array that pandas takes as it is, by position."""
    import narwhals.stable.v2 as nw

    if _has_lists(array):
        raise HornbeamError(
            f"Column {name!r} holds a list in each row. Leave it out, or give each element that "
            f"you need a column of its own, such as '{name}[0]'."
        )
    if _is_awkward(array):
        from hornbeam._tabular.formats import jagged

        array = jagged.cells(array)
    if isinstance(array, list | tuple | range):
        return list(array)
    if nw.dependencies.is_into_series(array):
        # It keeps its categories but not its index, by which a frame would align it with others.
        return nw.from_native(array, series_only=True).to_pandas().array
    array = np.asanyarray(array)
    if array.dtype.kind == "S":
        return np.char.decode(array)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _has_lists(array: Any) -> bool:
    if not _is_awkward(array):
        return bool(getattr(array, "ndim", 1) != 1)
    from hornbeam._tabular.formats import jagged

    return jagged.compound_type(array) == "list"
