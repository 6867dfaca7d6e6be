"""A `Communicator` over a connection to every other worker.

The training thread moves the bytes itself while it waits, so no message changes threads.

Messages belong to a numbered call, such as one `train`. An error in it is raised on every rank,
and its remaining messages are dropped, so that the group can go on to the next call. Only the loss
of a worker ends the group.
"""

import pickle
import selectors
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from hornbeam._collective.channel import SMALL_BYTES, Channel, Frame, Kind, require_sendable
from hornbeam._collective.connections import Connection
from hornbeam._collective.errors import WorkerLostError, describe
from hornbeam._collective.rendezvous import Member
from hornbeam._engine import I64, Communicator, HornbeamError

T = TypeVar("T")

_LONGEST_TICK = 1.0  # How often a rank that waits says so.
_LAST_WORDS_SECONDS = 1.0
_LEAST_SCATTERED_BYTES = 2**18
_MOST_PRINTED = 2**16


class _Message(NamedTuple):
    call: int
    pickled: memoryview
    arrays: list[memoryview]


class _Peer:
    """Another worker, and what has been heard from it."""

    def __init__(self, connection: Connection) -> None:
        self.channel = Channel(connection.socket)
        self.messages: deque[_Message] = deque()
        self.arrays: list[memoryview] = []  # Those of the message that is arriving.
        self.waits_for, self.waited_at = 0, -np.inf
        self.last_call: int | None = None  # Known once it has called `finalize`.
        self.last_error = ""

    def has_message(self, call: int) -> bool:
        while self.messages and self.messages[0].call < call:  # They are from a call that failed.
            self.messages.popleft()
        return bool(self.messages) and self.messages[0].call == call


