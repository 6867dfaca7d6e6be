"""Turning the user's arrays, of any type and layout, into float32."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, Array, Mask, on_host
from hornbeam._engine.data.device_arrays import is_cudf, is_on_gpu, to_host
from hornbeam._engine.errors import HornbeamError

_SAMPLED_CELLS = 2**16
_SAMPLED_ENTRIES = 2**13
_NOISE = 1e-13


def as_float32(data: Any, what: str, *, copy: bool) -> F32:
    """Convert to native float32, aligned and in C order.

    Masked cells become NaN, and too large ones infinite. `what` names the data in an error.
    """
    if is_cudf(data):
        data = to_host(data, what)
    elif is_on_gpu(data):
        data, copy = to_host(data, what), False
    try:
        array = np.asarray(data)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        is_masked = np.ma.isMaskedArray(data)
        must_copy = copy or is_masked or not array.flags.aligned
        with np.errstate(over="ignore"):
            values = np.array(array, np.float32, order="C", copy=must_copy or None)
    except (TypeError, ValueError, OverflowError) as error:
        raise HornbeamError(f"{what} must hold real numbers, but {error}.") from None
    if is_masked:
        values[np.ma.getmaskarray(data)] = np.nan
    return values


def read_only(array: F32) -> F32:
    """A view that cannot be written. Numba compiles anew for each state of that flag."""
    view = array.view()
    view.flags.writeable = False
    return view


def require(valid: Any, values: Any, rule: str) -> None:
    """Raise, with the rule and the first row that breaks it, unless all are valid."""
    if not valid.all():
        place = np.unravel_index(np.argmin(valid), valid.shape)
        raise HornbeamError(f"{rule}, but row {place[0]:,} has {values[place]:g}.")


def require_classes(labels: F32, classes: int, purpose: str) -> None:
    """Raise unless each label is the number of a class."""
    valid = (labels >= 0) & (labels < classes) & (labels == np.floor(labels))
    rule = f"{purpose} with num_class={classes} needs whole labels from 0 to {classes - 1}"
    require(valid, labels, rule)


def _is_finer(dtype: np.dtype[Any]) -> bool:
    """Whether the type has values that float32 cannot hold."""
    return dtype.kind in "iuf" and dtype.itemsize >= (8 if dtype.kind == "f" else 4)


def _sample(array: Array, count: int) -> Array:
    """The first rows, which show fine steps as between times, and rows from all over."""
    return np.concatenate([array[:count], array[count :: max(1, len(array) // count)]])


def _steps(ordered: Array) -> tuple[Mask, Mask]:
    """Which neighbours differ by more than rounding noise, and which of those float32 merges."""
    lower, upper = ordered[:-1], ordered[1:]
    with np.errstate(over="ignore", invalid="ignore"):
        is_float = ordered.dtype.kind == "f"
        distinct = upper - lower > _NOISE * abs(upper) if is_float else upper != lower
        return distinct, distinct & (upper.astype(np.float32) == lower.astype(np.float32))


def _is_common(dtype: np.dtype[Any], distinct: Array, merged: Array) -> Array:
    """Whether too many values are merged. Some floats in any large sample are close by chance."""
    return np.asarray(merged > (0.01 * distinct if dtype.kind == "f" else 0))


def collapsing_columns(array: Array) -> list[int]:
    """The columns in which float32 merges distinct values, going by a sample of the rows."""
    if not (_is_finer(array.dtype) and array.size):
        return []
    count = min(max(_SAMPLED_CELLS // array.shape[1], 128), 2048)
    distinct, merged = _steps(np.sort(on_host(_sample(array, count)), axis=0))
    return np.flatnonzero(_is_common(array.dtype, distinct.sum(0), merged.sum(0))).tolist()


def collapsing_entries(columns: Array, values: Array) -> list[int]:
    """Like `collapsing_columns`, for the entries of a sparse matrix."""
    if not (_is_finer(values.dtype) and values.size):
        return []
    columns, values = _sample(columns, _SAMPLED_ENTRIES), _sample(values, _SAMPLED_ENTRIES)
    order = np.lexsort((values, columns))
    found, places = np.unique(columns[order], return_inverse=True)
    is_within = places[1:] == places[:-1]
    counts = (
        np.bincount(places[1:], each & is_within, len(found)) for each in _steps(values[order])
    )
    return list(found[_is_common(values.dtype, *counts)].tolist())
