"""A complete tree's leaves: their rows, sums and values. Arrays here have a row for every node."""

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, U32
from hornbeam._engine.backend import RowSample
from hornbeam._engine.cuda.partition import goes_left, split_test
from hornbeam._engine.cuda.tree import GpuTree
from hornbeam._engine.cuda_runtime.grids import block_stride, grid_stride
from hornbeam._engine.cuda_runtime.intrinsics import atomic_add, barrier, shared_array
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.data.layouts import Page
from hornbeam._engine.kernels.growth import clipped
from hornbeam._engine.kernels.nodes import NONE
from hornbeam._engine.maths.fixed_point import to_fixed
from hornbeam._engine.maths.gain import SplitRules, leaf_weight, node_weight, real_sums
from hornbeam._engine.maths.random import is_sampled
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import inline

MAX_SHARED_SUMS = 4096


@gpu_kernel
def find_leaves(page: Page, tree: GpuTree, leaves: U32) -> None:
    """Walk every row down the tree, since only the sampled ones were partitioned."""
    for row in grid_stride(len(leaves)):
        node = unsigned(0)
        while tree.nodes.info[node]["left"] != NONE:
            is_left = goes_left(split_test(page, tree.nodes, signed(node)), row)
            node = unsigned(tree.nodes.info[node]["left"] + (0 if is_left else 1))
        leaves[unsigned(row)] = node


@inline
def _add_in_halves(halves: U32, cell: int, value: int) -> None:
    """Add 64 bits as two halves, since shared memory adds only 32 in one atomic step."""
    low = value & 0xFFFFFFFF
    before = signed(atomic_add(halves, 2 * cell, np.uint32(low)))
    high = ((value >> 32) + ((before + low) >> 32)) & 0xFFFFFFFF
    atomic_add(halves, 2 * cell + 1, np.uint32(high))


@gpu_kernel
def sum_leaves(
    leaves: U32, sample: RowSample, first_row: int, planes: F32, scales: F64, sums: I64
) -> None:
    """Add the sampled rows to `sums`, which is flat. Shared memory holds its first cells."""
    halves = shared_array(np.uint32)
    held = len(halves) // 2
    for index in block_stride(0, len(halves)):
        halves[index] = 0
    barrier()
    for row in grid_stride(len(leaves)):
        if not sample.is_partial or is_sampled(sample, row, first_row):
            for plane in range(len(planes)):
                cell = signed(leaves[unsigned(row)]) * len(planes) + plane
                value = signed(to_fixed(planes[plane, unsigned(row)], scales[plane]))
                if cell < held:
                    _add_in_halves(halves, cell, value)
                else:
                    atomic_add(sums, cell, value)
    barrier()
    for cell in block_stride(0, held):
        total = signed(halves[2 * cell]) + (signed(halves[2 * cell + 1]) << 32)
        if total:
            atomic_add(sums, cell, total)


@gpu_kernel
def fit_leaves(tree: GpuTree, sums: I64, rules: SplitRules, eta: float, values: F32) -> None:
    """Write what each leaf adds to its rows' margins."""
    for node in grid_stride(tree.batch[1]):
        if tree.nodes.info[node]["left"] != NONE:
            continue
        for output in range(values.shape[1]):
            if rules.has_monotone:
                weight = node_weight(sums[node], tree.nodes.bounds[node], output, rules)
            else:  # Other gradients may have chosen the splits, and the bounds are for those.
                grad, hess = real_sums(sums[node], output, rules)
                weight = leaf_weight(grad, hess, rules.penalty)
            values[node, output] = clipped(eta * weight)


@gpu_kernel
def add_to_margins(leaves: U32, values: F32, margins: F32, output: int) -> None:
    for row in grid_stride(len(leaves)):
        at = unsigned(row)
        for lane in range(values.shape[1]):
            margins[at, unsigned(output + lane)] += values[leaves[at], lane]
