"""Bundles: features with few bins share a column, whose code names a bin of each.

One update of a bundle's histogram then serves all of its features. Real tables have many such
features. Their joint bins are also less often the same in neighbouring rows, whose updates would
wait for each other.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, Array
from hornbeam._engine.data.layouts import DensePage, starts_from
from hornbeam._engine.kernels.binning import empty_rows
from hornbeam._engine.runtime.intrinsics import unsigned
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span, tasks_for

MAX_JOINT_BINS = 256
_BLOCK_ROWS = 1024


class Bundles(NamedTuple):
    """The features in each column. Its code has a digit for each, with the first the highest."""

    starts: I64  # Each column's first member, and then the end.
    features: I64
    radices: I64  # For each member, one more than its highest code.


def no_bundles(page: DensePage) -> Bundles:
    """A column for each feature, as in the page itself."""
    width = len(page.by_column)
    return Bundles(np.arange(width + 1), np.arange(width), np.diff(page.cuts.starts))


def choose_bundles(page: DensePage) -> Bundles:
    """Start each column with the widest feature that is left, and fill it up with the narrowest."""
    radices = np.diff(page.cuts.starts)
    for feature in np.flatnonzero(radices <= MAX_JOINT_BINS // 2 + 1):
        radices[feature] = int(page.by_column[feature].max(initial=0)) + 1
    waiting, columns = np.argsort(radices, kind="stable").tolist(), []
    while waiting:
        members = [waiting.pop()]
        bins = radices[members[0]]
        while waiting and bins * radices[waiting[0]] <= MAX_JOINT_BINS:
            members.insert(0, waiting.pop(0))
            bins *= radices[members[0]]
        columns.append(members)
    features = np.concatenate(columns)
    return Bundles(starts_from(np.array(list(map(len, columns)))), features, radices[features])


@parallel
def _join_codes(
    task: int, worker: int, tasks: int, by_column: Array, bundles: Bundles, joint: Array, out: Array
) -> None:
    start, stop = span(task, tasks, len(out))
    for first in range(start, stop, _BLOCK_ROWS):
        block = out[first : min(first + _BLOCK_ROWS, stop)]
        codes = joint[worker, : len(block)]
        for column in range(len(bundles.starts) - 1):
            for row in range(len(block)):
                codes[row] = 0
            for member in range(bundles.starts[column], bundles.starts[column + 1]):
                digits, radix = by_column[bundles.features[member], first:], bundles.radices[member]
                for row in range(len(block)):
                    codes[row] = codes[row] * radix + digits[row]
            for row in range(len(block)):
                block[row, column] = codes[row]


def bundled_rows(pool: ThreadPool, page: DensePage, bundles: Bundles) -> Array:
    """The page's rows, with a code for each bundle."""
    rows, dtype = len(page.by_row), page.by_row.dtype
    out, tasks = empty_rows(rows, len(bundles.starts) - 1, dtype), tasks_for(pool, rows)
    joint = np.empty((size(pool), _BLOCK_ROWS), dtype)
    _join_codes(pool, tasks, tasks, page.by_column, bundles, joint, out)
    return out


@inline
def count_joint_bins(bundles: Bundles, column: int) -> int:
    bins = 1
    for member in range(bundles.starts[column], bundles.starts[column + 1]):
        bins *= bundles.radices[member]
    return bins


@subroutine
def split_off_digit(joint: I64, radix: int, lanes: int, out: I64) -> None:
    """Sum a joint histogram over all but its highest digit into `out`, and over that one in place.

    A cell is one or two `lanes`. What is left fills the start of `joint`, and the rest is cleared.
    """
    length = len(joint) // radix
    for digit in range(radix):
        part, total, odd = joint[digit * length : (digit + 1) * length], 0, 0
        for index in range(length):
            total, odd = total + part[index], odd + (part[index] & -(index & 1))
        out[unsigned(lanes * digit)] = total - odd if lanes == 2 else total
        if lanes == 2:
            out[unsigned(2 * digit + 1)] = odd
        for index in range(length if digit else 0):
            joint[index] += part[index]
            part[index] = 0
