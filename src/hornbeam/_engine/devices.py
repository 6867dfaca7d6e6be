"""Choosing the device. Nothing of the GPU's is imported until one is wanted."""

import functools
import os
import weakref
from collections import Counter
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
    from hornbeam._engine.cuda_runtime.gpu import Gpu

SERIAL_CPU: Device = CpuDevice(SINGLE_THREAD)
"""For work too small to share among threads."""

_OWN_ORDINALS = weakref.WeakKeyDictionary[Cluster, int]()
_default_ordinal = 0


def _cuda_device(host: CpuDevice, gpu: "Gpu") -> Device:
    from hornbeam._engine.cuda.device import CudaDevice

    return CudaDevice(host, gpu)


@functools.cache
def _gpu_or_cause(ordinal: int, process: int) -> "Gpu | str":
    try:
        from hornbeam._engine.cuda_runtime.gpu import get_gpu

        return get_gpu(ordinal)
    except NoGPUError as error:
        return str(error)


def _visible_gpus() -> list[bytes]:
    from hornbeam._engine.cuda_runtime.driver import visible_gpus

    try:
        return visible_gpus()
    except NoGPUError:
        return []


def share_out_gpus(visible: list[list[bytes]]) -> list[int]:
    """Each worker's ordinal: in turn, each takes the first of its GPUs that has the fewest workers.

    GPUs go by their UUIDs, since workers may see the same ones under different ordinals.
    """
    workers, ordinals = Counter[bytes](), []
    for gpus in visible:
        loads = [workers[gpu] for gpu in gpus]
        ordinal = loads.index(min(loads)) if gpus else 0
        workers.update(gpus[ordinal : ordinal + 1])
        ordinals.append(ordinal)
    return ordinals


def _ordinal_for(params: Params, cluster: Cluster) -> int:
    """The GPU that `device` names. Where it names none, a cluster's workers agree on one each.

    A worker's process then keeps that GPU for what it does alone, such as predicting.
    """
    global _default_ordinal
    stated = params.device.partition(":")[2]
    if stated or cluster.size == 1:
        return int(stated or _default_ordinal)
    if cluster not in _OWN_ORDINALS:
        ordinal = share_out_gpus(cluster.gather(_visible_gpus()))[cluster.rank]
        _OWN_ORDINALS[cluster] = _default_ordinal = ordinal
    return _OWN_ORDINALS[cluster]


def device_for(params: Params, cluster: Cluster, warn: Callable[[str], None]) -> Device:
    """The device that the parameters ask for, or the CPU, with a warning, if no GPU works."""
    host = CpuDevice(get_thread_pool(params.nthread), cluster)
    if params.device == "cpu" or params.is_linear:
        return host
    gpu = _gpu_or_cause(_ordinal_for(params, cluster), os.getpid())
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
