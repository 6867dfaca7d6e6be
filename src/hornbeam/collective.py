"""Training on several processes that each hold a share of the rows, under any launcher.

Inside a `CommunicatorContext`, `train` and the estimators give every rank the model that training
in memory gives on all the shares, in rank order. A group belongs to the thread that joins it.
"""

import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np

from hornbeam._collective import collective_call, current_cluster
from hornbeam._collective.current import get_communicator, set_communicator
from hornbeam._collective.joining import join
from hornbeam._collective.settings import read_settings
from hornbeam._engine import Array, HornbeamError, HornbeamTypeError, parse_in, ranges, warn

__all__ = [
    "CommunicatorContext",
    "Config",
    "Op",
    "allreduce",
    "broadcast",
    "communicator_print",
    "finalize",
    "get_processor_name",
    "get_rank",
    "get_world_size",
    "init",
    "is_distributed",
    "signal_error",
]

_T = TypeVar("_T")
_Setting = int | float | str | None

_NO_TRACKER = (
    "No tracker is named. Pass its worker_args(), or set DMLC_TRACKER_URI and DMLC_TRACKER_PORT."
)


@dataclass
class Config:
    """Settings for a tracker and its workers, as a launcher takes them. None leaves the default.

    Args:
        retry: The workers' `dmlc_retry`.
        timeout: The workers' `dmlc_timeout`.
        tracker_host_ip, tracker_port, tracker_timeout: The tracker's `host_ip`, `port` and
            `timeout`.
        worker_port: The workers' `dmlc_worker_port`, or a function that each calls for its own.

    Examples:
        >>> from hornbeam.collective import Config
        >>> Config(timeout=60).get_comm_config({})
        {'dmlc_timeout': 60}
    """

    retry: int | None = None
    timeout: int | None = None
    tracker_host_ip: str | None = None
    tracker_port: int | None = None
    tracker_timeout: int | None = None
    worker_port: Callable[[], int] | int | None = None

    def get_comm_config(self, args: dict[str, int | str]) -> dict[str, int | str]:
        """Add `retry` and `timeout` to the workers' settings.

        Args:
            args: The settings for `init`, which are changed in place.

        Returns:
            The same dict.
        """
        own = {"dmlc_retry": self.retry, "dmlc_timeout": self.timeout}
        args.update({name: value for name, value in own.items() if value is not None})
        return args

    def update_worker_args(self, args: dict[str, int | str]) -> dict[str, int | str]:
        """Add `worker_port` to one worker's settings. Call it on that worker.

        Args:
            args: The settings for `init`, which are changed in place.

        Returns:
            The same dict.
        """
        port = self.worker_port() if callable(self.worker_port) else self.worker_port
        if port is not None:
            args["dmlc_worker_port"] = port
        return args


class CommunicatorContext:
    """A context manager that calls `init` and `finalize`.

    An exception that leaves the block is reported to the tracker, and to the ranks that wait for
    this one.

    Args:
        **args: The settings that `init` takes. They, or the environment, must name a tracker.

    Attributes:
        args: The settings, which `with` also gives.

    Examples:
        >>> import hornbeam as xgb
        >>> from concurrent.futures import ThreadPoolExecutor
        >>> tracker = xgb.RabitTracker(n_workers=2, host_ip="127.0.0.1")
        >>> tracker.start()
        >>> def work(task):
        ...     with xgb.collective.CommunicatorContext(**tracker.worker_args(), dmlc_task_id=task):
        ...         model = xgb.XGBRegressor().fit([[task]] * 5, [10 * task] * 5)
        ...     return model.predict([[0], [1]]).round().tolist()
        >>> with ThreadPoolExecutor(2) as workers:
        ...     list(workers.map(work, [0, 1]))
        [[0.0, 10.0], [0.0, 10.0]]
    """

    def __init__(self, **args: _Setting) -> None:
        self.args = args

    def __enter__(self) -> dict[str, _Setting]:
        if not _join(self.args):
            raise HornbeamError(_NO_TRACKER)
        return self.args

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        is_success = isinstance(error, SystemExit) and not error.code
        _leave(None if is_success else error)


