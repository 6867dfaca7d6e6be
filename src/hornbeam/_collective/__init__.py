"""Workers that all run the user's program, and talk over sockets of their own.

A tracker (`rendezvous.py`) gives each worker its rank and the others' addresses. Every pair of
workers then holds one connection (`joining.py`), over which a `SocketCommunicator` serves as the
engine's `Cluster`. The layers above need only the names here, which import no networking.
"""

from hornbeam._collective.current import collective_call, current_cluster, has_groups
from hornbeam._collective.errors import WorkerLostError

__all__ = ["WorkerLostError", "collective_call", "current_cluster", "has_groups"]
