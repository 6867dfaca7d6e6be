"""Choosing the device. Nothing of the GPU's is imported until one is wanted."""

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from hornbeam._engine.arrays import DeviceArray
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu.device import CpuDevice
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Dense, DensePage
from hornbeam._engine.errors import NoGPUError
from hornbeam._engine.params import Params
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.threads import SINGLE_THREAD, get_thread_pool

if TYPE_CHECKING:
    from hornbeam._engine.cuda_runtime.driver import Gpu

SERIAL_CPU: Device = CpuDevice(SINGLE_THREAD)
"""For work too small to share among threads."""


def _cuda_device(host: CpuDevice, gpu: "Gpu") -> Device:
    from hornbeam._engine.cuda.device import CudaDevice

    return CudaDevice(host, gpu)


@functools.cache
def _gpu_or_cause(ordinal: int, process: int) -> "Gpu | str":
    try:
        from hornbeam._engine.cuda_runtime.driver import get_gpu

        return get_gpu(ordinal)
    except NoGPUError as error:
        return str(error)


def device_for(params: Params, cluster: Cluster, warn: Callable[[str], None]) -> Device:
    """The device that the parameters ask for, or the CPU, with a warning, if no GPU works."""
    host = CpuDevice(get_thread_pool(params.nthread), cluster)
    if params.device == "cpu" or params.is_linear:
        return host
    gpu = _gpu_or_cause(int(params.device.partition(":")[2] or 0), os.getpid())
    if isinstance(gpu, str):
        warn(f"No GPU can be used, since {gpu}. The CPU takes over, and gives the same results.")
        return host
    return _cuda_device(host, gpu)


def device_holding(dataset: Dataset, otherwise: Device) -> Device:
    """The GPU that a dataset's features are on, if they are on one."""
    match dataset.features:
        case Dense(values=rows) | DensePage(by_row=rows) if isinstance(rows, DeviceArray):
            return _cuda_device(CpuDevice(otherwise.pool, otherwise.cluster), rows.gpu)
    return otherwise
