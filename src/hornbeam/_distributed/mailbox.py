"""The queue between the thread that receives a worker's messages and the thread that trains."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

from hornbeam._collective import WorkerLostError

_LIVENESS_SECONDS = 1.0


class Mailbox:
    """Messages by their tags, which may arrive in any order.

    While a reader waits, `check_alive` is called once a second, and may close the mailbox.
    """

    def __init__(self, check_alive: Callable[[], None]) -> None:
        self._check_alive = check_alive
        self._messages: dict[Hashable, Any] = {}
        self._changed = threading.Condition()
        self._closed_because: str | None = None

    def put(self, tag: Hashable, message: Any) -> bool:
        """Leave a message. Returns False, and drops it, if the mailbox is closed."""
        with self._changed:
            if self._closed_because:
                return False
            self._messages[tag] = message
            self._changed.notify()
            return True

    def take(self, tag: Hashable) -> Any:
        """Wait for a message. Raises `WorkerLostError` if the mailbox closes before it comes."""
        with self._changed:
            while tag not in self._messages:
                if self._closed_because:
                    raise WorkerLostError(self._closed_because)
                if not self._changed.wait(_LIVENESS_SECONDS):
                    self._check_alive()
            return self._messages.pop(tag)

    def close(self, cause: str) -> None:
        """Take no more messages, and wake the reader. The first cause is the one that it hears."""
        with self._changed:
            self._closed_because = self._closed_because or cause
            self._changed.notify()
