"""Histograms: each node's gradient sums by bin, as (histograms, outputs, 2 * slots).

A task adds some of one node's rows into a table of the worker's own, which stays in its cache,
and then empties that into the node's histogram. Integer sums make the order irrelevant.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U32, Array
from hornbeam._engine.cpu.fixed import Fixed, lanes_of, rows_per_table, take_cell
from hornbeam._engine.cpu.partition import LOOKAHEAD, SAMPLED, RowLists, count_rows
from hornbeam._engine.data.layouts import DensePage, Page, SparsePage, shape_of
from hornbeam._engine.runtime.intrinsics import (
    add_to_cell,
    atomic_load,
    atomic_swap,
    compare_and_swap,
    pause,
    prefetch,
    signed,
    unsigned,
)
from hornbeam._engine.runtime.jit import case, generic, inline, kernel, subroutine
from hornbeam._engine.runtime.team import Team, parallel, size, span

_TABLE_CELLS = 32 * 264  # 32 features of 256 bins: packed, little more than a first-level cache.
_LEAST_UPDATES_PER_CELL = 8  # A task must do enough to be worth emptying its table.
_EMPTY, _BUSY, _STARTED = range(3)

_JOB = np.dtype(
    [(name, np.int32) for name in ("node", "output", "tile", "piece", "pieces", "lock")]
)


class Workspace(NamedTuple):
    """A table covers one tile of features, each `stride` cells after the last."""

    tables: I64
    stride: int
    tile_width: int
    values_per_row: float
    jobs: Array
    locks: I64


def make_workspace(team: Team, page: Page, outputs: int, most_nodes: int) -> Workspace:
    rows, width = shape_of(page)
    if isinstance(page, DensePage):
        # An odd number of cache lines, or features with one common bin would share a cache set.
        stride = (-(-int(np.diff(page.cuts.starts).max()) // 8) | 1) * 8
        tile_width = min(width, max(1, _TABLE_CELLS // stride))
        cells, values_per_row = tile_width * stride, float(tile_width)
    else:
        stride, tile_width = 0, width
        cells, values_per_row = int(page.cuts.starts[-1]), 1 + len(page.slots) / max(1, rows)
    tiles = -(-width // tile_width)
    jobs = np.empty(outputs * tiles * (most_nodes + 2 * size(team)), _JOB)
    tables = np.zeros((size(team), 2 * cells + 16), np.int64)
    return Workspace(
        tables, stride, tile_width, values_per_row, jobs, np.empty(len(jobs), np.int64)
    )


@generic
def _add_rows(
    page: Page, fixed: Fixed, output: int, rows: U32, features: U32, stride: int, table: I64
) -> None:
    """`rows` runs `LOOKAHEAD` entries past those to add, for prefetching."""
    raise NotImplementedError


@case(_add_rows, DensePage)
def _add_dense_rows(
    page: DensePage, fixed: Fixed, output: int, rows: U32, features: U32, stride: int, table: I64
) -> None:
    first, count, width = signed(features[0]), len(features), page.by_row.shape[1]
    last = signed(features[count - 1])
    pairs = fixed.pairs[output]
    for index in range(len(rows) - LOOKAHEAD):
        coming = signed(rows[unsigned(index + LOOKAHEAD)])
        prefetch(page.by_row, coming * width + first)
        prefetch(page.by_row, coming * width + last)
        prefetch(pairs, 2 * coming)
        codes, lanes = page.by_row[rows[index]], lanes_of(fixed, output, rows[index])
        if last - first + 1 == count:  # No gaps, and so one load fewer for each update.
            for place in range(count):
                add_to_cell(table, place * stride + codes[unsigned(first + place)], lanes)
        else:
            for place in range(count):
                add_to_cell(table, place * stride + codes[features[place]], lanes)


@case(_add_rows, SparsePage)
def _add_sparse_rows(
    page: SparsePage, fixed: Fixed, output: int, rows: U32, features: U32, stride: int, table: I64
) -> None:
    pairs = fixed.pairs[output]
    for index in range(len(rows) - LOOKAHEAD):
        coming = signed(rows[unsigned(index + LOOKAHEAD)])
        prefetch(page.row_starts, coming)
        prefetch(pairs, 2 * coming)
        prefetch(page.slots, page.row_starts[rows[unsigned(index + LOOKAHEAD // 2)]])
        row = signed(rows[index])
        lanes = lanes_of(fixed, output, row)
        for place in range(page.row_starts[unsigned(row)], page.row_starts[unsigned(row + 1)]):
            add_to_cell(table, page.slots[unsigned(place)], lanes)


@inline
def _move_cells(fixed: Fixed, table: I64, first_cell: int, sums: I64, replace: bool) -> None:
    for slot in range(len(sums) // 2):
        grad, hess = take_cell(fixed, table, first_cell + slot)
        at_grad, at_hess = unsigned(2 * slot), unsigned(2 * slot + 1)
        sums[at_grad] = grad if replace else sums[at_grad] + grad
        sums[at_hess] = hess if replace else sums[at_hess] + hess


@subroutine
def _empty_table(
    fixed: Fixed, work: Workspace, lock: int, table: I64, features: U32, starts: I64, histogram: I64
) -> None:
    """The first task to arrive replaces what the histogram held, which saves clearing it."""
    state = atomic_load(work.locks, lock)
    while state == _BUSY or not compare_and_swap(work.locks, lock, state, _BUSY):
        pause()
        state = atomic_load(work.locks, lock)
    if work.stride:
        for place, feature in enumerate(features):
            sums = histogram[2 * starts[feature] : 2 * starts[feature + 1]]
            _move_cells(fixed, table, place * work.stride, sums, state == _EMPTY)
    else:
        _move_cells(fixed, table, 0, histogram, state == _EMPTY)
    atomic_swap(work.locks, lock, _STARTED)


@parallel
def _run_jobs(
    task: int,
    worker: int,
    page: Page,
    fixed: Fixed,
    lists: RowLists,
    info: Array,
    tree_features: U32,
    work: Workspace,
    histograms: I64,
) -> None:
    job, table = work.jobs[task], work.tables[worker]
    node, output = job["node"], job["output"]
    histogram = histograms[info[node]["histogram"], output]
    start, stop = span(job["tile"], _count_tiles(work, tree_features), len(tree_features))
    features = tree_features[start:stop]
    room = rows_per_table(fixed)
    start, stop = span(job["piece"], job["pieces"], lists.bounds.shape[1])
    for segment in range(start, stop):
        bounds = lists.bounds[node, segment, SAMPLED]
        first, end = signed(bounds[0]), signed(bounds[1])
        while first < end:
            if room == 0:
                _empty_table(fixed, work, job["lock"], table, features, page.cuts.starts, histogram)
                room = rows_per_table(fixed)
            count = min(end - first, room)
            rows = lists.order[first : first + count + LOOKAHEAD]
            _add_rows(page, fixed, output, rows, features, work.stride, table)
            first, room = first + count, room - count
    _empty_table(fixed, work, job["lock"], table, features, page.cuts.starts, histogram)


@inline
def _count_tiles(work: Workspace, features: U32) -> int:
    return -(-len(features) // work.tile_width)


@kernel
def _plan_jobs(
    lists: RowLists, info: Array, first: int, features: U32, outputs: int, work: Workspace
) -> int:
    """Cut large nodes into pieces, so that each worker gets about two. Returns the job count."""
    total = 0
    for node in range(first, len(info)):
        total += count_rows(lists, node, SAMPLED) if info[node]["from_rows"] else 0
    workers, tiles = len(work.tables), _count_tiles(work, features)
    least = _LEAST_UPDATES_PER_CELL * (work.tables.shape[1] // 2) / work.values_per_row
    piece_rows = max(least, total * tiles * outputs / (2 * workers)) if workers > 1 else np.inf
    count = 0
    for node in range(first, len(info)):
        if not info[node]["from_rows"]:
            continue
        wanted = int(count_rows(lists, node, SAMPLED) / piece_rows + 0.5)
        pieces = min(max(wanted, 1), lists.bounds.shape[1])
        for target in range(outputs * tiles):
            work.locks[count] = _EMPTY
            for piece in range(pieces):
                job = work.jobs[count + piece]
                job["node"], job["output"], job["tile"] = node, target // tiles, target % tiles
                job["piece"], job["pieces"], job["lock"] = piece, pieces, count
            count += pieces
    return count


def accumulate(
    team: Team,
    page: Page,
    fixed: Fixed,
    lists: RowLists,
    info: Array,
    first: int,
    features: U32,
    work: Workspace,
    histograms: I64,
) -> None:
    """Build the histogram of each node from `first` on that is marked `from_rows`."""
    if jobs := _plan_jobs(lists, info, first, features, histograms.shape[1], work):
        _run_jobs(team, jobs, page, fixed, lists, info, features, work, histograms)
