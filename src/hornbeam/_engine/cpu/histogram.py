"""Histograms: each node's gradient sums by bin, as (histograms, outputs, 2 * slots).

A job adds some of one node's rows into a thread-local histogram, which stays in the core's cache,
and then flushes that into the node's histogram. Integer sums make the order irrelevant.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U32, Array
from hornbeam._engine.cpu.local_histograms import (
    BLOCK_ROWS,
    Tiles,
    add_block,
    flush_local,
    make_tiles,
    use_features,
)
from hornbeam._engine.cpu.partition import LOOKAHEAD, SAMPLED, RowLists, count_rows, run_of
from hornbeam._engine.cpu.quantised_gradients import Quantised, max_local_rows, of_output
from hornbeam._engine.data.layouts import DensePage, Page, shape_of
from hornbeam._engine.runtime.intrinsics import atomic_load, atomic_swap, compare_and_swap, pause
from hornbeam._engine.runtime.jit import inline, kernel
from hornbeam._engine.runtime.parallel import ThreadPool, parallel_step, size, span
from hornbeam._engine.runtime.signatures import record

_MIN_UPDATES_PER_CELL = 8  # A job must do enough to be worth flushing its local histogram.
_JOBS_PER_WORKER = 4
_EMPTY, _BUSY, _STARTED = range(3)

_JOB = record(
    "Job", [(name, np.int32) for name in ("node", "output", "tile", "piece", "pieces", "lock")]
)


class HistogramWorkspace(NamedTuple):
    """The buffers for building histograms, reused for every batch of nodes."""

    tiles: Tiles
    tile_count: int
    min_rows: float  # For one job.
    local_histograms: I64
    blocks: U32  # For each worker, the rows that it is adding.
    jobs: Array
    locks: I64


def make_workspace(
    pool: ThreadPool, page: Page, outputs: int, max_nodes: int
) -> HistogramWorkspace:
    (rows, width), workers = shape_of(page), size(pool)
    tiles, count, cells = make_tiles(page, workers)
    values_per_row = width if isinstance(page, DensePage) else 1 + len(page.slots) / max(1, rows)
    jobs = np.empty(outputs * count * (max_nodes + _JOBS_PER_WORKER * workers), _JOB)
    return HistogramWorkspace(
        tiles,
        count,
        min_rows=_MIN_UPDATES_PER_CELL * int(page.cuts.starts[-1]) / values_per_row,
        local_histograms=np.zeros((workers, 2 * cells + 16), np.int64),
        blocks=np.zeros((workers, 2, BLOCK_ROWS + 2 * LOOKAHEAD), np.uint32),
        jobs=jobs,
        locks=np.empty(len(jobs), np.int64),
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
    """Lock a node's histogram, and return whether this job is the first to do so.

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
    all_outputs: Quantised,
    lists: RowLists,
    info: Array,
    work: HistogramWorkspace,
    histograms: I64,
) -> None:
    job, local = work.jobs[task], work.local_histograms[worker]
    block, coming = work.blocks[worker, 0], work.blocks[worker, 1]
    node, tile, quantised = job["node"], job["tile"], of_output(all_outputs, job["output"])
    histogram = histograms[info[node]["histogram"], job["output"]]
    segment, stop = span(job["piece"], job["pieces"], lists.bounds.shape[1])
    count, segment, done = _next_block(lists, node, segment, stop, 0, block)
    held = 0
    while True:
        more, segment, done = _next_block(lists, node, segment, stop, done, coming)
        add_block(
            work.tiles, tile, worker, quantised, block[: count + LOOKAHEAD], coming[:more], local
        )
        held += count
        if not more or held + more > max_local_rows(quantised):
            flush_local(
                work.tiles, tile, quantised, local, histogram, _lock(work.locks, job["lock"])
            )
            atomic_swap(work.locks, job["lock"], _STARTED)
            held = 0
        if not more:
            break
        block, coming, count = coming, block, more


@inline
def _plan_jobs(
    lists: RowLists,
    info: Array,
    first: int,
    stop: int,
    features: U32,
    outputs: int,
    work: HistogramWorkspace,
) -> int:
    """List the jobs for the nodes marked `from_rows`, and return how many they are.

    Large nodes are cut into pieces, and come first, so that the workers end together.
    """
    if first == 0:
        use_features(work.tiles, features)
    total = 0
    for node in range(first, stop):
        total += count_rows(lists, node, SAMPLED) if info[node]["from_rows"] else 0
    workers, targets = len(work.local_histograms), outputs * work.tile_count
    share = total * targets / (_JOBS_PER_WORKER * workers) if workers > 1 else np.inf
    piece_rows, count = max(work.min_rows, share), 0
    for turn in range(2 * (stop - first)):
        node, is_second = first + turn % (stop - first), turn >= stop - first
        wanted = count_rows(lists, node, SAMPLED) / piece_rows if info[node]["from_rows"] else -1.0
        if wanted < 0 or is_second != (wanted < 0.5):
            continue
        pieces = min(max(int(wanted + 0.5), 1), lists.bounds.shape[1])
        for target in range(targets):
            work.locks[count] = _EMPTY
            for piece in range(pieces):
                job = work.jobs[count + piece]
                job["output"], job["tile"] = target // work.tile_count, target % work.tile_count
                job["node"], job["piece"], job["pieces"], job["lock"] = node, piece, pieces, count
            count += pieces
    return count


@kernel
def accumulate(
    pool: ThreadPool,
    lists: RowLists,
    info: Array,
    first: int,
    stop: int,
    quantised: Quantised,
    features: U32,
    work: HistogramWorkspace,
    histograms: I64,
) -> None:
    """Build the histograms of those nodes from `first` to `stop` that are marked `from_rows`."""
    jobs = _plan_jobs(lists, info, first, stop, features, histograms.shape[1], work)
    _run_jobs(pool, jobs, quantised, lists, info, work, histograms)
