"""The threads of one fit, which train its folds side by side."""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from hornbeam.config import config_context

T = TypeVar("T")
R = TypeVar("R")

_LEAST_CELLS_IN_TURN = 4_000_000  # From here, one fold keeps all threads busy, in less memory.


class Workers:
    """Runs jobs on threads. A job's result does not depend on how many there are."""

    def __init__(self, threads: int, cells: int) -> None:
        self._threads = threads
        self._most_at_once = 1 if cells >= _LEAST_CELLS_IN_TURN else threads
        self._pool = ThreadPoolExecutor(threads, "hornbeam-auto")
        self.is_stopping = False
        """Whether the fit has ended, as by Ctrl-C. A long job must look."""

    def map(self, function: Callable[[T], R], jobs: Sequence[T]) -> list[R]:
        """The result of each job. The threads that no job needs go to the jobs' kernels."""
        at_once = max(1, min(self._most_at_once, len(jobs)))

        def run(job: T) -> R:
            with config_context(nthread=self._threads // at_once):
                return function(job)

        return list(map(run, jobs) if at_once == 1 else self._pool.map(run, jobs))

    def close(self) -> None:
        self.is_stopping = True
        self._pool.shutdown(cancel_futures=True)


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs, since its last bits depend on its threads."""

    def __init__(self) -> None:
        self._lock, self._fits, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._fits:
                self._limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self._fits += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._limit.close()


@functools.cache
def _libraries() -> Any:
    return ThreadpoolController()


_SERIAL_BLAS = _SerialBlas()


@contextmanager
def open_workers(threads: int, cells: int) -> Iterator[Workers]:
    """The workers for a table of that many cells."""
    workers = Workers(threads, cells)
    with _SERIAL_BLAS, config_context(nthread=threads):
        try:
            yield workers
        finally:
            workers.close()
