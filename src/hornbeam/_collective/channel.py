"""The stream of frames between two workers, over a socket that never blocks."""

import socket
import struct
from collections import deque
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hornbeam._engine import HornbeamError

MOST_BYTES = 2**32
SMALL_BYTES = 2**14
"""Below this, a copy costs less than a system call."""

_HEADER = struct.Struct("!BQQ")  # The kind, the call and the payload's length.


class Kind(IntEnum):
    """What a frame's payload is."""

    ARRAY = 0  # The memory of a large array in the next message.
    MESSAGE = 1  # A pickle.
    WAITING = 2  # The rank that the sender has been waiting for.
    FAILED = 3  # Why the call has failed.
    LOST = 4  # Why the group cannot go on.
    LEFT = 5  # Any error with which the sender has left the group, after that call.


class Frame(NamedTuple):
    kind: int
    call: int  # The number of the collective call that its sender was in.
    payload: memoryview


def require_sendable(payload: memoryview) -> None:
    if len(payload) > MOST_BYTES:
        raise HornbeamError(
            f"A message of {len(payload):,} bytes is over the limit of {MOST_BYTES:,}. Send it in "
            "parts."
        )


class Channel:
    """Frames to and from one worker. Neither reading nor writing ever waits."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(False)
        self.socket, self.is_open = connected, True
        self.unsent: deque[memoryview] = deque()
        self._header = memoryview(bytearray(_HEADER.size))
        self._frame: Frame | None = None  # The one whose payload is arriving.
        self._unfilled = self._header

    def send(self, frame: Frame) -> None:
        """Write what the socket will take now, and keep the rest for `write`."""
        header = _HEADER.pack(frame.kind, frame.call, len(frame.payload))
        if len(frame.payload) < SMALL_BYTES:
            self.unsent.append(memoryview(header + frame.payload))
        else:
            self.unsent += memoryview(header), frame.payload
        self.write()

    def write(self) -> None:
        try:
            while self.unsent:
                sent = self.socket.send(self.unsent[0])
                self.unsent[0] = self.unsent[0][sent:]
                if not self.unsent[0]:
                    self.unsent.popleft()
        except BlockingIOError:
            pass
        except OSError:  # Reading finds that out too, after any last words.
            self.unsent.clear()

    def read(self) -> Iterator[Frame]:
        """Yield the frames that have arrived whole. At the stream's end, `is_open` turns false."""
        while self.is_open:
            if self._unfilled:
                try:
                    count = self.socket.recv_into(self._unfilled)
                except BlockingIOError:
                    return
                except OSError:
                    count = 0
                self._unfilled, self.is_open = self._unfilled[count:], count > 0
            elif self._frame is None:
                self._begin_frame()
            else:
                frame, self._frame, self._unfilled = self._frame, None, self._header
                yield frame

    def _begin_frame(self) -> None:
        kind, call, length = _HEADER.unpack(self._header)
        self.is_open = kind < len(Kind) and length <= MOST_BYTES
        if self.is_open:
            self._unfilled = np.empty(length, np.uint8).data
            self._frame = Frame(kind, call, self._unfilled)
