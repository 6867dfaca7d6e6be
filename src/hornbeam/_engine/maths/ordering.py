"""Feature values as sortable integers, and thresholds between and beyond them."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import FLOAT32_MAX, Array
from hornbeam._engine.runtime.intrinsics import bits_of_float32, float32_from_bits, unsigned
from hornbeam._engine.runtime.jit import inline

# XGBoost's margins past the end of a feature's values, under each tree method.
HIST_MARGIN, EXACT_MARGIN = 1e-5, 1e-6


@inline
def make_entry(value: float, row: int) -> int:
    """An int64 that sorts by value, with the row in its low half. Both zeros are one value."""
    bits = np.int64(bits_of_float32(np.float32(value) + np.float32(0)))
    return int(((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | row)


@inline
def entry_value(entry: int) -> float:
    rank = entry >> 32
    value: float = float32_from_bits(rank ^ ((rank >> 31) & 0x7FFFFFFF))
    return value


@inline
def entry_row(entry: int) -> int:
    return entry & 0xFFFFFFFF


@inline
def lower_bound(ascending: Array, start: int, stop: int, target: Any) -> int:
    """The first position in the range whose element is not below `target`, or else `stop`."""
    while start < stop:
        middle = (start + stop) >> 1
        if ascending[unsigned(middle)] < target:
            start = middle + 1
        else:
            stop = middle
    return start


@inline
def _as_float32(value: float) -> float:
    return float(np.float32(min(max(value, -FLOAT32_MAX), FLOAT32_MAX)))


@inline
def threshold_between(low: float, high: float) -> float:
    """The midpoint, or `high` where the two are neighbours in float32."""
    middle = _as_float32(0.5 * low + 0.5 * high)
    return middle if middle > low else high


@inline
def threshold_above(value: float, margin: float) -> float:
    """A threshold that sends `value` left. It is infinite if no float32 can do that."""
    threshold = _as_float32(value + _as_float32(abs(value) + margin))
    return threshold if threshold > value else np.inf


@inline
def threshold_below(value: float, margin: float) -> float:
    """A threshold that sends `value` right."""
    return _as_float32(value - _as_float32(abs(value) + margin))
