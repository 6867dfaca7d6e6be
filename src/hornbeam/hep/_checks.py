"""Checking the arrays and settings that callers pass."""

import math
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hornbeam.core import HornbeamError

Floats: TypeAlias = NDArray[np.float64]


def as_floats(values: ArrayLike, name: str) -> Floats:
    """The values as float64, in whatever shape they have."""
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise HornbeamError(f"{name} must hold numbers: {error}.") from None


def finite_column(values: ArrayLike, name: str, count: int) -> Floats:
    """One finite number for each of `count` events."""
    column = as_floats(values, name)
    if column.shape != (count,):
        raise HornbeamError(
            f"{name} must have one number for each of the {count:,} events, but its shape is "
            f"{column.shape}."
        )
    if (wrong := ~np.isfinite(column)).any():
        raise HornbeamError(f"{name} in row {wrong.argmax() + 1:,} is missing or infinite.")
    return column


def event_weights(weights: ArrayLike | None, name: str, count: int) -> Floats:
    """Weights of either sign, which are 1 if there are none."""
    return np.ones(count) if weights is None else finite_column(weights, name, count)


def check_count(value: Any, name: str) -> None:
    """Raise unless the setting is a whole number of 1 or more."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise HornbeamError(f"{name} must be a whole number of 1 or more, not {value!r}.")


def check_fraction(value: Any, name: str, *, may_be_zero: bool = False) -> None:
    """Raise unless the setting is at most 1, so that 5 is never taken for 5%."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (0 < number <= 1 or (may_be_zero and number == 0)):
        bounds = "from 0 to 1" if may_be_zero else "above 0 and at most 1"
        raise HornbeamError(f"{name} must be a fraction {bounds}, such as 0.05, not {value!r}.")
