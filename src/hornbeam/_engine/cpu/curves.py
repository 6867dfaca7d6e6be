"""Running sums over rows in falling order of score, for the metrics of curves."""

import numpy as np

from hornbeam._engine.arrays import F32, I64
from hornbeam._engine.maths.ordering import entry_row, entry_value, make_entry
from hornbeam._engine.runtime.intrinsics import unsigned
from hornbeam._engine.runtime.jit import kernel


@kernel
def _make_entries(scores: F32, out: I64) -> None:
    for row in range(len(scores)):
        out[row] = make_entry(-scores[row] if scores[row] == scores[row] else np.inf, row)


@kernel
def _add_up(entries: I64, amounts: I64, distinct: F32, sums: I64) -> int:
    count = 0
    for plane in range(len(amounts)):
        own, running, total, count = amounts[plane], sums[plane], 0, 0
        running[0] = 0
        for index in range(len(entries)):
            entry = entries[index]
            count += index == 0 or entry >> 32 != entries[unsigned(index - 1)] >> 32
            total += own[unsigned(entry_row(entry))]
            running[unsigned(count)] = total
            if plane == 0:
                distinct[unsigned(count - 1)] = -entry_value(entry)
    return count


def running_sums(scores: F32, amounts: I64) -> tuple[F32, I64]:
    """The distinct scores from the highest down, and each plane's sum above each and in all."""
    entries, distinct = np.empty(len(scores), np.int64), np.empty(len(scores), np.float32)
    sums = np.empty((len(amounts), len(scores) + 1), np.int64)
    _make_entries(np.ascontiguousarray(scores), entries)
    entries.sort()
    count = _add_up(entries, np.ascontiguousarray(amounts), distinct, sums)
    return distinct[:count], sums[:, : count + 1]
