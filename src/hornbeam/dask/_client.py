"""Waiting for a cluster from its client, which never hangs in silence."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import dask
import distributed
from dask.utils import parse_timedelta
from distributed import Client
from distributed.utils import thread_state

from hornbeam._collective import WorkerLostError
from hornbeam._engine import HornbeamError, warn

T = TypeVar("T")

_POLL_SECONDS = 0.5
_STALL_POLLS = 20  # Counted in polls, so that a stall of the client or scheduler blames no worker.
_PAUSED = "Dask has paused the worker {}, which is short of memory"


def client_or_default(client: Client | None) -> Client:
    """The given client, checked, or else Dask's default one."""
    if client is None:
        return distributed.get_client()
    if not isinstance(client, Client):
        raise TypeError(
            f"client must be a distributed.Client, or None, not {type(client).__name__}."
        )
    return client


def run_blocking(client: Client, work: Callable[[], T]) -> T:
    """Run a function that waits for the cluster. An asynchronous client gets an awaitable."""
    if client.asynchronous:
        return asyncio.to_thread(work)  # type: ignore[return-value]
    if not hasattr(thread_state, "key"):
        return work()
    with distributed.worker_client():  # This task's thread may be the one that `work` needs.
        return work()


@contextmanager
def lost_partition_errors() -> Iterator[None]:
    """Explain the error with which Dask cancels a task whose input is lost for good."""
    try:
        yield
    except CancelledError as error:
        raise HornbeamError(
            "A partition of the data is gone, and Dask cannot compute it again. Scattered data is "
            "lost with its worker, so have the workers read it from storage."
        ) from error


def _worker_info(client: Client, any_running: bool = False) -> dict[str, dict[str, Any]]:
    """The scheduler's record of each worker, once it has one or, if asked, one that is running.

    The cluster gets as long for that as Dask gives a connection.
    """
    timeout, began = dask.config.get("distributed.comm.timeouts.connect"), time.monotonic()
    while True:
        workers: dict[str, dict[str, Any]] = client.sync(client.scheduler.identity)["workers"]
        statuses = {info["status"] for info in workers.values()}
        if "running" in statuses or (workers and not any_running):
            return workers
        if time.monotonic() - began > parse_timedelta(timeout):
            break
        time.sleep(_POLL_SECONDS)
    if "paused" in statuses:
        raise HornbeamError(
            f"Every worker has been paused for {timeout}, since they are short of memory. Add "
            "workers, or raise their memory limit."
        )
    raise HornbeamError(
        f"The cluster has had no workers for {timeout}. Start some, and if they are slow to come, "
        "call client.wait_for_workers first."
    )


def running_workers(client: Client) -> list[str]:
    """The addresses of the workers that take tasks, with a warning of each that is paused."""
    workers = _worker_info(client, any_running=True)
    for address, info in workers.items():
        if info["status"] == "paused":
            warn(f"{_PAUSED.format(address)}. Training goes on without it.")
    return sorted(address for address, info in workers.items() if info["status"] == "running")


class _WorkerMonitor:
    """Notices the workers that leave, stop answering or stay paused during one wait.

    `needed` has those that the wait cannot end without, and None stands for any of the cluster's.
    A pause holds up only tasks, and `has_tasks` says whether a worker may have some.
    """

    def __init__(
        self, client: Client, needed: Collection[str] | None, has_tasks: Callable[[str], bool]
    ) -> None:
        self._client, self._needed, self._has_tasks = client, needed, has_tasks
        self._heartbeats: dict[str, float] = {}
        self._silent_polls, self._paused_polls = Counter[str](), Counter[str]()

    def poll(self) -> None:
        workers = _worker_info(self._client)
        if gone := set(self._needed or ()) - set(workers):
            raise WorkerLostError(f"the worker {min(gone)} left the cluster")
        for address, info in workers.items():
            self._check_heartbeat(address, info["last_seen"])
            self._check_pause(address, info["status"] == "paused" and self._has_tasks(address))

    def _check_heartbeat(self, address: str, last_seen: float) -> None:
        if last_seen != self._heartbeats.get(address):
            self._heartbeats[address], self._silent_polls[address] = last_seen, 0
            return
        self._silent_polls[address] += 1
        if self._silent_polls[address] == _STALL_POLLS:
            warn(
                f"The worker {address} has not answered for {_STALL_POLLS * _POLL_SECONDS:g} s, "
                "and may be paused or swapping. What needs it waits until it does, or until Dask "
                "drops it after distributed.scheduler.worker-ttl. End it to go on without it."
            )

    def _check_pause(self, address: str, is_paused: bool) -> None:
        self._paused_polls[address] = self._paused_polls[address] + 1 if is_paused else 0
        if self._paused_polls[address] != _STALL_POLLS:
            return
        if self._needed is not None:
            raise WorkerLostError(_PAUSED.format(address))
        warn(f"{_PAUSED.format(address)}. Its tasks wait until it resumes.")


def wait_for(
    client: Client,
    awaitables: Iterable[Awaitable[T]],
    needed: Collection[str] | None,
    has_tasks: Callable[[str], bool],
) -> list[T]:
    """Await these on the client's event loop, up to the first error, and monitor the workers."""

    async def gather() -> list[T]:
        tasks = [asyncio.ensure_future(each) for each in awaitables]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    monitor = _WorkerMonitor(client, needed, has_tasks)
    results = asyncio.run_coroutine_threadsafe(gather(), client.loop.asyncio_loop)
    try:
        while not wait([results], _POLL_SECONDS).done:
            monitor.poll()
        return results.result()
    finally:
        results.cancel()


def results_of(client: Client, futures: list[Any], pinned: dict[str, Any] | None = None) -> Any:
    """Fetch the results of tasks. `pinned` has the futures that must run on given workers."""

    async def gather() -> Any:
        try:
            return await client.gather(futures)
        except CancelledError as error:  # Raised here, it would pass for a cancelled wait.
            return error

    def has_tasks(address: str) -> bool:
        return pinned is None or (address in pinned and not pinned[address].done())

    with lost_partition_errors():
        [results] = wait_for(client, [gather()], pinned, has_tasks)
        if isinstance(results, CancelledError):
            raise results
    return results
