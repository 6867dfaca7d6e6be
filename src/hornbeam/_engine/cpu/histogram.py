"""Histograms: each node's gradient sums by bin, as (histograms, outputs, 2 * slots).

A job adds some of one node's rows, for some of its columns, into a thread-local histogram, which
stays in the core's cache. It then flushes that into the node's histogram, where each group of
columns has a lock of its own. Integer sums make the order irrelevant.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U32, Array
from hornbeam._engine.backend import Capacity
from hornbeam._engine.cpu.bundles import bundled_rows, choose_bundles, no_bundles
from hornbeam._engine.cpu.column_passes import BLOCK_ROWS
from hornbeam._engine.cpu.local_histograms import (
    SPARE_WORDS,
    Block,
    SparseTiles,
    Tiles,
    add_block,
    count_tiles,
    dense_tiles,
    first_cell_of,
    flush_group,
    groups_of,
    max_groups,
    use_features,
)
from hornbeam._engine.cpu.quantised_gradients import (
    Quantised,
    count_lanes,
    max_local_rows,
    of_output,
)
from hornbeam._engine.cpu.row_lists import LOOKAHEAD, SAMPLED, RowLists, run_of
from hornbeam._engine.data.layouts import DensePage, Page, shape_of
from hornbeam._engine.runtime.intrinsics import atomic_load, atomic_swap, compare_and_swap, pause
from hornbeam._engine.runtime.jit import inline, kernel
from hornbeam._engine.runtime.parallel import ThreadPool, parallel_step, size, span
from hornbeam._engine.runtime.signatures import record

_MIN_UPDATES_PER_CELL = 8  # A job must do enough to be worth flushing its local histogram.
_JOBS_PER_WORKER = 4
_MIN_UPDATES_PER_PART = 2**13  # For a job that takes only some of the columns.
_EMPTY, _BUSY, _STARTED = range(3)

# Bundles take a copy of the rows, and taking one apart costs as much as so many updates.
_MIN_BUNDLED_TABLE, _MAX_BUNDLED_BYTES = 4096, 2**28
_MIN_SAVED_SHARE, _UPDATES_PER_BUNDLE = 0.1, 512

_JOB_FIELDS = "node", "output", "bundled", "tile", "first_group", "stop_group", "piece", "pieces"
_JOB = record("Job", [(name, np.int32) for name in _JOB_FIELDS])


class HistogramWorkspace(NamedTuple):
    """The buffers for building histograms, reused for every batch of nodes."""

    tiles: tuple[Tiles, Tiles]  # With a column for each feature, and with bundles.
    min_bundled_rows: float  # Fewer do not repay taking the bundles apart.
    min_rows: float  # For a job that takes only some of the rows.
    values_per_row: float
    local_histograms: I64
    blocks: U32  # For each worker, the rows that it is adding.
    jobs: Array
    locks: I64  # (nodes in the batch, outputs, groups)


def _dense_tiles(
    pool: ThreadPool, page: DensePage, may_copy_rows: bool
) -> tuple[tuple[Tiles, Tiles], int, float]:
    """Both kinds of tiles, the cells that either needs, and `min_bundled_rows`."""
    (rows, width), starts = shape_of(page), page.cuts.starts
    plain, cells = dense_tiles(page.by_row, no_bundles(page), starts, size(pool))
    if may_copy_rows and rows >= _MIN_BUNDLED_TABLE and page.by_row.nbytes <= _MAX_BUNDLED_BYTES:
        bundles = choose_bundles(page)
        members = np.diff(bundles.starts)
        if (saved := width - len(members)) >= _MIN_SAVED_SHARE * width:
            codes = bundled_rows(pool, page, bundles)
            bundled, most = dense_tiles(codes, bundles, starts, size(pool))
            least = _UPDATES_PER_BUNDLE * int((members > 1).sum()) / saved
            return (plain, bundled), max(cells, most), least
    return (plain, plain), cells, np.inf


def make_workspace(pool: ThreadPool, page: Page, capacity: Capacity) -> HistogramWorkspace:
    (rows, width), workers, slots = shape_of(page), size(pool), int(page.cuts.starts[-1])
    if isinstance(page, DensePage):
        tiles, cells, least = _dense_tiles(pool, page, capacity.may_copy_rows)
        values_per_row = float(width)
    else:
        sparse = SparseTiles(page.row_starts, page.slots)
        tiles, cells, least = (sparse, sparse), slots, np.inf
        values_per_row = 1 + len(page.slots) / max(1, rows)
    targets = capacity.outputs * count_tiles(tiles[0])
    jobs = np.empty(targets * (capacity.batch_nodes + 2 * _JOBS_PER_WORKER * workers), _JOB)
    groups = max(map(max_groups, tiles))
    return HistogramWorkspace(
        tiles,
        least,
        min_rows=_MIN_UPDATES_PER_CELL * slots / values_per_row,
        values_per_row=values_per_row,
        local_histograms=np.zeros((workers, SPARE_WORDS + 2 * cells + 16), np.int64),
        blocks=np.zeros((workers, 2, BLOCK_ROWS + 2 * LOOKAHEAD), np.uint32),
        jobs=jobs,
        locks=np.empty((capacity.batch_nodes, capacity.outputs, groups), np.int64),
    )


@inline
def _next_block(
    lists: RowLists, node: int, segment: int, stop: int, done: int, block: U32
) -> tuple[int, int, int]:
    """Copy a node's next rows into `block`, starting `done` rows into `segment`.

    A deep node has many short runs, which this joins. Returns the number of rows, and the segment
    and the rows done at which to go on.
    """
    count = 0
    while segment < stop and count < BLOCK_ROWS:
        run = run_of(lists, node, segment, SAMPLED)
        taken = min(run.stop - run.start - done, BLOCK_ROWS - count)
        source, target = lists.order[run.start + done :], block[count:]
        for index in range(taken + LOOKAHEAD):
            target[index] = source[index]
        count, done = count + taken, done + taken
        if run.start + done == run.stop:
            segment, done = segment + 1, 0
    return count, segment, done


@inline
def _lock(locks: I64, lock: int) -> bool:
    """Lock a group of a node's histogram, and return whether this job is the first to do so.

    The first job replaces the sums, which saves clearing them.
    """
    state = atomic_load(locks, lock)
    while state == _BUSY or not compare_and_swap(locks, lock, state, _BUSY):
        pause()
        state = atomic_load(locks, lock)
    return bool(state == _EMPTY)


@parallel_step
def _run_jobs(
    task: int,
    worker: int,
    first: int,
    all_outputs: Quantised,
    lists: RowLists,
    info: Array,
    work: HistogramWorkspace,
    histograms: I64,
) -> None:
    job, local = work.jobs[task], work.local_histograms[worker]
    rows, coming = work.blocks[worker, 0], work.blocks[worker, 1]
    node, output, tiles = job["node"], job["output"], work.tiles[job["bundled"]]
    histogram, locks = histograms[info[node]["histogram"], output], work.locks[node - first, output]
    quantised, groups = of_output(all_outputs, output), (job["first_group"], job["stop_group"])
    segment, stop = span(job["piece"], job["pieces"], len(lists.bounds))
    count, segment, done = _next_block(lists, node, segment, stop, 0, rows)
    held = 0
    while True:
        more, segment, done = _next_block(lists, node, segment, stop, done, coming)
        block = Block(worker, job["tile"], groups, rows[: count + LOOKAHEAD], coming[:more])
        flushes = not more or held + count + more > max_local_rows(quantised)
        for group in range(groups[0], groups[1]):
            # Cells that hold nothing before or after the pass can be the same for every group.
            first_cell = 0 if flushes and not held else first_cell_of(tiles, group)
            cells = local[SPARE_WORDS + count_lanes(quantised) * first_cell :]
            add_block(tiles, group, block, quantised, cells)
            if flushes:
                flush_group(tiles, group, quantised, cells, local, histogram, _lock(locks, group))
                atomic_swap(locks, group, _STARTED)
        if not more:
            break
        rows, coming, count, held = coming, rows, more, 0 if flushes else held + count


@inline
def _add_jobs(
    work: HistogramWorkspace, count: int, node: int, locks: I64, bundled: int, cut: tuple[int, int]
) -> int:
    """List a node's jobs after `count` others. `cut` is its pieces of rows and parts of a tile."""
    tiles, pieces = work.tiles[bundled], cut[0]
    for output in range(len(locks)):
        for tile in range(count_tiles(tiles)):
            first, stop = groups_of(tiles, tile)
            for group in range(first, stop):
                locks[output, group] = _EMPTY
            parts = min(cut[1], stop - first)
            for part in range(parts):
                start, end = span(part, parts, stop - first)
                for piece in range(pieces):
                    job = work.jobs[count]
                    job["node"], job["output"], job["bundled"] = node, output, bundled
                    job["first_group"], job["stop_group"] = first + start, first + end
                    job["tile"], job["piece"], job["pieces"] = tile, piece, pieces
                    count += 1
    return count


