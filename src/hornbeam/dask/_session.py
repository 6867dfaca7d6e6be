"""A worker's side of a training session. All its messages go through Dask's own connections.

A session has a thread of its own, and takes none of those that run Dask's tasks. So two jobs can
share workers, where two sets of tasks that wait for each other could deadlock.
"""

import asyncio
import pickle
import threading
import traceback
from concurrent.futures import Future
from typing import Any, NamedTuple

import distributed
import numpy as np
from distributed.core import Status
from distributed.protocol import to_serialize
from distributed.protocol.pickle import dumps

import hornbeam
from hornbeam._collective import WorkerLostError
from hornbeam._distributed.mailbox import Mailbox
from hornbeam._distributed.shards import Shard, ShardData
from hornbeam._distributed.worker import TrainingSpec, TrainingWorker
from hornbeam._engine import Communicator, HornbeamError
from hornbeam.config import config_context

# The names of a worker's handlers.
COMMAND, DELIVER, CLOSE = "hornbeam_command", "hornbeam_deliver", "hornbeam_close"

_SMALL_BYTES = 2**14
_RELEASE_POLL_SECONDS = 1.0

# Both go by a session's key, which is that of the task that opens it.
_MAILBOXES: dict[str, Mailbox] = {}
_CLOSED_EVENTS: dict[str, threading.Event] = {}


class SessionSetup(NamedTuple):
    """All that a worker needs to open a session, but for its partitions."""

    rank: int
    peers: list[tuple[str, str]]  # Each rank's address, and the key of its session.
    spec: TrainingSpec
    shards: list[Shard]
    config: dict[str, Any]


class DaskCommunicator(Communicator):
    """Carries messages between the sessions of one job, over the workers' connection pools."""

    def __init__(self, worker: Any, rank: int, peers: list[tuple[str, str]]) -> None:
        super().__init__(rank, len(peers))
        self._worker, self._peers = worker, peers
        self.address, self.key = peers[rank]
        self.mailbox = Mailbox(self._check_alive)

    def _check_alive(self) -> None:
        if _is_released(self._worker, self.key):
            self.mailbox.close(f"the worker {self.address} has dropped the job")

    def send(self, rank: int, step: int, value: Any) -> None:
        # Dask sends a large array without copying it, and small bytes within its own header.
        if isinstance(value, np.ndarray) and value.nbytes > _SMALL_BYTES:
            message = to_serialize(value)
        else:
            pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
            message = to_serialize(pickled) if len(pickled) > _SMALL_BYTES else pickled
        sending = self._send(*self._peers[rank], step, message)
        asyncio.run_coroutine_threadsafe(sending, self._worker.loop.asyncio_loop)

    async def _send(self, address: str, key: str, step: int, message: Any) -> None:
        try:
            deliver = getattr(self._worker.rpc(address), DELIVER)
            await deliver(key=key, sender=self.rank, step=step, message=message)
        except Exception as error:
            self.mailbox.close(f"the worker {address} cannot be reached ({error})")

    def receive(self, rank: int, step: int) -> Any:
        message = self.mailbox.take((rank, step))
        return message if isinstance(message, np.ndarray) else pickle.loads(message)


# Tasks


def reserve_worker(session_key: str) -> None:
    """A task that lasts as long as a session, so that Dask knows that the worker is busy.

    The scheduler's `idle_timeout` and adaptive scaling both spare a worker with such a task. It
    secedes, which frees its slot for other tasks. And it needs no partitions, so it holds the
    worker while those are on their way, and keeps none of them from being spilled.
    """
    worker = distributed.get_worker()
    own_key = worker.get_current_task()
    closed = _CLOSED_EVENTS[session_key] = threading.Event()
    distributed.secede()
    while not closed.wait(_RELEASE_POLL_SECONDS):
        if _is_released(worker, own_key):
            break
    del _CLOSED_EVENTS[session_key]


def open_session(version: str, pickled_setup: bytes, data: list[ShardData]) -> None:
    """Start a session's thread. It is a task so that Dask computes and moves the partitions.

    The session lasts until it is closed, or until the client releases this task.
    """
    worker = distributed.get_worker()
    if version != hornbeam.__version__:
        raise HornbeamError(
            f"The client has hornbeam {version}, but the worker {worker.address} has "
            f"{hornbeam.__version__}. Install the same version on all."
        )
    rank, peers, spec, shards, config = pickle.loads(pickled_setup)
    worker.handlers.update({COMMAND: _on_command, DELIVER: _on_delivery, CLOSE: _on_close})
    communicator = DaskCommunicator(worker, rank, peers)
    _MAILBOXES[communicator.key] = communicator.mailbox
    if config["nthread"] <= 0:
        config["nthread"] = worker.state.nthreads
    arguments = communicator, TrainingWorker(communicator, spec, shards, data), config
    threading.Thread(target=_serve, args=arguments, name="hornbeam job", daemon=True).start()


def _is_released(worker: Any, key: str) -> bool:
    """Whether the client has let go of a task, or is gone, or the worker is closing."""
    task = worker.state.tasks.get(key)
    is_closing = worker.status in (Status.closing, Status.closed, Status.failed)
    return is_closing or task is None or task.state == "cancelled"


# Handlers, which run on the worker's event loop


async def _on_command(key: str, message: bytes) -> bytes:
    answer: Future[bytes] = Future()
    answer.set_running_or_notify_cancel()
    mailbox = _MAILBOXES.get(key)
    if mailbox and mailbox.put(COMMAND, (message, answer)):
        return await asyncio.wrap_future(answer)
    return pickle.dumps(WorkerLostError("a worker has dropped the job"))


def _on_delivery(key: str, sender: int, step: int, message: Any) -> None:
    if mailbox := _MAILBOXES.get(key):
        mailbox.put((sender, step), message)


def _on_close(key: str) -> None:
    if mailbox := _MAILBOXES.get(key):
        mailbox.close("the job has ended")
    if closed := _CLOSED_EVENTS.get(key):
        closed.set()


# The session's thread


def _serve(communicator: DaskCommunicator, worker: TrainingWorker, config: dict[str, Any]) -> None:
    """Answer each command with its pickled `Reply`, or with its error."""
    with config_context(**config):
        while True:
            try:
                message, answer = communicator.mailbox.take(COMMAND)
            except WorkerLostError:
                del _MAILBOXES[communicator.key]
                return
            try:
                answer.set_result(pickle.dumps(worker.execute(pickle.loads(message))))
            except BaseException as error:
                answer.set_result(_pickled_error(error, communicator.address))


def _pickled_error(error: BaseException, address: str) -> bytes:
    """An error that the client can unpickle and raise, with the traceback of any but our own."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(error, Exception):  # Such as SystemExit, which must not end the client.
        error = RuntimeError(repr(error))
    if not isinstance(error, HornbeamError | WorkerLostError):
        error.add_note(f"Raised on the worker {address}:\n{trace}")
    return bytes(dumps(error))
