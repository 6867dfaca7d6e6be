"""The tracker, at which the workers of a collective group find each other."""

import ipaddress
import secrets
import socket

from hornbeam._api.positional import also_by_position
from hornbeam._collective import WorkerLostError
from hornbeam._collective.connections import Listener
from hornbeam._collective.rendezvous import Rendezvous
from hornbeam._collective.secret import SECRET_ARGUMENT, default_secret
from hornbeam._collective.settings import PORT, read_seconds
from hornbeam._engine import HornbeamError, parse_in, ranges

__all__ = ["RabitTracker", "get_family"]


def get_family(addr: str) -> int:
    """Look up the address family of a host.

    Args:
        addr: A host's name or IP address.

    Returns:
        `socket.AF_INET` or `socket.AF_INET6`.
    """
    family, *_ = next(iter(socket.getaddrinfo(addr, None)))
    return family


class RabitTracker:
    """A server that gives the workers of one group their ranks and each other's addresses.

    It admits only workers that prove its secret. That is `HORNBEAM_TRACKER_SECRET` if the variable
    is set, and is otherwise made up and handed out by `worker_args`. On a loopback address, the
    same user's processes need not be told it. No training data passes through the tracker.

    Args:
        n_workers: The number of workers in the group.
        host_ip: The one address to listen on. None takes that of this machine's name.
        port: The port to listen on. By default, any that is free.
        sortby: The order of the ranks: by `"host"` and then by `dmlc_task_id`, or by `"task"` id
            alone. Numbers within an id go by their value, so 2 comes before 10.
        timeout: The seconds within which all workers must join, after `start`, and leave, after the
            first one has. By default, the tracker sets no limit.

    Examples:
        >>> import hornbeam as xgb
        >>> tracker = xgb.RabitTracker(n_workers=1, host_ip="127.0.0.1")
        >>> tracker.start()
        >>> with xgb.collective.CommunicatorContext(**tracker.worker_args()):
        ...     xgb.collective.get_rank(), xgb.collective.is_distributed()
        (0, True)
        >>> tracker.wait_for()
    """

    @also_by_position
    def __init__(
        self,
        n_workers: int,
        host_ip: str | None,
        port: int = 0,
        *,
        sortby: str = "host",
        timeout: int = 0,
    ) -> None:
        size = parse_in(ranges.integer(1), "n_workers", n_workers)
        sorts_by_host = parse_in(ranges.one_of("host", "task"), "sortby", sortby) == "host"
        seconds = read_seconds("timeout", timeout or 0)
        listener = Listener(host_ip or socket.gethostname(), parse_in(PORT, "port", port))
        self._rendezvous = Rendezvous(listener, size, sorts_by_host, seconds)
        self._secret = default_secret(listener.address, listener.port) or secrets.token_hex()
        is_wildcard = ipaddress.ip_address(listener.address).is_unspecified
        self._host = socket.gethostname() if is_wildcard else listener.address
        self._port, self._is_started = listener.port, False

    def start(self) -> None:
        """Begin to admit workers, on a background thread."""
        if self._is_started or self._rendezvous.finished.is_set():
            raise HornbeamError("A tracker serves one group, once. Make a new one.")
        self._is_started = True
        self._rendezvous.start(self._secret)

    def worker_args(self) -> dict[str, str | int]:
        """The settings that each worker passes to `CommunicatorContext`, with the secret."""
        return {
            "dmlc_tracker_uri": self._host,
            "dmlc_tracker_port": self._port,
            SECRET_ARGUMENT: self._secret,
        }

    def wait_for(self, timeout: int | None = None) -> None:
        """Wait until every worker has left the group, or one has failed.

        Args:
            timeout: The most seconds to wait. By default, there is no limit.

        Raises:
            HornbeamError: If a worker has failed or is lost, which it names, or the time is up.
        """
        if not self._is_started:
            raise HornbeamError("Call start() before wait_for().")
        if not self._rendezvous.finished.wait(read_seconds("timeout", timeout or 0) or None):
            raise HornbeamError(f"Timeout: the workers have not finished in {timeout} seconds.")
        if self._rendezvous.failure:
            raise WorkerLostError(self._rendezvous.failure)

    def free(self) -> None:
        """Close the tracker's port and connections. Workers that have their ranks go on."""
        self._rendezvous.close()

    def __del__(self) -> None:
        if hasattr(self, "_rendezvous"):
            self.free()
