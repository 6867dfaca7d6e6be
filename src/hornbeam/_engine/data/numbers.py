"""Turning the user's arrays, of any type and layout, into float32."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.errors import HornbeamError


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
