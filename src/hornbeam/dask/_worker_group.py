"""The client's side of a training session: Dask's workers as a `WorkerGroup`."""

import asyncio
import pickle
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from distributed import Client, KilledWorker
from distributed.protocol.pickle import dumps

import hornbeam
from hornbeam._api.booster import Metric, Objective
from hornbeam._collective import WorkerLostError
from hornbeam._distributed.shards import Shard, ShardData
from hornbeam._distributed.worker import Command, Reply, TrainingSpec
from hornbeam.config import get_config
from hornbeam.dask._client import lost_partition_errors, results_of, running_workers, wait_for
from hornbeam.dask._matrix import DaskDMatrix, DaskQuantileDMatrix
from hornbeam.dask._session import CLOSE, COMMAND, SessionSetup, open_session, reserve_worker

DaskEvals = Sequence[tuple[DaskDMatrix, str]]

_CLOSING_SECONDS = 1.0


class DaskWorkerGroup:
    """A session on each running worker, which holds its shard of every matrix."""

    def __init__(
        self,
        client: Client,
        dtrain: DaskDMatrix,
        evals: DaskEvals,
        objective: Objective | None,
        metric: Metric | None,
    ) -> None:
        self._client, self._dtrain = client, dtrain
        self._matrices: list[DaskDMatrix] = []
        train = self._index_of(dtrain)
        indexed = [(self._index_of(matrix), name) for matrix, name in evals]
        self._spec = TrainingSpec(train, indexed, objective, metric)
        self._sessions: dict[str, Any] = {}  # Their futures, by address in rank order.
        self._reservations: list[Any] = []

    def _index_of(self, matrix: DaskDMatrix) -> int:
        """A matrix's index among those that the workers read. A new one comes after its `ref`."""
        if matrix not in self._matrices:
            self._reference_of(matrix)
            self._matrices.append(matrix)
        return self._matrices.index(matrix)

    def _reference_of(self, matrix: DaskDMatrix) -> int | None:
        if isinstance(matrix, DaskQuantileDMatrix) and matrix.ref is not None:
            return self._index_of(matrix.ref)
        return None

    def start(self) -> None:
        try:
            with lost_partition_errors():
                self._submit_sessions()
            results_of(self._client, list(self._sessions.values()), self._sessions)
        except KilledWorker as error:
            raise WorkerLostError(str(error)) from None

    def _submit_sessions(self) -> None:
        client, name = self._client, uuid.uuid4().hex
        addresses = self._ranked_workers()
        peers = [(each, f"hornbeam-shard-{name}-{rank}") for rank, each in enumerate(addresses)]
        for rank, (address, key) in enumerate(peers):
            reservation = f"hornbeam-training-{name}-{rank}"
            self._reservations.append(
                client.submit(reserve_worker, key, key=reservation, workers=[address])
            )
            shards, data = self._shards(rank, len(peers))
            setup = dumps(SessionSetup(rank, peers, self._spec, shards, get_config()))
            self._sessions[address] = client.submit(
                open_session, hornbeam.__version__, setup, data, key=key, workers=[address]
            )

    def _ranked_workers(self) -> list[str]:
        """A worker for each rank: of those left, the one that has most of that rank's rows."""
        unranked, ranked = running_workers(self._client), []
        futures, count = self._dtrain._futures["data"], len(unranked)
        holders = self._client.who_has(futures)
        for rank in range(count):
            held = Counter[str]()
            for rows in self._dtrain._partitioning.slices(rank, count)["data"]:
                for address in holders.get(futures[rows.partition].key, ()):
                    held[address] += rows.stop - rows.start
            ranked.append(max(unranked, key=lambda address: held[address]))
            unranked.remove(ranked[-1])
        return ranked

    def _shards(self, rank: int, workers: int) -> tuple[list[Shard], list[ShardData]]:
        """One worker's shard of each matrix, and the futures of the partitions that it reads."""
        shards, data = [], []
        for matrix in self._matrices:
            slices = matrix._partitioning.slices(rank, workers)
            shards.append(Shard(matrix._options(), slices, self._reference_of(matrix)))
            data.append(
                {
                    field: [futures[rows.partition] for rows in slices[field]]
                    for field, futures in matrix._futures.items()
                }
            )
        return shards, data

    def execute(self, command: Command) -> list[Reply]:
        message = pickle.dumps(command)
        replies = [self._reply_of(address, message) for address in self._sessions]
        # A session has a thread of its own, which goes on even if Dask pauses the worker's tasks.
        return wait_for(self._client, replies, self._sessions, has_tasks=lambda address: False)

    async def _reply_of(self, address: str, message: bytes) -> Reply:
        answer = await self._send(address, COMMAND, message=message)
        reply: Reply | Exception = pickle.loads(answer)
        if isinstance(reply, Exception):
            raise reply
        return reply

    async def _send(self, address: str, handler: str, **arguments: Any) -> Any:
        """Call a session's handler through the scheduler, since a client may not reach workers."""
        message = {"op": handler, "key": self._sessions[address].key, **arguments}
        try:
            return await self._client.scheduler.proxy(msg=message, worker=address)
        except (OSError, RuntimeError) as error:
            raise WorkerLostError(f"the worker {address} cannot be reached ({error})") from None

    def stop(self) -> None:
        """Close the sessions. One that does not hear it ends when its future is released."""

        async def close_all() -> None:
            present = await self._client.nthreads()
            closing = [self._send(each, CLOSE) for each in opened if each in present]
            await asyncio.gather(*closing, return_exceptions=True)

        opened = [address for address, each in self._sessions.items() if each.status == "finished"]
        if opened:
            with suppress(OSError, RuntimeError):
                self._client.sync(close_all, callback_timeout=_CLOSING_SECONDS)
        for future in [*self._sessions.values(), *self._reservations]:
            future.release()
        self._sessions, self._reservations = {}, []
