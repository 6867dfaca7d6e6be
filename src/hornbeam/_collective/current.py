"""The group that the calling thread has joined, if any."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hornbeam._engine import ALONE, Cluster, warn

if TYPE_CHECKING:
    from hornbeam._collective.communicator import SocketCommunicator

# By process too, since a forked child is no member of its parent's group.
_COMMUNICATORS: dict[tuple[int, threading.Thread], "SocketCommunicator"] = {}


def _caller() -> tuple[int, threading.Thread]:
    return os.getpid(), threading.current_thread()


def get_communicator() -> "SocketCommunicator | None":
    """This thread's communicator, between `init` and `finalize`."""
    return _COMMUNICATORS.get(_caller()) if has_groups() else None


def set_communicator(communicator: "SocketCommunicator | None") -> None:
    if communicator is None:
        _COMMUNICATORS.pop(_caller(), None)
    else:
        _COMMUNICATORS[_caller()] = communicator


def has_groups() -> bool:
    """Whether any thread has joined a group. If none has, no call needs `collective_call`."""
    return bool(_COMMUNICATORS)


def current_cluster() -> Cluster:
    """The workers that this thread trains with. A group of one trains as a lone process does."""
    communicator = get_communicator()
    return communicator if communicator and communicator.size > 1 else ALONE


@contextmanager
def collective_call(name: str) -> Iterator[Cluster]:
    """Around something that every rank of a group must call. An error in it is raised on all."""
    communicator = get_communicator()
    if communicator and communicator.size > 1:
        with communicator.call(name):
            yield communicator
        return
    if communicator is None and any(each.size > 1 for each in list(_COMMUNICATORS.values())):
        warn(
            "This call uses only its own rows. A group was joined by another thread or by a parent "
            "process, and only that one works with the other ranks."
        )
    yield ALONE