def init(**args: _Setting) -> None:
    """Join a group, and wait until all of its workers have. With no tracker, it only warns.

    Args:
        **args: Any of the settings below. One that is absent is read from the environment variable
            of its name in upper case.

            - `dmlc_tracker_uri`, `dmlc_tracker_port`: the tracker's host and port.
            - `hornbeam_tracker_secret`: its secret, which a loopback address does not need.
            - `dmlc_task_id`: a name for this worker, by which ranks are ordered.
            - `dmlc_timeout`: the most seconds to wait for another worker, at any time. The default
              is 1800, and 0 is no limit.
            - `dmlc_retry`: a tracker that is not up is tried for 20 seconds times this, 3 by
              default.
            - `dmlc_worker_port`: where to listen for the other workers. By default, any free port.
            - `dmlc_communicator`: must be `rabit`.
            - `n_workers`: must be the tracker's. It is not read from the environment.
    """
    if not _join(args):
        warn(f"{_NO_TRACKER} This process goes on alone.")


def _join(args: dict[str, _Setting]) -> bool:
    """Join the group that the settings name. Returns whether they name one."""
    if get_communicator():
        raise HornbeamError("This thread is in a group already. Call finalize() first.")
    settings = read_settings(args)
    if settings:
        version = sys.modules["hornbeam"].__version__  # To import it would make a cycle.
        set_communicator(join(settings, version))
    return settings is not None


def finalize() -> None:
    """Leave the group, without waiting for the other ranks. Outside one, it does nothing."""
    _leave(None)


def _leave(error: BaseException | None) -> None:
    if communicator := get_communicator():
        set_communicator(None)
        communicator.close(error)


def get_rank() -> int:
    """This worker's number in its group, from 0. Outside a group, it is 0."""
    return current_cluster().rank


def get_world_size() -> int:
    """The number of workers in the group. Outside a group, it is 1."""
    return current_cluster().size


def is_distributed() -> bool:
    """Whether this thread is in a group, even a group of one."""
    return get_communicator() is not None


def get_processor_name() -> str:
    """The name of this machine."""
    return socket.gethostname()


def communicator_print(msg: Any) -> None:
    """Print a line in the tracker's process, or in this one if there is no tracker.

    Args:
        msg: What to print.
    """
    communicator, text = get_communicator(), str(msg).strip()
    if communicator:
        communicator.print(text)
    else:
        print(text, flush=True)


def signal_error() -> None:
    """End the group: raise here, and on every other rank at its present or next collective call."""
    if communicator := get_communicator():
        communicator.abort("has called signal_error()")
    raise HornbeamError("signal_error() was called.")


def broadcast(data: _T, root: int) -> _T:
    """Send one rank's object to all the others. Every rank must call it.

    Args:
        data: On the root, anything that can be pickled. Elsewhere it is not used.
        root: The rank that sends.

    Returns:
        The root's object.
    """
    with collective_call("broadcast") as cluster:
        root = parse_in(ranges.integer(0, cluster.size - 1), "root", root)
        cluster.require_same("the arguments of broadcast", {"root": root})
        return cluster.broadcast(data, root)


class Op(IntEnum):
    """The ways in which `allreduce` combines values. The bitwise ones need integers.

    Examples:
        >>> from hornbeam.collective import Op
        >>> [op.name for op in Op]
        ['MAX', 'MIN', 'SUM', 'BITWISE_AND', 'BITWISE_OR', 'BITWISE_XOR']
    """

    MAX = 0
    MIN = 1
    SUM = 2
    BITWISE_AND = 3
    BITWISE_OR = 4
    BITWISE_XOR = 5


_ARITHMETIC: dict[Op, np.ufunc] = {Op.MAX: np.maximum, Op.MIN: np.minimum, Op.SUM: np.add}
_BITWISE: dict[Op, np.ufunc] = {
    Op.BITWISE_AND: np.bitwise_and,
    Op.BITWISE_OR: np.bitwise_or,
    Op.BITWISE_XOR: np.bitwise_xor,
}


def allreduce(data: Array, op: Op) -> Array:
    """Combine all ranks' arrays, element by element. Every rank must call it.

    Args:
        data: An array of integers or floats, of the same shape and type on all ranks.
        op: How to combine them.

    Returns:
        A new array of that shape and type.
    """
    with collective_call("allreduce") as cluster:
        op = Op(op)
        if not isinstance(data, np.ndarray):
            raise HornbeamTypeError(f"data must be a NumPy array, not {type(data).__name__}.")
        if data.dtype.kind not in ("iu" if op in _BITWISE else "iuf"):
            raise HornbeamTypeError(f"allreduce cannot apply {op.name} to the type {data.dtype}.")
        arguments = {"op": op.name, "the shape": data.shape, "the type": data.dtype.name}
        cluster.require_same("the arguments of allreduce", arguments)
        return cluster.combine(data.flatten(), (_ARITHMETIC | _BITWISE)[op]).reshape(data.shape)
