"""Portable maths for a user's loss: `elementary`'s functions, over their whole domains."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._engine.maths.elementary import LN2
from hornbeam._engine.maths.elementary import exp as finite_exp
from hornbeam._engine.maths.elementary import log as positive_log

_LEAST_NORMAL, _LIFT_BITS = sys.float_info.min, 64


def exp(x: float) -> float:
    return finite_exp(float(x)) if x == x else math.nan


def log(x: float) -> float:
    lift = _LIFT_BITS if x < _LEAST_NORMAL else 0
    value = positive_log(x * (2.0**_LIFT_BITS if lift else 1.0)) - lift * LN2
    beyond = -math.inf if x == 0 else math.inf if x > 0 else math.nan
    return value if (x > 0) & (x < math.inf) else beyond


def log1p(x: float) -> float:
    rounded = 1.0 + x
    correction = x / (rounded - 1.0) if rounded < math.inf else 1.0
    return log(rounded) * correction if rounded != 1 else float(x)


def power(base: float, exponent: float) -> float:
    size = exp(exponent * log(abs(base)))
    size = 0.0 if (base == 0) & (exponent > 0) else math.inf if base == 0 else size
    parity = exponent - 2.0 * np.floor(0.5 * exponent)
    sign = 1.0 if (base >= 0) | (parity == 0) else -1.0 if parity == 1 else math.nan
    return 1.0 if exponent == 0 else sign * size


def expit(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


def by_original() -> dict[Any, Callable[..., float]]:
    """Each of these functions, by the functions of `math`, NumPy and SciPy that it replaces."""
    replacements: dict[Any, Callable[..., float]] = {
        math.exp: exp,
        np.exp: exp,
        math.log: log,
        np.log: log,
        math.log1p: log1p,
        np.log1p: log1p,
        math.pow: power,
        np.power: power,
    }
    if special := sys.modules.get("scipy.special"):
        replacements[special.expit] = expit
    return replacements
