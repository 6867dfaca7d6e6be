"""Authenticated connections, which carry short messages of JSON while a group forms.

The challenges are those of `multiprocessing.connection`. Its `Listener` and `Client` would not
serve: they have no timeout, so one silent stranger would keep every worker out.
"""

import json
import os
import selectors
import socket
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import answer_challenge, deliver_challenge
from typing import Any

from hornbeam._engine import HornbeamError

MOST_BYTES = 2**22
HANDSHAKE_SECONDS = 10.0

_ACCEPT_POLL_SECONDS = 0.05

_SOCKETS: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_inherited_sockets() -> None:
    """A forked child that kept them would hide its parent's death from the other workers."""
    for each in list(_SOCKETS):
        each.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited_sockets)


def endpoint(host: str, port: int) -> str:
    """How a message names an address."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Connection:
    """A blocking socket whose messages are preceded by their length. Failures are `OSError`."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        _SOCKETS.add(connected)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)

    @classmethod
    def to(cls, host: str, port: int, seconds: float) -> "Connection":
        """Connect, and prove nothing yet."""
        return cls(socket.create_connection((host, port), seconds))

    def authenticate(self, secret: str, *, is_listener: bool) -> bool:
        """Whether both ends know the secret. A listener reveals nothing until it has its proof."""
        steps = [deliver_challenge, answer_challenge]
        try:
            for step in steps if is_listener else reversed(steps):
                step(self, secret.encode())  # type: ignore[arg-type]
        except (AuthenticationError, AssertionError):  # Python 3.11 asserts a challenge's form.
            return False
        return True

    def send_bytes(self, data: bytes) -> None:
        self.socket.sendall(len(data).to_bytes(4) + data)

    def recv_bytes(self, most: int) -> bytes:
        length = int.from_bytes(self._read(4))
        if length > most:
            raise ConnectionError("the other end does not speak hornbeam's protocol")
        return self._read(length)

    def _read(self, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            if not (part := self.socket.recv(length - len(data))):
                raise ConnectionError("the connection has closed")
            data += part
        return bytes(data)

    def send(self, **message: Any) -> None:
        self.send_bytes(json.dumps(message).encode())

    def receive(self) -> dict[str, Any]:
        message: dict[str, Any] = json.loads(self.recv_bytes(MOST_BYTES))
        return message

    def poll(self, seconds: float) -> bool:
        """Wait until there is something to receive, or the other end has closed."""
        with selectors.DefaultSelector() as selector:
            selector.register(self.socket, selectors.EVENT_READ)
            return bool(selector.select(seconds))

    def interrupt(self) -> None:
        """End the connection, and wake the thread that reads it, which is then to close it."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.socket.close()


class Listener:
    """A port on one address. Each peer that proves the secret is served on a thread of its own."""

    def __init__(self, host: str, port: int) -> None:
        try:
            # IPv4 first, since `localhost` may have both.
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
            self._socket = socket.create_server(address, family=family, backlog=socket.SOMAXCONN)
        except OSError as error:
            raise HornbeamError(f"Cannot listen on {endpoint(host, port)}: {error}.") from None
        _SOCKETS.add(self._socket)
        self.address: str = self._socket.getsockname()[0]
        self.port: int = self._socket.getsockname()[1]
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, secret: str, serve: Callable[[Connection], None]) -> None:
        """Accept peers until `close`. It is for `serve` to close their connections."""
        self._socket.settimeout(_ACCEPT_POLL_SECONDS)
        self._thread = _in_background(self._accept, secret, serve)

    def _accept(self, secret: str, serve: Callable[[Connection], None]) -> None:
        while not self._closed.is_set():
            try:
                accepted, _ = self._socket.accept()
            except TimeoutError:
                continue
            except OSError:  # Out of descriptors, until some strangers' handshakes expire.
                self._closed.wait(_ACCEPT_POLL_SECONDS)
                continue
            _in_background(_admit, accepted, secret, serve)

    def close(self) -> None:
        """Free the port. Peers that were admitted stay connected."""
        self._closed.set()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()
        self._socket.close()


def _admit(accepted: socket.socket, secret: str, serve: Callable[[Connection], None]) -> None:
    with suppress(OSError):
        accepted.settimeout(HANDSHAKE_SECONDS)
        connection = Connection(accepted)
        if connection.authenticate(secret, is_listener=True):
            serve(connection)
            return
    accepted.close()


def _in_background(target: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name="hornbeam listener", daemon=True)
    thread.start()
    return thread
