"""The tracker's work: to gather the workers, give them their ranks, and hear how each one ends.

A worker sends a `Member`, and is sent either `error`, or its `rank`, the `members` and the name of
the `group`. It may then send `print` any number of times, and at any time `leave`, with any
error.
"""

import re
import threading
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from hornbeam._collective.connections import Connection, Listener
from hornbeam._collective.errors import WorkerLostError
from hornbeam._engine import HornbeamError, listed


class Member(NamedTuple):
    """What a worker tells the tracker of itself."""

    task_id: str
    host: str
    port: int  # Where it waits for the other workers.
    timeout: float
    version: str

    def describe(self, rank: int | None = None) -> str:
        """How an error names it."""
        place = f"task {self.task_id!r} on {self.host}" if self.task_id else f"on {self.host}"
        return f"A worker ({place})" if rank is None else f"Rank {rank} ({place})"


def _natural_order(text: str) -> list[str | int]:
    """A sort key under which `worker-2` comes before `worker-10`."""
    parts = re.split("([0-9]+)", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


class Rendezvous:
    """One group's tracker. It has a thread for each worker, and carries none of their data.

    Unless `timeout` is 0, all workers must join within it, and leave within it of the first to.
    """

    def __init__(self, listener: Listener, size: int, sorts_by_host: bool, timeout: float) -> None:
        self._listener, self._size, self._sorts_by_host = listener, size, sorts_by_host
        self._timeout, self._timers = timeout, list[threading.Timer]()
        self._lock = threading.RLock()
        self._members: dict[Connection, Member] = {}
        self._ranks: dict[Connection, int] = {}  # Empty until all have joined.
        self._departed: set[Connection] = set()
        self.failure: str | None = None
        self.finished = threading.Event()
        """Set once every worker has left, or one has failed."""

    def start(self, secret: str) -> None:
        """Begin to admit workers."""
        self._after_timeout(partial(self._require_everyone, self._timeout))
        self._listener.start(secret, self._serve)

    def _after_timeout(self, check: Callable[[], None]) -> None:
        if self._timeout:
            self._timers.append(threading.Timer(self._timeout, check))
            self._timers[-1].daemon = True
            self._timers[-1].start()

    def close(self) -> None:
        """Stop. Workers that have their ranks go on without a tracker."""
        with self._lock:
            if not self._ranks:
                self._fail("The tracker was freed before all workers had joined.")
            self.finished.set()
            connections = list(self._members)
        for timer in self._timers:
            timer.cancel()
        self._listener.close()
        for connection in connections:
            connection.interrupt()

    def _serve(self, connection: Connection) -> None:
        with closing(connection):
            try:
                request = connection.receive()
                if "leave" in request:
                    self._fail(f"A worker could not join: {request['leave']}")
                    return
                member = Member(**request)
            except (OSError, ValueError, TypeError):
                return
            try:
                self._admit(connection, member)
            except HornbeamError as refusal:
                connection.send(error=str(refusal))
                return
            try:
                self._follow(connection, member)
            except (OSError, ValueError, KeyError):
                name = member.describe(self._ranks.get(connection))
                self._fail(f"{name} is lost: it has died, or has ended without finalize().")

    def _admit(self, connection: Connection, member: Member) -> None:
        with self._lock:
            if self._ranks:
                raise HornbeamError(f"The tracker already has all of its {self._size} workers.")
            first = next(iter(self._members.values()), member)
            if first.version != member.version:
                self._fail(
                    f"{member.describe()} has hornbeam {member.version}, but another has "
                    f"{first.version}. Install the same version on all."
                )
            if self.failure:
                raise WorkerLostError(self.failure)
            self._members[connection] = member
            if len(self._members) == self._size:
                self._assign_ranks()

    def _assign_ranks(self) -> None:
        def order(connection: Connection) -> list[list[str | int]]:
            member = self._members[connection]
            host = member.host if self._sorts_by_host else ""
            return [_natural_order(host), _natural_order(member.task_id)]

        # First, so that a worker which goes on to a new group on this port cannot meet this one.
        self._listener.close()
        ranked = sorted(self._members, key=order)
        self._ranks = {connection: rank for rank, connection in enumerate(ranked)}
        members, group = [self._members[each] for each in ranked], uuid.uuid4().hex
        for connection, rank in self._ranks.items():
            with suppress(OSError):  # Its own thread reports the loss.
                connection.send(rank=rank, members=members, group=group)

    def _follow(self, connection: Connection, member: Member) -> None:
        """Serve a worker that has joined, until it leaves."""
        if not connection.poll(member.timeout):
            self._require_everyone(member.timeout)
        connection.socket.settimeout(None)
        while "leave" not in (message := connection.receive()):
            print(message["print"], flush=True)
        with self._lock:
            if message["leave"]:
                self._fail(message["leave"])
            self._departed.add(connection)
            if len(self._departed) == self._size:
                self.finished.set()
            elif len(self._departed) == 1:
                self._after_timeout(self._require_departures)

    def _require_departures(self) -> None:
        with self._lock:
            if staying := [each for each in self._ranks if each not in self._departed]:
                name = self._members[staying[0]].describe(self._ranks[staying[0]])
                self._fail(f"{name} has not left {self._timeout:g} seconds after another rank did.")

    def _require_everyone(self, seconds: float) -> None:
        with self._lock:
            if self._ranks:
                return
            names = [each.task_id or each.host for each in self._members.values()]
            present = f": {listed(sorted(names, key=_natural_order), 100)}" if names else ""
            self._fail(
                f"Only {len(names)} of {self._size} workers joined the tracker in {seconds:g} "
                f"seconds{present}. Check that the others have started, and have its secret."
            )

    def _fail(self, cause: str) -> None:
        """Tell every worker the first cause. Those that come later hear it too."""
        with self._lock:
            if self.finished.is_set():
                return
            self.failure = cause
            for connection in self._members:
                with suppress(OSError):
                    connection.send(error=cause)
            self.finished.set()
