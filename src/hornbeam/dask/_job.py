"""The client's side of a job: sessions on the workers, opened anew whenever one is lost."""

import asyncio
import pickle
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

from distributed import Client, KilledWorker
from distributed.protocol.pickle import dumps

import hornbeam
from hornbeam._engine import BatchLayout, HornbeamError, warn
from hornbeam.config import get_config
from hornbeam.dask._matrix import DaskDMatrix
from hornbeam.dask._session import CLOSE, COMMAND, Reply, open_session
from hornbeam.dask._share import Share
from hornbeam.dask._trainer import Task, Trainer
from hornbeam.dask._waiting import (
    POLL_SECONDS,
    WorkerLostError,
    await_all,
    needing_partitions,
    results_of,
    workers_of,
)

T = TypeVar("T")

_MOST_ATTEMPTS = 4  # At one step. A step that kills its workers would go on doing so.
_CLOSING_SECONDS = 1.0


class Job:
    """Each worker holds one run of the rows of every matrix. A `ref` comes before its users."""

    schema: BatchLayout

    def __init__(self, client: Client, matrices: list[DaskDMatrix], task: Task) -> None:
        self._client, self._matrices, self._task = client, matrices, task
        self._sessions: dict[str, Any] = {}  # The future of each worker's.
        self._checksums: list[list[int]] | None = None
        self._warned: set[str] = set()
        self.generation = 0
        """Rises whenever the workers start afresh, and so have no model."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def attempt(self, step: Callable[[], T]) -> T:
        """Run a step that calls the workers, again if one of them is lost in it."""
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            try:
                if not self._sessions:
                    with needing_partitions():
                        self._open()
                return step()
            except (WorkerLostError, KilledWorker) as error:
                cause = str(error).rstrip(".")
            self._close()
            if attempt < _MOST_ATTEMPTS:
                warn(f"Training goes on from its last finished round: {cause}.")
                time.sleep(attempt * POLL_SECONDS)  # For the scheduler to notice.
        raise HornbeamError(
            f"Training lost a worker {_MOST_ATTEMPTS} times without finishing a round: {cause}. "
            "If they run out of memory, add workers or use a DaskQuantileDMatrix."
        )

    def call(self, method: Callable[..., T], *arguments: Any) -> T:
        """Run a method of `Trainer` on every worker, and return what the first one's gave."""
        message = pickle.dumps((method, arguments))
        asked = [self._ask(address, message) for address in self._sessions]
        replies = await_all(self._client, asked, self._sessions)
        for text in (text for reply in replies for text in reply.warnings):
            if text not in self._warned:
                self._warned.add(text)
                warn(text)
        result: T = replies[0].result
        return result

    async def _tell(self, address: str, operation: str, **more: Any) -> Any:
        message = {"op": operation, "key": self._sessions[address].key, **more}
        try:
            return await self._client.scheduler.proxy(msg=message, worker=address)
        except (OSError, RuntimeError) as error:
            raise WorkerLostError(f"the worker {address} cannot be reached ({error})") from None

    async def _ask(self, address: str, message: bytes) -> Reply:
        reply: Reply = pickle.loads(await self._tell(address, COMMAND, message=message))
        if reply.error is not None:
            raise reply.error
        return reply

    def _open(self) -> None:
        client, name = self._client, f"hornbeam-{uuid.uuid4().hex}"
        peers = [(each, f"{name}-{rank}") for rank, each in enumerate(self._lined_up())]
        for rank, (address, key) in enumerate(peers):
            shares = [self._share(matrix, rank, len(peers)) for matrix in self._matrices]
            parts = [
                {
                    field: [matrix._futures[field][piece.partition] for piece in pieces]
                    for field, pieces in share.pieces.items()
                }
                for matrix, share in zip(self._matrices, shares, strict=True)
            ]
            plan = dumps((rank, peers, self._task, shares, get_config()))
            self._sessions[address] = client.submit(
                open_session, hornbeam.__version__, plan, parts, key=key, workers=[address]
            )
        results_of(client, list(self._sessions.values()), self._sessions)
        self.generation += 1
        self.schema, checksums = self.call(Trainer.load)
        if self._checksums not in (None, checksums):
            raise HornbeamError(
                "A worker was lost, and the partitions that Dask computed again hold other rows "
                "than before, or hold them in another order. Seed any sampling, or write the data "
                "to storage and read it from there."
            )
        self._checksums = checksums

    def _share(self, matrix: DaskDMatrix, rank: int, workers: int) -> Share:
        reference = getattr(matrix, "ref", None)
        place = None if reference is None else self._matrices.index(reference)
        return Share(matrix._reading(), matrix._pieces(rank, workers), place)

    def _lined_up(self) -> list[str]:
        """The workers, each where it already holds the most of the training rows, if it can be."""
        free, matrix = workers_of(self._client), self._matrices[self._task.train]
        futures, count, chosen = matrix._futures["data"], len(free), []
        holders = self._client.who_has(futures)
        for rank in range(count):
            held = Counter[str]()
            for piece in matrix._pieces(rank, count)["data"]:
                addresses = holders.get(futures[piece.partition].key, ())
                held.update(dict.fromkeys(addresses, piece.stop - piece.start))
            chosen.append(max(free, key=held.__getitem__))
            free.remove(chosen[-1])
        return chosen

    def _close(self) -> None:
        """A worker that does not hear this ends its session when the future goes."""

        async def close_all() -> None:
            present = await self._client.nthreads()
            closing = [self._tell(each, CLOSE) for each in opened if each in present]
            await asyncio.gather(*closing, return_exceptions=True)

        opened = [address for address, each in self._sessions.items() if each.status == "finished"]
        if opened:
            with suppress(OSError, RuntimeError):
                self._client.sync(close_all, callback_timeout=_CLOSING_SECONDS)
        for future in self._sessions.values():
            future.release()
        self._sessions = {}
