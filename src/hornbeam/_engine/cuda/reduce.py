"""The reducer's passes, for planes on a GPU."""

from collections.abc import Callable

import numpy as np

from hornbeam._engine.arrays import F64, I64, Array
from hornbeam._engine.cuda_runtime.arrays import CudaArray, put, zeros
from hornbeam._engine.cuda_runtime.grids import block_add, block_max, grid_for, grid_stride
from hornbeam._engine.cuda_runtime.ptx_compiler import gpu_kernel
from hornbeam._engine.kernels.reduce import Reducer
from hornbeam._engine.maths.fixed_point import UNDERFLOW, to_fixed
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.intrinsics import bits_of_float64, signed


@gpu_kernel
def _find_largest(planes: Array, largest: I64) -> None:
    for plane in range(len(planes)):
        bits = 0
        for row in grid_stride(planes.shape[1]):
            bits = max(bits, bits_of_float64(np.float64(planes[plane, row])) & (2**63 - 1))
        block_max(largest, plane, bits)


@gpu_kernel
def _add_magnitudes(planes: Array, settings: F64, totals: I64) -> None:
    for plane in range(len(planes)):
        limit, scale = settings[0, plane] * UNDERFLOW, settings[1, plane]
        bound = nonzero = underflows = 0
        for row in grid_stride(planes.shape[1]):
            size = abs(np.float64(planes[plane, row]))
            if size > 0:
                bound += int(size * scale) + 1
                nonzero += 1
                underflows += signed(size < limit)
        block_add(totals, (plane, 0), bound)
        block_add(totals, (plane, 1), nonzero)
        block_add(totals, (plane, 2), underflows)


@gpu_kernel
def _add_up(planes: Array, scales: F64, sums: I64) -> None:
    for plane in range(len(planes)):
        total = 0
        for row in grid_stride(planes.shape[1]):
            total += to_fixed(planes[plane, row], scales[plane])
        block_add(sums, plane, total)


def _run(
    kernel: Callable[..., None], planes: CudaArray, shape: tuple[int, ...], *settings: F64
) -> I64:
    gpu = planes.gpu
    sums: CudaArray = zeros(gpu, shape, np.int64)
    gpu.launch(kernel, grid_for(gpu, planes.shape[1]), (planes, *put(gpu, settings), sums))
    return sums.to_host()


class CudaReducer(Reducer[CudaArray]):
    """The reducer for planes on a GPU."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def _largest(self, planes: CudaArray) -> I64:
        return _run(_find_largest, planes, (len(planes),))

    def _rough_sums(self, planes: CudaArray, largest: F64, scales: F64) -> I64:
        return _run(_add_magnitudes, planes, (len(planes), 3), np.stack([largest, scales]))

    def _sums(self, planes: CudaArray, scales: F64) -> I64:
        return _run(_add_up, planes, (len(planes),), scales)
