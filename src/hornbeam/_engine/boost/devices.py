"""Choosing the device. Nothing of the GPU's is imported until one is wanted."""

from collections.abc import Callable
from typing import Any

from hornbeam._engine.arrays import Remote
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Dense, DensePage
from hornbeam._engine.errors import NoCardError
from hornbeam._engine.params import Params
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.threads import get_team


def _beside(host: Device, card: Any) -> Device:
    from hornbeam._engine.cuda.device import CudaDevice

    return CudaDevice(host.team, host.cluster, card=card)


def device_for(params: Params, cluster: Cluster, warn: Callable[[str], None]) -> Device:
    host = Device(get_team(params.nthread), cluster)
    if params.device == "cpu" or params.booster == "gblinear":
        return host
    try:
        from hornbeam._engine.card.driver import get_card

        return _beside(host, get_card(int(params.device.partition(":")[2] or 0)))
    except NoCardError as error:
        warn(f"No GPU can be used, since {error}. The CPU takes over, and gives the same results.")
        return host


def device_holding(dataset: Dataset, otherwise: Device) -> Device:
    """The card that a dataset's features are on, if they are on one."""
    match dataset.features:
        case Dense(values=rows) | DensePage(by_row=rows) if isinstance(rows, Remote):
            return _beside(otherwise, rows.card)
    return otherwise
