"""A worker's way into a group: to the tracker, and then to each of the other workers."""

import queue
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from hornbeam._collective.communicator import SocketCommunicator
from hornbeam._collective.connections import HANDSHAKE_SECONDS, Connection, Listener, endpoint
from hornbeam._collective.errors import WorkerLostError, describe
from hornbeam._collective.rendezvous import Member
from hornbeam._collective.secret import SECRET_VARIABLE, default_secret, no_secret_error
from hornbeam._collective.settings import Settings
from hornbeam._engine import HornbeamError

_SECONDS_PER_RETRY = 20
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 2  # For the tracker, which keeps the time and knows who is missing, to say so.

_Arrivals = queue.SimpleQueue[tuple[dict[str, Any], Connection]]


def join(settings: Settings, version: str) -> SocketCommunicator:
    """Wait until the group is complete and connected. A failure here fails it for all."""
    with ExitStack() as on_failure:
        tracker, secret = _connect_to_tracker(settings, on_failure)
        try:
            communicator = _connect_to_workers(settings, version, tracker, secret, on_failure)
        except HornbeamError as error:
            with suppress(OSError):
                tracker.send(leave=describe(error))
            raise
        on_failure.pop_all()
        return communicator


def _connect_to_tracker(settings: Settings, on_failure: ExitStack) -> tuple[Connection, str]:
    """An authenticated connection, and the secret. The tracker may be yet to start."""
    host, port = settings.tracker_host, settings.tracker_port
    name, patience = endpoint(host, port), settings.retries * _SECONDS_PER_RETRY
    deadline = time.monotonic() + min(patience, settings.timeout)
    while True:
        try:
            with ExitStack() as attempt:
                tracker = Connection.to(host, port, min(HANDSHAKE_SECONDS, settings.timeout))
                attempt.enter_context(closing(tracker))
                secret = settings.secret or default_secret(tracker.socket.getpeername()[0], port)
                if secret is None:
                    raise no_secret_error(name)
                if not tracker.authenticate(secret, is_listener=False):
                    raise HornbeamError(
                        f"The tracker at {name} has another secret. Pass all of its worker_args(), "
                        f"or set {SECRET_VARIABLE} to the same text for it and for every worker."
                    )
                on_failure.push(attempt.pop_all())
                return tracker, secret
        except OSError as error:
            if time.monotonic() >= deadline:
                raise WorkerLostError(
                    f"The tracker at {name} cannot be reached: {error}. It must be hornbeam's, be "
                    "started, and still lack a worker. To wait longer for it, raise dmlc_retry."
                ) from None
        time.sleep(_POLL_SECONDS)


def _connect_to_workers(
    settings: Settings, version: str, tracker: Connection, secret: str, on_failure: ExitStack
) -> SocketCommunicator:
    """Each worker calls those of lower rank. It listens only where the tracker can reach it."""
    arrivals: _Arrivals = queue.SimpleQueue()
    with closing(Listener(tracker.socket.getsockname()[0], settings.worker_port)) as listener:
        listener.start(secret, partial(_greet, arrivals))
        own = Member(settings.task_id, listener.address, listener.port, settings.timeout, version)
        tracker.socket.settimeout(settings.timeout + _GRACE_SECONDS)
        reply = _hear_from(tracker, settings, after=own)
        rank, members = reply["rank"], [Member(*each) for each in reply["members"]]
        if settings.size not in (None, len(members)):
            raise HornbeamError(
                f"n_workers is {settings.size} on rank {rank}, but {len(members)} on the tracker."
            )
        peers: dict[int, Connection] = {}
        on_failure.callback(_close_all, peers, arrivals)
        for other in range(rank):
            _, host, port, *_ = members[other]
            try:
                peers[other] = Connection.to(host, port, settings.timeout)
                if not peers[other].authenticate(secret, is_listener=False):
                    raise ConnectionError("another program has its port")
                peers[other].send(group=reply["group"], rank=rank)
            except OSError as error:
                if tracker.poll(_POLL_SECONDS):  # That worker may have given up on a third.
                    _hear_from(tracker, settings)
                raise WorkerLostError(
                    f"{members[other].describe(other)} cannot be reached by rank {rank} on port "
                    f"{port}: {error}."
                ) from None
        deadline = time.monotonic() + settings.timeout + _GRACE_SECONDS
        while absent := [each for each in range(rank + 1, len(members)) if each not in peers]:
            with suppress(queue.Empty):
                greeting, connection = arrivals.get(timeout=_POLL_SECONDS)
                if greeting["group"] == reply["group"]:
                    peers[greeting["rank"]] = connection
                else:
                    connection.close()
                continue
            if tracker.poll(0):
                _hear_from(tracker, settings)
            if time.monotonic() > deadline:
                raise WorkerLostError(
                    f"{members[absent[0]].describe(absent[0])} has not connected to rank {rank} in "
                    f"{settings.timeout:g} seconds."
                )
    return SocketCommunicator(rank, members, peers, tracker, settings.timeout)


def _close_all(peers: dict[int, Connection], arrivals: _Arrivals) -> None:
    for connection in peers.values():
        connection.close()
    while not arrivals.empty():
        arrivals.get()[1].close()


def _greet(arrivals: _Arrivals, connection: Connection) -> None:
    arrivals.put((connection.receive(), connection))


def _hear_from(
    tracker: Connection, settings: Settings, after: Member | None = None
) -> dict[str, Any]:
    """The tracker's next message, which is raised if it is an error. `after` is sent first."""
    try:
        if after:
            tracker.send(**after._asdict())
        message = tracker.receive()
    except OSError as error:
        name = endpoint(settings.tracker_host, settings.tracker_port)
        raise WorkerLostError(f"The tracker at {name} is lost: {error}.") from None
    if "error" in message:
        raise WorkerLostError(message["error"])
    return message
