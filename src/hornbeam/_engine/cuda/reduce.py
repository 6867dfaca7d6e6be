"""The reducer's passes, for planes on a GPU."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F64, I64, Array
from hornbeam._engine.cuda_runtime.arrays import CudaArray, put, zeros
from hornbeam._engine.cuda_runtime.collectives import block_add, block_max
from hornbeam._engine.cuda_runtime.grids import grid_for, grid_stride
from hornbeam._engine.cuda_runtime.intrinsics import atomic_max, thread_index
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.kernels.reduce import Reducer
from hornbeam._engine.maths.fixed_point import (
    UNDERFLOW,
    Magnitudes,
    magnitudes_of,
    rough_scale_from_bits,
    rough_scales,
    to_fixed,
)
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.intrinsics import bits_of_float64, float64_from_bits, signed, unsigned


@gpu_kernel
def _find_largest(planes: Array, largest: I64) -> None:
    for plane in range(len(planes)):
        bits = 0
        for row in grid_stride(planes.shape[1]):
            value = np.float64(planes[plane, unsigned(row)])
            bits = max(bits, bits_of_float64(value) & (2**63 - 1))
        bits = block_max(bits)
        if thread_index() == 0:
            atomic_max(largest, plane, bits)


@gpu_kernel
def _add_magnitudes(planes: Array, largest: I64, totals: I64) -> None:
    for plane in range(len(planes)):
        peak = float64_from_bits(largest[plane])
        if not peak < math.inf:
            continue  # The host will refuse it.
        limit, scale = peak * UNDERFLOW, rough_scale_from_bits(largest[plane])
        bound = nonzero = underflows = 0
        for row in grid_stride(planes.shape[1]):
            size = abs(np.float64(planes[plane, unsigned(row)]))
            if size > 0:
                bound += int(size * scale) + 1
                nonzero += 1
                underflows += signed(size < limit)
        block_add(totals[plane], 0, bound)
        block_add(totals[plane], 1, nonzero)
        block_add(totals[plane], 2, underflows)


@gpu_kernel
def _add_up(planes: Array, scales: F64, sums: I64) -> None:
    for plane in range(len(planes)):
        total = 0
        for row in grid_stride(planes.shape[1]):
            total += to_fixed(planes[plane, unsigned(row)], scales[plane])
        block_add(sums, plane, total)


def _run(
    kernel: Callable[..., None], planes: CudaArray, shape: tuple[int, ...], *settings: Any
) -> CudaArray:
    gpu = planes.gpu
    sums: CudaArray = zeros(gpu, shape, np.int64)
    gpu.launch(kernel, grid_for(gpu, planes.shape[1]), (planes, *put(gpu, settings), sums))
    return sums


class CudaReducer(Reducer[CudaArray]):
    """The reducer for planes on a GPU."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def _largest(self, planes: CudaArray) -> I64:
        return _run(_find_largest, planes, (len(planes),)).to_host()

    def _rough_sums(self, planes: CudaArray, largest: F64, scales: F64) -> I64:
        return _run(_add_magnitudes, planes, (len(planes), 3), largest.view(np.int64)).to_host()

    def _sums(self, planes: CudaArray, scales: F64) -> I64:
        return _run(_add_up, planes, (len(planes),), scales).to_host()

    def measure(self, planes: CudaArray) -> list[Magnitudes]:
        """With no other workers to ask between the two passes, the host waits only once."""
        if self.cluster.size > 1:
            return super().measure(planes)
        bits = _run(_find_largest, planes, (len(planes),))
        largest = bits.download().view(np.float64)
        totals = _run(_add_magnitudes, planes, (len(planes), 3), bits).to_host()
        return magnitudes_of(largest, rough_scales(largest), totals)
