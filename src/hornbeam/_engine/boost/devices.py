"""Choosing the device. Nothing of the GPU's is imported until one is wanted."""

import functools
import os
from collections.abc import Callable
from typing import Any

from hornbeam._engine.arrays import DeviceArray
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Dense, DensePage
from hornbeam._engine.errors import NoCardError
from hornbeam._engine.params import Params
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.threads import get_thread_pool


def _beside(host: Device, gpu: Any) -> Device:
    from hornbeam._engine.cuda.device import CudaDevice

    return CudaDevice(host.pool, host.cluster, gpu=gpu)


@functools.cache
def _gpu_or_cause(ordinal: int, process: int) -> object:
    try:
        from hornbeam._engine.cuda_runtime.driver import get_gpu

        return get_gpu(ordinal)
    except NoCardError as error:
        return str(error)


def device_for(params: Params, cluster: Cluster, warn: Callable[[str], None]) -> Device:
    host = Device(get_thread_pool(params.nthread), cluster)
    if params.device == "cpu" or params.booster == "gblinear":
        return host
    gpu = _gpu_or_cause(int(params.device.partition(":")[2] or 0), os.getpid())
    if isinstance(gpu, str):
        warn(f"No GPU can be used, since {gpu}. The CPU takes over, and gives the same results.")
        return host
    return _beside(host, gpu)


def device_holding(dataset: Dataset, otherwise: Device) -> Device:
    """The GPU that a dataset's features are on, if they are on one."""
    match dataset.features:
        case Dense(values=rows) | DensePage(by_row=rows) if isinstance(rows, DeviceArray):
            return _beside(otherwise, rows.gpu)
    return otherwise
