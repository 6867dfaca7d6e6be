"""A growing tree in a GPU's memory, and how the blocks of a launch share out its nodes' rows.

A node's rows are a run in one of two lists, by the parity of its depth. Its children share the same
run in the other list, the left one from the front and the right one from the back.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U32
from hornbeam._engine.cuda_runtime.arrays import empty
from hornbeam._engine.cuda_runtime.collectives import block_scan, block_sum, broadcast
from hornbeam._engine.cuda_runtime.gpu import Gpu
from hornbeam._engine.cuda_runtime.grids import block_stride
from hornbeam._engine.cuda_runtime.intrinsics import block_size, thread_index
from hornbeam._engine.kernels.nodes import NONE, Nodes
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline

START, LEFT_STOP, RIGHT_START, STOP = range(4)


class GpuTree(NamedTuple):
    """The nodes, which of them are the batch in hand, and where their rows are."""

    nodes: Nodes
    batch: I64  # Its first node, and the one after its last.
    lists: U32  # (2, rows)
    runs: I64  # (1 + nodes, 4): each node's run, and its children's ends. The first is all rows.


def empty_tree(gpu: Gpu, like: Nodes, lists: U32) -> GpuTree:
    nodes = Nodes._make(empty(gpu, each.shape, each.dtype) for each in like)
    runs = empty(gpu, (1 + len(like.info), 4), np.int64)
    return GpuTree(nodes, empty(gpu, 2, np.int64), lists, runs)


@inline
def _shared_run(tree: GpuTree, node: int) -> int:
    """The row of `runs` that a node shares with its sibling. The root is left of unsampled rows."""
    return int(tree.nodes.info[unsigned(node)]["parent"] + 1) if node else 0


@inline
def run_of(tree: GpuTree, node: int) -> tuple[int, int]:
    """Where a node's rows start and stop, once its parent's are partitioned."""
    run = tree.runs[unsigned(_shared_run(tree, node))]
    if node == 0 or node % 2:
        return run[START], run[LEFT_STOP]
    return run[RIGHT_START], run[STOP]


@inline
def set_run(run: I64, start: int, stop: int) -> None:
    """Record a node's run, with no rows in either child yet."""
    run[START] = run[LEFT_STOP] = start
    run[RIGHT_START] = run[STOP] = stop


class RowsToPartition(NamedTuple):
    """For each left child, its parent's rows, unless neither child will be searched."""

    tree: GpuTree


class RowsToSum(NamedTuple):
    """For each node whose histogram is built, its own rows."""

    tree: GpuTree


@generic
def _run_to_visit(work: RowsToPartition | RowsToSum, node: int) -> tuple[int, int]:
    raise NotImplementedError


@case(_run_to_visit, RowsToPartition)
def _run_to_partition(work: RowsToPartition, node: int) -> tuple[int, int]:
    info = work.tree.nodes.info
    if node % 2 and (info[unsigned(node)]["from_rows"] or info[unsigned(node + 1)]["from_rows"]):
        run = work.tree.runs[unsigned(_shared_run(work.tree, node))]
        return run[START], run[STOP]
    return 0, 0


@case(_run_to_visit, RowsToSum)
def _run_to_sum(work: RowsToSum, node: int) -> tuple[int, int]:
    if work.tree.nodes.info[unsigned(node)]["from_rows"]:
        return run_of(work.tree, node)
    return 0, 0


@inline
def _divide_up(dividend: int, divisor: int) -> int:
    return int(signed(unsigned(dividend + divisor - 1) // unsigned(divisor)))


@inline
def find_task(
    work: RowsToPartition | RowsToSum, task: int, tasks: int, least_rows: int
) -> tuple[int, int, int]:
    """A block's node and its part of that node's run, or NONE. There must be more tasks than nodes.

    The runs are cut into parts of about one size. Each thread counts the parts of one node, and a
    prefix sum of those counts then shows whose part this task is.
    """
    first, stop = work.tree.batch[0], work.tree.batch[1]
    rows = busy_nodes = 0
    for node in block_stride(first, stop):
        begin, end = _run_to_visit(work, node)
        rows, busy_nodes = rows + end - begin, busy_nodes + (end > begin)
    most_rows = max(least_rows, _divide_up(block_sum(rows), tasks - block_sum(busy_nodes)))
    for lowest in range(first, stop, block_size()):
        node = lowest + thread_index()
        begin, end = _run_to_visit(work, node) if node < stop else (0, 0)
        parts = _divide_up(end - begin, most_rows)
        through, total = block_scan(parts)
        if task < total:
            is_own = through - parts <= task < through
            size = _divide_up(end - begin, max(parts, 1))
            begin += (task - (through - parts)) * size
            end = min(end, begin + size)
            return broadcast(node, is_own), broadcast(begin, is_own), broadcast(end, is_own)
        task -= total
    return NONE, 0, 0
