"""Cutting a long pass into short calls, because Python sees Ctrl-C only between two of them."""

import time
from collections.abc import Iterator

_SECONDS = 0.2
_GROWTH = 16


def stretches(items: int, unit: int) -> Iterator[slice]:
    """Consecutive ranges, each some multiple of `unit` that should take the caller `_SECONDS`.

    They depend on the clock, so the caller's result must not depend on where they end.
    """
    start, units = 0, 1
    while start < items:
        stop, began = min(items, start + units * unit), time.perf_counter()
        yield slice(start, stop)
        growth = _SECONDS / max(time.perf_counter() - began, _SECONDS / _GROWTH)
        start, units = stop, max(1, int(units * growth))
