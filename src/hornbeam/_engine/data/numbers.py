"""Turning the user's arrays, of any type and layout, into float32."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, Array
from hornbeam._engine.errors import HornbeamError

_SAMPLED_CELLS = 2**16
_NOISE = 1e-13


def as_float32(data: Any, what: str, *, copy: bool) -> F32:
    """An aligned array in C order. Masked cells become NaN, and too large ones infinite."""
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
    valid = (labels >= 0) & (labels < classes) & (labels == np.floor(labels))
    rule = f"{purpose} with num_class={classes} needs whole labels from 0 to {classes - 1}"
    require(valid, labels, rule)


def collapsing_columns(array: Array) -> list[int]:
    """The columns in which float32 merges distinct values, going by a sample of the rows.

    Floats count only where that is common, and where they differ by more than rounding noise.
    """
    is_float = array.dtype.kind == "f"
    if (
        array.dtype.kind not in "iuf"
        or array.dtype.itemsize < (8 if is_float else 4)
        or not array.size
    ):
        return []
    count = min(max(_SAMPLED_CELLS // array.shape[1], 128), 2048)
    # Neighbouring rows show a fine step, as between times; distant rows show a narrow range.
    spread = array[count :: max(1, len(array) // count)]
    ordered = np.sort(np.concatenate([array[:count], spread]), axis=0)
    lower, upper = ordered[:-1], ordered[1:]
    with np.errstate(over="ignore", invalid="ignore"):
        distinct = upper - lower > _NOISE * abs(upper) if is_float else upper != lower
        merged = distinct & (upper.astype(np.float32) == lower.astype(np.float32))
    limit = 0.01 * distinct.sum(axis=0) if is_float else 0
    return [int(column) for column in np.flatnonzero(merged.sum(axis=0) > limit)]