class SocketCommunicator(Communicator):
    """One worker's connections. It waits for no other worker for longer than `timeout`."""

    def __init__(
        self,
        rank: int,
        members: list[Member],
        peers: dict[int, Connection],
        tracker: Connection,
        timeout: float,
    ) -> None:
        super().__init__(rank, len(members))
        self._names = [member.describe(each) for each, member in enumerate(members)]
        self._peers = {each: _Peer(connection) for each, connection in peers.items()}
        self._tracker, self._timeout = tracker, timeout
        self._tick = min(_LONGEST_TICK, timeout / 5)
        self._selector = selectors.DefaultSelector()
        for peer in self._peers.values():
            self._selector.register(peer.channel.socket, selectors.EVENT_READ, peer)
        self._call = 0
        self._call_names: list[str] = []  # Of the outermost call, and those within it.
        self._failures: dict[int, str] = {}  # By call.
        self._loss: str | None = None

    # Calls

    @contextmanager
    def call(self, name: str) -> Iterator[None]:
        """Around what all ranks do together. One within another counts as part of it."""
        is_outermost = not self._call_names
        self._call += is_outermost
        self._call_names.append(name)
        try:
            self._raise_any_failure()
            yield
            if is_outermost:
                self.any(False)  # A barrier: no rank succeeds unless all do.
        except Exception as error:
            if self._loss:
                self._tell_all(Kind.LOST, self._loss)
            else:
                cause = self._failures.setdefault(self._call, self._blame_self(error))
                self._tell_all(Kind.FAILED, cause)
            raise
        except BaseException as error:  # Ctrl-C may have struck within a frame.
            self._loss = self._loss or self._blame_self(error)
            self._disconnect()
            raise
        finally:
            self._call_names.pop()

    def _blame_self(self, error: BaseException) -> str:
        return f"{self._names[self.rank]} failed: {describe(error)}"

    def _raise_any_failure(self) -> None:
        if self._call in self._failures:
            raise HornbeamError(self._failures[self._call])
        if self._loss:
            raise WorkerLostError(self._loss)

    def abort(self, cause: str) -> NoReturn:
        """End the group for all ranks."""
        self._loss = self._loss or f"{self._names[self.rank]} {cause}."
        self._tell_all(Kind.LOST, self._loss)
        raise WorkerLostError(self._loss)

    def close(self, error: BaseException | None = None) -> None:
        """Leave the group, and tell the others and the tracker of any error that is the cause."""
        cause = self._loss
        if error is not None and cause is None:
            is_relayed = str(error) == self._failures.get(self._call)
            cause = str(error) if is_relayed else self._blame_self(error)
        self._tell_all(Kind.LEFT, cause or "")
        self._disconnect()
        with suppress(OSError):
            self._tracker.send(leave=cause)
        self._tracker.close()
        self._selector.close()

    def print(self, text: str) -> None:
        """Have the tracker print a line, or print it here if the tracker has gone."""
        with suppress(OSError):
            if len(text) <= _MOST_PRINTED and not self._tracker.poll(0):
                self._tracker.send(print=text)
                return
        print(text, flush=True)

    # Messages

    def send(self, rank: int, step: int, value: Any) -> None:
        frames = []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if len(memory := buffer.raw()) >= SMALL_BYTES:  # It goes from where it lies.
                frames.append(Frame(Kind.ARRAY, self._call, memory))
            return len(memory) < SMALL_BYTES

        pickled = pickle.dumps((self._call_names[-1], value), 5, buffer_callback=is_small)
        frames.append(Frame(Kind.MESSAGE, self._call, memoryview(pickled)))
        for frame in frames:
            require_sendable(frame.payload)
        for frame in frames:
            self._peers[rank].channel.send(frame)

    def receive(self, rank: int, step: int) -> Any:
        peer = self._peers[rank]
        self._wait_for(rank, lambda: peer.has_message(self._call))
        message = peer.messages.popleft()
        name, value = pickle.loads(message.pickled, buffers=message.arrays)
        if name != self._call_names[-1]:
            raise HornbeamError(
                f"Rank {rank} is in {name} while rank {self.rank} is in {self._call_names[-1]}. "
                "Every rank must make the same collective calls, in the same order."
            )
        return value

    def combine(self, value: T, merge: Callable[[T, T], T]) -> T:
        merged = super().combine(value, merge)
        self._flush()
        return merged

    def exchange(self, parts: Sequence[T]) -> list[T]:
        received = super().exchange(parts)
        self._flush()
        return received

    def sum_selected(self, values: I64, selection: I64) -> None:
        """Large sums go by reduce-scatter and all-gather, which send under twice their size."""
        own = values[selection]
        if self.size == 2 or own.nbytes < _LEAST_SCATTERED_BYTES * self.size:
            values[selection] = self.combine(own, np.add)
            return
        total, *others = self.exchange(np.array_split(own.ravel(), self.size))
        for part in others:
            total += part
        values[selection] = np.concatenate(self.exchange([total] * self.size)).reshape(own.shape)

    def _flush(self) -> None:
        """Finish sending, since nothing moves while this worker computes."""
        for rank, peer in self._peers.items():
            if peer.channel.unsent:
                self._wait_for(rank, lambda: not peer.channel.unsent)  # noqa: B023

    # Waiting

    def _wait_for(self, rank: int, is_done: Callable[[], bool]) -> None:
        """Move bytes until that rank has done its part."""
        now = time.monotonic()
        next_tick, deadline = now + self._tick, now + self._timeout
        while True:
            self._raise_any_failure()
            if is_done():
                return
            self._require_present(rank)
            now = time.monotonic()
            if now >= deadline:
                self._give_up_on(rank)
            if now >= next_tick:
                next_tick = now + self._tick
                for other, peer in self._peers.items():
                    if peer.last_call is None or peer.last_call < self._call:
                        self._require_present(other)
                    peer.channel.send(_text_frame(Kind.WAITING, self._call, str(rank)))
            self._move_bytes(min(next_tick, deadline) - now)

    def _require_present(self, rank: int) -> None:
        peer = self._peers[rank]
        if peer.channel.is_open:
            return
        if peer.last_call is None:
            self._loss = f"{self._names[rank]} is lost: its connection has closed."
            raise WorkerLostError(self._loss)
        self._failures[self._call] = peer.last_error or (
            f"{self._names[rank]} has left the group, but rank {self.rank} is in "
            f"{self._call_names[-1]}, which every rank must call."
        )
        raise HornbeamError(self._failures[self._call])

    def _give_up_on(self, rank: int) -> None:
        """Blame the rank at the end of the chain of those that wait for each other."""
        lately, seen = time.monotonic() - 3 * self._tick, {self.rank}
        while self._peers[rank].waited_at > lately and self._peers[rank].waits_for not in seen:
            seen.add(rank)
            rank = self._peers[rank].waits_for
        self._loss = (
            f"{self._names[rank]} has not answered for {self._timeout:g} seconds, in "
            f"{self._call_names[-1]}. If it is only slow, raise dmlc_timeout."
        )
        raise WorkerLostError(self._loss)

    def _move_bytes(self, seconds: float) -> None:
        """Read and write whatever can be, after waiting at most this long for something."""
        for peer in self._peers.values():
            if peer.channel.is_open:
                writing = selectors.EVENT_WRITE if peer.channel.unsent else 0
                self._selector.modify(peer.channel.socket, selectors.EVENT_READ | writing, peer)
        for key, _ in self._selector.select(seconds):
            peer = key.data
            peer.channel.write()
            for frame in peer.channel.read():
                self._take(peer, frame)
            if not peer.channel.is_open:
                self._close_channel(peer.channel)

    def _take(self, peer: _Peer, frame: Frame) -> None:
        match frame.kind:
            case Kind.ARRAY:
                peer.arrays.append(frame.payload)
            case Kind.MESSAGE:
                peer.messages.append(_Message(frame.call, frame.payload, peer.arrays))
                peer.arrays = []
            case Kind.WAITING:
                peer.waits_for, peer.waited_at = int(_text_of(frame)), time.monotonic()
            case Kind.FAILED:
                self._failures.setdefault(frame.call, _text_of(frame))
            case Kind.LOST:
                self._loss = self._loss or _text_of(frame)
            case Kind.LEFT:
                peer.last_call, peer.last_error = frame.call, _text_of(frame)

    def _tell_all(self, kind: Kind, text: str) -> None:
        """Send a notice to every worker. It waits only briefly for one that does not read."""
        channels = [peer.channel for peer in self._peers.values() if peer.channel.is_open]
        for channel in channels:
            channel.send(_text_frame(kind, self._call, text))
        deadline = time.monotonic() + min(_LAST_WORDS_SECONDS, self._tick)
        while any(channel.unsent for channel in channels) and time.monotonic() < deadline:
            self._move_bytes(deadline - time.monotonic())

    def _disconnect(self) -> None:
        for peer in self._peers.values():
            if peer.channel.is_open:
                # Closing with unread bytes would reset the connection, and drop our last words.
                deque(peer.channel.read(), maxlen=0)
                self._close_channel(peer.channel)

    def _close_channel(self, channel: Channel) -> None:
        self._selector.unregister(channel.socket)
        channel.socket.close()
        channel.unsent.clear()
        channel.is_open = False


def _text_frame(kind: Kind, call: int, text: str) -> Frame:
    return Frame(kind, call, memoryview(text.encode(errors="replace")))


def _text_of(frame: Frame) -> str:
    return str(frame.payload, "utf-8")
