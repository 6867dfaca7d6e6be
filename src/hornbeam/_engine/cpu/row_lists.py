"""Which rows are in which node.

Rows are cut into segments, and each segment sorts its own rows by node. So threads partition
without exchanging counts, and what one task touches stays in its cache. A segment has two parts:
the rows sampled for this tree, then the others, which only need to find their leaves.
"""

from typing import NamedTuple

from hornbeam._engine.arrays import F32, F64, I64, U8, U32, Array
from hornbeam._engine.backend import RowSample
from hornbeam._engine.cpu.quantised_gradients import quantise
from hornbeam._engine.maths.random import is_sampled
from hornbeam._engine.runtime.intrinsics import atomic_add, signed, unsigned
from hornbeam._engine.runtime.jit import inline, kernel
from hornbeam._engine.runtime.parallel import ThreadPool, parallel_step, span

SAMPLED, UNSAMPLED = range(2)
LOOKAHEAD = 24  # `order` has this many spare entries, so that loops can prefetch past their end.


class RowLists(NamedTuple):
    """The row numbers, ordered so that each node has one run in each part of each segment."""

    order: U32
    bounds: U32  # (segments, nodes, parts, 2): where in `order` a node's rows start and stop.
    sizes: I64  # Each node's count of sampled rows.
    partial_sizes: U32  # (workers, nodes): zeros, in which each worker counts for its segments.
    spare: U32  # For each worker, room for a segment.
    marks: U8  # Zeros, one for each row of a sparse page.


@inline
def rows_in(lists: RowLists, segment: int) -> tuple[int, int]:
    """The range of row numbers that a segment holds."""
    return span(segment, len(lists.bounds), len(lists.order) - LOOKAHEAD)


@inline
def run_of(lists: RowLists, node: int, segment: int, part: int) -> slice:
    """The place in `order` of a node's rows, within one part of one segment."""
    bounds = lists.bounds[unsigned(segment), unsigned(node), unsigned(part)]
    return slice(signed(bounds[0]), signed(bounds[1]))


@inline
def place_row(rows: U32, spare: U32, index: int, kept: int, row: int, keep: bool) -> int:
    """Write a row to both sides and advance one, since a branch here would be a coin toss."""
    rows[unsigned(kept)] = spare[unsigned(index - kept)] = row
    return kept + keep


@inline
def append_rest(rows: U32, spare: U32, kept: int) -> None:
    """Bring the rows that were not kept back from `spare`, to follow the others."""
    rest = rows[kept:]
    for index in range(len(rest)):
        rest[index] = spare[index]


@inline
def _list_sampled_rows(rows: U32, spare: U32, start: int, sample: RowSample, first_row: int) -> int:
    """List the rows from `start` on, the sampled ones first, and return how many those are."""
    if not sample.is_partial:
        for index in range(len(rows)):
            rows[index] = start + index
        return len(rows)
    kept = 0
    for index in range(len(rows)):
        row = start + index
        kept = place_row(rows, spare, index, kept, row, is_sampled(sample, row, first_row))
    append_rest(rows, spare, kept)
    return kept


@parallel_step
def _fill_segment(
    segment: int,
    worker: int,
    lists: RowLists,
    sample: RowSample,
    first_row: int,
    gradients: F32,
    scales: F64,
    pairs: Array,
    sums: I64,
) -> None:
    start, stop = rows_in(lists, segment)
    kept = _list_sampled_rows(
        lists.order[start:stop], lists.spare[worker], start, sample, first_row
    )
    bounds = lists.bounds[segment, 0]
    bounds[SAMPLED, 0], bounds[SAMPLED, 1] = start, start + kept
    bounds[UNSAMPLED, 0], bounds[UNSAMPLED, 1] = start + kept, stop
    atomic_add(lists.sizes, 0, kept)
    for output in range(len(gradients)):
        planes, own = gradients[output], pairs[output]
        grad, hess = quantise(
            planes[0, start:stop], planes[1, start:stop], scales[output], own[2 * start :]
        )
        for place in range(start + kept, stop):
            row = signed(lists.order[unsigned(place)])
            grad, hess = grad - own[unsigned(2 * row)], hess - own[unsigned(2 * row + 1)]
        atomic_add(sums, 2 * output, grad)
        atomic_add(sums, 2 * output + 1, hess)


@kernel
def fill_root(
    first: int,
    stop: int,
    pool: ThreadPool,
    lists: RowLists,
    sample: RowSample,
    first_row: int,
    gradients: F32,
    scales: F64,
    pairs: Array,
    sums: I64,
) -> None:
    """Put every row in the root, round its gradients into `pairs`, and add up the sampled ones."""
    for output in range(len(sums)):
        sums[output, 0] = sums[output, 1] = 0
    segments, lists.sizes[0] = len(lists.bounds), 0
    _fill_segment(pool, segments, lists, sample, first_row, gradients, scales, pairs, sums)
