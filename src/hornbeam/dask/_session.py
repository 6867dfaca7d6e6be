"""A job's thread on one worker, and its messages, which all go through Dask's own connections.

The thread is not one of those that run Dask's tasks. So two jobs can share workers, where two sets
of tasks that wait for each other could each take half of the threads and never end.
"""

import asyncio
import pickle
import re
import threading
import traceback
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import distributed
import numpy as np
from distributed.core import Status
from distributed.protocol import to_serialize
from distributed.protocol.pickle import dumps

import hornbeam
from hornbeam._engine import Communicator, HornbeamError, holding_warnings
from hornbeam.config import config_context
from hornbeam.dask._trainer import Trainer
from hornbeam.dask._waiting import WorkerLostError

COMMAND, DELIVER, CLOSE = "hornbeam_command", "hornbeam_deliver", "hornbeam_close"
_CLIENT = -1
_LEASE_SECONDS = 1.0
_SMALL_BYTES = 2**14

_LINKS: dict[str, "_Link"] = {}  # By the key of the task that opened the session.


class Reply(NamedTuple):
    result: Any
    error: BaseException | None
    warnings: list[str]


class _Link(Communicator):
    """A session lasts until it is closed, or the client lets go of the task that opened it."""

    def __init__(self, worker: Any, rank: int, peers: list[tuple[str, str]]) -> None:
        super().__init__(rank, len(peers))
        self._worker, self._peers = worker, peers
        self.address, self.key = peers[rank]
        self._inbox: dict[tuple[int, int], Any] = {}
        self._arrival = threading.Condition()
        self._end: str | None = None

    def put(self, sender: int, step: int, message: Any) -> None:
        with self._arrival:
            self._inbox[sender, step] = message
            self._arrival.notify()

    def end(self, cause: str) -> None:
        with self._arrival:
            self._end = self._end or cause
            self._arrival.notify()

    def ask(self, message: bytes) -> Future[bytes]:
        """Give the thread a command, which it answers even if the session ends first."""
        answer: Future[bytes] = Future()
        answer.set_running_or_notify_cancel()
        with self._arrival:
            if self._end:
                answer.set_result(pickle.dumps(Reply(None, WorkerLostError(self._end), [])))
            else:
                self.put(_CLIENT, 0, (message, answer))
        return answer

    def take(self, sender: int, step: int) -> Any:
        with self._arrival:
            while not self._end and (sender, step) not in self._inbox:
                if not self._arrival.wait(_LEASE_SECONDS) and self._is_abandoned():
                    self._end = f"the worker {self.address} has dropped the job"
            if (sender, step) not in self._inbox:
                raise WorkerLostError(self._end)
            return self._inbox.pop((sender, step))

    def _is_abandoned(self) -> bool:
        is_closing = self._worker.status in (Status.closing, Status.closed, Status.failed)
        return is_closing or self.key not in self._worker.state.tasks

    def send(self, rank: int, step: int, value: Any) -> None:
        """Dask sends a large array without copying it, and small bytes within its own header."""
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
            self.end(f"the worker {address} cannot be reached ({error})")

    def receive(self, rank: int, step: int) -> Any:
        message = self.take(rank, step)
        return message if isinstance(message, np.ndarray) else pickle.loads(message)


def _deliver(key: str, sender: int, step: int, message: Any) -> None:
    if link := _LINKS.get(key):
        link.put(sender, step, message)


def _close(key: str) -> None:
    if link := _LINKS.get(key):
        link.end("the job has ended")


async def _command(key: str, message: bytes) -> bytes:
    if link := _LINKS.get(key):
        return await asyncio.wrap_future(link.ask(message))
    return pickle.dumps(Reply(None, WorkerLostError("a worker has dropped the job"), []))


def _portable(error: BaseException, link: _Link) -> BaseException:
    """An error that the client can unpickle and raise, with where it came from."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(error, Exception):  # Such as SystemExit, which must not end the client.
        error = RuntimeError(repr(error))
    if not isinstance(error, HornbeamError | WorkerLostError):
        error.add_note(f"Raised on the worker {link.address}:\n{trace}")
    elif link.rank and re.search(r"\brow \d", str(error)) and "(In " not in str(error):
        error.args = (f"{error} (In part {link.rank + 1} of {link.size}, of about equal rows.)",)
    return error


def _answer(link: _Link, trainer: Trainer, message: bytes) -> bytes:
    with holding_warnings() as held:
        try:
            method, arguments = pickle.loads(message)
            result = method(trainer, *arguments)
            return pickle.dumps(Reply(None if link.rank else result, None, held))
        except BaseException as error:
            return bytes(dumps(Reply(None, _portable(error, link), held)))


def _serve(link: _Link, trainer: Trainer, settings: dict[str, Any]) -> None:
    try:
        with config_context(**settings):
            while True:
                message, answer = link.take(_CLIENT, 0)
                answer.set_result(_answer(link, trainer, message))
    except WorkerLostError:
        del _LINKS[link.key]


def open_session(version: str, plan: bytes, parts: list[dict[str, list[Any]]]) -> None:
    """A task, so that Dask brings the partitions here, and computes any that are missing."""
    worker = distributed.get_worker()
    if version != hornbeam.__version__:
        raise HornbeamError(
            f"The client has hornbeam {version}, but the worker {worker.address} has "
            f"{hornbeam.__version__}. Install the same version on all."
        )
    rank, peers, task, shares, settings = pickle.loads(plan)
    worker.handlers.update({COMMAND: _command, DELIVER: _deliver, CLOSE: _close})
    link = _LINKS[peers[rank][1]] = _Link(worker, rank, peers)
    settings["nthread"] = max(settings["nthread"], 0) or worker.state.nthreads
    serve = partial(_serve, link, Trainer(link, task, shares, parts), settings)
    threading.Thread(target=serve, name="hornbeam job", daemon=True).start()
