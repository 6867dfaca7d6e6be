"""The client's waiting for a cluster, which ends even if the workers are gone."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar

import dask
import distributed
from dask.utils import parse_timedelta
from distributed import Client
from distributed.utils import thread_state

from hornbeam._engine import HornbeamError

T = TypeVar("T")

POLL_SECONDS = 0.25


class WorkerLostError(Exception):
    """A worker has gone, or cannot be reached. The others may be able to go on without it."""


def client_or_default(client: Client | None) -> Client:
    if client is None:
        return distributed.get_client()
    if not isinstance(client, Client):
        raise TypeError(
            f"client must be a distributed.Client, or None, not {type(client).__name__}."
        )
    return client


def run_for(client: Client, work: Callable[[], T]) -> T:
    """What `work` gives or, for an asynchronous client, something to await for it."""
    if client.asynchronous:
        return asyncio.to_thread(work)  # type: ignore[return-value]
    if not hasattr(thread_state, "key"):
        return work()
    with distributed.worker_client():  # This task's thread may be the one that `work` needs.
        return work()


@contextmanager
def needing_partitions() -> Iterator[None]:
    try:
        yield
    except CancelledError as error:
        raise HornbeamError(
            "A partition of the data is gone, and Dask cannot compute it again. Scattered data is "
            "lost with its worker, so have the workers read it from storage."
        ) from error


async def _workers(client: Client) -> list[str]:
    """An empty cluster gets as long to find a worker as Dask gives a connection."""
    patience, began = dask.config.get("distributed.comm.timeouts.connect"), time.monotonic()
    while not (found := await client.nthreads()):
        if time.monotonic() - began > parse_timedelta(patience):
            raise HornbeamError(
                f"The cluster has had no workers for {patience}. Start some, and if they are slow "
                "to come, call client.wait_for_workers first."
            )
        await asyncio.sleep(POLL_SECONDS)
    return sorted(found)


def workers_of(client: Client) -> list[str]:
    return list(client.sync(_workers, client))


async def _all(client: Client, waits: Iterable[Awaitable[T]], needed: Collection[str]) -> list[T]:
    tasks = [asyncio.ensure_future(each) for each in waits]
    try:
        while tasks:
            done, pending = await asyncio.wait(
                tasks, timeout=POLL_SECONDS, return_when=asyncio.FIRST_EXCEPTION
            )
            for task in done:
                task.result()
            if not pending:
                break
            for address in set(needed) - set(await _workers(client)):
                raise WorkerLostError(f"the worker {address} left the cluster")
        return [task.result() for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def await_all(
    client: Client, waits: Iterable[Awaitable[T]], needed: Collection[str] = ()
) -> list[T]:
    """Raises at the first failure, and as soon as one of the `needed` workers leaves."""
    return list(client.sync(_all, client, waits, needed))


def results_of(client: Client, futures: list[Any], needed: Collection[str] = ()) -> list[Any]:
    async def gathered() -> Any:
        try:
            return await client.gather(futures)
        except CancelledError as error:  # Raised, it would pass for the end of this very wait.
            return error

    with needing_partitions():
        [results] = await_all(client, [gathered()], needed)
        if isinstance(results, CancelledError):
            raise results
    return list(results)
