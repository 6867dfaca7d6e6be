"""The thread pool: workers that wait in compiled code and claim tasks from a shared counter.

Numba's `parallel=True` does not survive `fork` or calls from two Python threads, and an executor
costs tens of microseconds a launch. Here a launch is a few atomic operations. The caller works
too, and waits only for tasks that were claimed, so a core that is busy elsewhere stalls nobody.

A pool is one int64 array with a cache line per row. Row 0 describes the job, the next two count
its tasks, and each worker then has a row of its own. The caller is worker 0.
"""

from collections.abc import Callable
from typing import Any, Concatenate, NewType, ParamSpec

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.runtime import c_api
from hornbeam._engine.runtime import intrinsics as machine
from hornbeam._engine.runtime.declarations import DECLARED, intrinsic
from hornbeam._engine.runtime.jit import inline, kernel

P = ParamSpec("P")
ThreadPool = NewType("ThreadPool", I64)

_LINE = 16  # Two cache lines, because processors fetch them in pairs.
_ENTRY, _ARGUMENTS, _TASKS, _THREADS, _FAILED, _DISMISSED, _LEAD = range(7)
_UNCLAIMED, _UNFINISHED, _WORKERS = _LINE, 2 * _LINE, 3 * _LINE
_ASLEEP, _LOCK, _TAKEN = range(3)
_THREADS_SHIFT = 40  # The count of unclaimed tasks has the job's number of threads above it.
_SPINS = 20_000  # A few hundred microseconds: longer than Python takes between two launches.


@inline
def size(pool: ThreadPool) -> int:
    """How many threads may work at once, the caller included."""
    return (len(pool) - _WORKERS) // _LINE


def narrowed(pool: ThreadPool, threads: int) -> ThreadPool:
    """The same pool, with jobs kept to so many threads. It does not keep the workers alive."""
    return ThreadPool(pool[: _WORKERS + threads * _LINE])


@inline
def span(task: int, tasks: int, items: int) -> tuple[int, int]:
    """The range of items that falls to one task, when all get an equal share."""
    return items * task // tasks, items * (task + 1) // tasks