@inline
def _plan_jobs(
    lists: RowLists, info: Array, first: int, stop: int, work: HistogramWorkspace
) -> int:
    """List the jobs for the nodes marked `from_rows`, and return how many they are.

    Large nodes are cut into pieces of rows, and come first, so that the workers end together. Where
    that would leave workers idle, the columns are cut too, though each part must fetch the rows.
    """
    total, tiles = 0, count_tiles(work.tiles[1])
    for node in range(first, stop):
        total += lists.sizes[node] if info[node]["from_rows"] else 0
    workers, targets = len(work.local_histograms), work.locks.shape[1] * tiles
    share = total * targets / (_JOBS_PER_WORKER * workers) if workers > 1 else np.inf
    piece_rows, count = max(work.min_rows, share), 0
    part_rows = max(2 * share, _MIN_UPDATES_PER_PART * tiles / work.values_per_row)
    for turn in range(2 * (stop - first)):
        node, is_second = first + turn % (stop - first), turn >= stop - first
        rows = lists.sizes[node]
        if info[node]["from_rows"] and is_second == (rows / piece_rows < 0.5):
            pieces = min(max(int(rows / piece_rows + 0.5), 1), len(lists.bounds))
            parts = max(int(rows / pieces / part_rows + 0.5), 1)
            bundled = int(rows / pieces >= work.min_bundled_rows)
            count = _add_jobs(work, count, node, work.locks[node - first], bundled, (pieces, parts))
    return count


@kernel
def accumulate(
    first: int,
    stop: int,
    pool: ThreadPool,
    lists: RowLists,
    info: Array,
    quantised: Quantised,
    features: U32,
    work: HistogramWorkspace,
    histograms: I64,
) -> None:
    """Build the histograms of those nodes from `first` to `stop` that are marked `from_rows`."""
    for tiles in work.tiles:
        if first == 0:
            use_features(tiles, features, count_lanes(quantised))
    jobs = _plan_jobs(lists, info, first, stop, work)
    _run_jobs(pool, jobs, first, quantised, lists, info, work, histograms)