def tasks_for(pool: ThreadPool, items: int, least: int = 16_384) -> int:
    """Enough tasks to keep the pool level, each with at least `least` items."""
    return max(1, min(items // least, 4 * size(pool)))


@inline
def _wake(pool: ThreadPool, worker: int) -> None:
    row = _WORKERS + worker * _LINE
    if machine.atomic_load(pool, row + _ASLEEP) and machine.atomic_swap(pool, row + _ASLEEP, 0):
        c_api.PyThread_release_lock(pool[row + _LOCK])


@inline
def _may_claim(unclaimed: int, worker: int) -> bool:
    return bool(unclaimed & ((1 << _THREADS_SHIFT) - 1) and worker < unclaimed >> _THREADS_SHIFT)


@inline
def _is_needed(pool: ThreadPool, worker: int) -> bool:
    if worker == 0:
        return bool(machine.atomic_load(pool, _UNFINISHED) == 0)
    has_work = _may_claim(machine.atomic_load(pool, _UNCLAIMED), worker)
    return bool(has_work or machine.atomic_load(pool, _DISMISSED))


@inline
def _wait(pool: ThreadPool, worker: int) -> None:
    """Spin, then sleep, until the caller's job is done or a worker has something to do."""
    row = _WORKERS + worker * _LINE
    spins = 0
    while not _is_needed(pool, worker):
        machine.pause()
        spins += 1
        if spins > _SPINS:
            spins = 0
            machine.atomic_swap(pool, row + _ASLEEP, 1)
            # Whoever clears the flag owes one release of the lock, unless it is the sleeper.
            if not (_is_needed(pool, worker) and machine.atomic_swap(pool, row + _ASLEEP, 0)):
                c_api.PyThread_acquire_lock(pool[row + _LOCK], True)


@inline
def _take(pool: ThreadPool, worker: int) -> int:
    """The task for a claim. Each worker has a run of them, and helps with others' only afterwards.

    So from one launch to the next, it mostly meets the rows that are in its own cache.
    """
    while True:
        start, stop = span(worker, pool[_THREADS], pool[_TASKS])
        task = start + machine.atomic_add(pool, _WORKERS + worker * _LINE + _TAKEN, 1)
        if task < stop:
            return int(task)
        worker = (worker + 1) % pool[_THREADS]


@inline
def _work(pool: ThreadPool, worker: int) -> None:
    unclaimed = machine.atomic_load(pool, _UNCLAIMED)
    while _may_claim(unclaimed, worker):
        if machine.compare_and_swap(pool, _UNCLAIMED, unclaimed, unclaimed - 1):
            # The job cannot end before this task does, so its description is safe to read.
            if machine.call_address(pool[_ENTRY], pool[_ARGUMENTS], _take(pool, worker), worker):
                pool[_FAILED] = 1
            if machine.atomic_add(pool, _UNFINISHED, -1) == 1:
                _wake(pool, 0)
        unclaimed = machine.atomic_load(pool, _UNCLAIMED)


def _entry_to(body: Callable[..., None]) -> Callable[[tuple[Any, ...]], int]:
    """An intrinsic that gives the address of a C entry to `body`, for arguments like these.

    The entry takes the address of the arguments, the task and the worker. It returns 0, unless
    `body` raises an exception.
    """

    @intrinsic
    def entry_to_body(arguments: tuple[Any, ...]) -> Any: ...

    DECLARED.task_bodies[entry_to_body] = body
    return entry_to_body


@_entry_to
def _lead(tasks: int, worker: int, pool: ThreadPool) -> None:
    """The caller's part in a shared job. A pool holds its address, so no kernel has a copy."""
    threads = pool[_THREADS] = min(size(pool), tasks)
    for other in range(threads):
        pool[_WORKERS + other * _LINE + _TAKEN] = 0
    machine.atomic_swap(pool, _UNFINISHED, tasks)
    machine.atomic_swap(pool, _UNCLAIMED, threads << _THREADS_SHIFT | tasks)
    for other in range(1, threads):
        _wake(pool, other)
    _work(pool, worker)
    _wait(pool, worker)


@inline
def _run(pool: ThreadPool, tasks: int, entry: int, arguments: int) -> None:
    failed = 0
    if tasks <= 1 or size(pool) == 1:
        for task in range(tasks):
            failed |= machine.call_address(entry, arguments, task, 0)
    else:
        pool[_ENTRY], pool[_ARGUMENTS], pool[_TASKS], pool[_FAILED] = entry, arguments, tasks, 0
        machine.call_address(pool[_LEAD], machine.stack_copy((pool,)), tasks, 0)
        failed = pool[_FAILED]
    if failed:
        raise RuntimeError


def _named_after(body: Callable[..., None], function: Callable[..., None]) -> Callable[..., None]:
    for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(function, attribute, getattr(body, attribute))
    return function


def _launcher(body: Callable[..., None]) -> Callable[..., None]:
    entry_to_body = _entry_to(body)

    def launch(pool: ThreadPool, tasks: int, *arguments: Any) -> None:
        _run(pool, tasks, entry_to_body(arguments), machine.stack_copy(arguments))

    return _named_after(body, launch)


def parallel(
    body: Callable[Concatenate[int, int, P], None],
) -> Callable[Concatenate[ThreadPool, int, P], None]:
    """Turn `body(task, worker, ...)` into a kernel `(pool, tasks, ...)` that runs every task.

    Tasks run in no set order. `worker` is below `size(pool)`, and picks a thread's scratch space.
    """
    return kernel(_launcher(body))


def parallel_step(
    body: Callable[Concatenate[int, int, P], None],
) -> Callable[Concatenate[ThreadPool, int, P], None]:
    """Like `parallel`, for a kernel to call, so that Python does not come between its steps."""
    return inline(_launcher(body))


def new_pool(threads: int) -> ThreadPool:
    """A pool with no workers yet. For several threads, call `open_pool`, and `serve` on each."""
    return ThreadPool(np.zeros(_WORKERS + threads * _LINE, np.int64))


@kernel
def open_pool(pool: ThreadPool) -> None:
    pool[_LEAD] = _lead((pool,))
    for worker in range(size(pool)):
        lock = c_api.PyThread_allocate_lock()
        c_api.PyThread_acquire_lock(lock, True)
        pool[_WORKERS + worker * _LINE + _LOCK] = lock


@kernel
def serve(pool: ThreadPool, worker: int) -> None:
    """Run tasks as they come, until the pool is dismissed."""
    while not machine.atomic_load(pool, _DISMISSED):
        _work(pool, worker)
        _wait(pool, worker)


@kernel
def dismiss(pool: ThreadPool) -> None:
    machine.atomic_swap(pool, _DISMISSED, 1)
    for worker in range(1, size(pool)):
        _wake(pool, worker)


@kernel
def close_pool(pool: ThreadPool) -> None:
    """Free the locks of a pool whose workers have all returned."""
    for worker in range(size(pool)):
        c_api.PyThread_free_lock(pool[_WORKERS + worker * _LINE + _LOCK])
