"""The thread pool: workers that wait in compiled code and claim tasks from a shared counter.

Numba's `parallel=True` does not survive `fork` or calls from two Python threads, and an executor
costs tens of microseconds a launch. Here a launch is a few atomic operations. The caller works
too, and waits only for tasks that were claimed, so a core that is busy elsewhere stalls nobody.

A pool is one int64 array with a cache line per row. Row 0 describes the job, the next two count
its tasks, and each thread then has a seat.
"""

from collections.abc import Callable
from typing import Any, Concatenate, NewType, ParamSpec

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hornbeam._engine.arrays import I64
from hornbeam._engine.runtime import intrinsics as machine
from hornbeam._engine.runtime.jit import callee, inline, kernel

P = ParamSpec("P")
ThreadPool = NewType("ThreadPool", I64)

_LINE = 16  # Two cache lines, because processors fetch them in pairs.
_ENTRY, _ARGUMENTS, _TASKS, _FAILED, _DISMISSED, _LEAD = range(6)
_UNCLAIMED, _UNFINISHED, _SEATS = _LINE, 2 * _LINE, 3 * _LINE
_ASLEEP, _LOCK, _TAKEN = range(3)
_SPINS = 20_000  # A few hundred microseconds: longer than Python takes between two launches.

_INT64 = ir.IntType(64)
_ENTRY_TYPE = ir.FunctionType(_INT64, [_INT64, _INT64, _INT64])


@inline
def size(pool: ThreadPool) -> int:
    """How many threads may work at once, the caller included."""
    return (len(pool) - _SEATS) // _LINE


@inline
def span(task: int, tasks: int, items: int) -> tuple[int, int]:
    """The range of items that falls to one task, when all get an equal share."""
    return items * task // tasks, items * (task + 1) // tasks


def tasks_for(pool: ThreadPool, items: int, least: int = 16_384) -> int:
    """Enough tasks to keep the pool level, each with at least `least` items."""
    return max(1, min(items // least, 4 * size(pool)))


@machine.define
def _enter(_: Any, entry: Any, arguments: Any, task: Any, worker: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _ENTRY_TYPE.as_pointer()), values[1:])

    return types.int64(types.int64, types.int64, types.int64, types.int64), emit


@inline
def _wake(pool: ThreadPool, worker: int) -> None:
    seat = _SEATS + worker * _LINE
    if machine.atomic_load(pool, seat + _ASLEEP) and machine.atomic_swap(pool, seat + _ASLEEP, 0):
        machine.release_lock(pool[seat + _LOCK])


@inline
def _is_needed(pool: ThreadPool, worker: int) -> bool:
    if worker == 0:
        return bool(machine.atomic_load(pool, _UNFINISHED) == 0)
    return bool(machine.atomic_load(pool, _UNCLAIMED) | machine.atomic_load(pool, _DISMISSED))


@inline
def _wait(pool: ThreadPool, worker: int) -> None:
    """Spin, then sleep, until the caller's job is done or a worker has something to do."""
    seat = _SEATS + worker * _LINE
    spins = 0
    while not _is_needed(pool, worker):
        machine.pause()
        spins += 1
        if spins > _SPINS:
            spins = 0
            machine.atomic_swap(pool, seat + _ASLEEP, 1)
            # Whoever clears the flag owes one release of the lock, unless it is the sleeper.
            if not (_is_needed(pool, worker) and machine.atomic_swap(pool, seat + _ASLEEP, 0)):
                machine.acquire_lock(pool[seat + _LOCK], 1)


@inline
def _take(pool: ThreadPool, worker: int) -> int:
    """The task for a claim. Each worker has a run of them, and helps with others' only afterwards.

    So from one launch to the next, it mostly meets the rows that are in its own cache.
    """
    while True:
        start, stop = span(worker, size(pool), pool[_TASKS])
        task = start + machine.atomic_add(pool, _SEATS + worker * _LINE + _TAKEN, 1)
        if task < stop:
            return int(task)
        worker = (worker + 1) % size(pool)


@inline
def _work(pool: ThreadPool, worker: int) -> None:
    unclaimed = machine.atomic_load(pool, _UNCLAIMED)
    while unclaimed > 0:
        if machine.compare_and_swap(pool, _UNCLAIMED, unclaimed, unclaimed - 1):
            # The job cannot end before this task does, so its description is safe to read.
            if _enter(pool[_ENTRY], pool[_ARGUMENTS], _take(pool, worker), worker):
                pool[_FAILED] = 1
            if machine.atomic_add(pool, _UNFINISHED, -1) == 1:
                _wake(pool, 0)
        unclaimed = machine.atomic_load(pool, _UNCLAIMED)


def _entry_to(body: Callable[..., None]) -> Callable[..., Any]:
    """An intrinsic that gives the address of a C entry to `body`, for arguments like these."""
    dispatcher = callee(body)

    def entry_to(_: Any, arguments: Any) -> Any:
        compiled = dispatcher.get_compile_result(types.void(types.int64, types.int64, *arguments))

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            entry = ir.Function(builder.module, _ENTRY_TYPE, f"{builder.function.name}.entry")
            entry.linkage = "internal"
            inner = ir.IRBuilder(entry.append_basic_block())
            address, task, worker = entry.args
            stored = inner.load(inner.inttoptr(address, values[0].type.as_pointer()))
            loaded = cgutils.unpack_tuple(inner, stored)
            context.add_linking_libs([compiled.library])
            status, _ = context.call_internal_no_propagate(
                inner, compiled.fndesc, compiled.signature, [task, worker, *loaded]
            )
            inner.ret(inner.zext(status.is_error, _INT64))
            return builder.ptrtoint(entry, _INT64)

        return types.int64(arguments), emit

    return machine.define(entry_to)


@machine.define
def _store(_: Any, arguments: Any) -> Any:
    """The address of a copy of a tuple, which lasts until the calling function returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, values[0]), _INT64)

    return types.int64(arguments), emit


@_entry_to
def _lead(tasks: int, worker: int, pool: ThreadPool) -> None:
    """The caller's part in a shared job. A pool holds its address, so no kernel has a copy."""
    for other in range(size(pool)):
        pool[_SEATS + other * _LINE + _TAKEN] = 0
    machine.atomic_swap(pool, _UNFINISHED, tasks)
    machine.atomic_swap(pool, _UNCLAIMED, tasks)
    for other in range(1, size(pool)):
        if other < tasks:
            _wake(pool, other)
    _work(pool, worker)
    _wait(pool, worker)


@inline
def _run(pool: ThreadPool, tasks: int, entry: int, arguments: int) -> None:
    failed = 0
    if tasks == 1 or size(pool) == 1:
        for task in range(tasks):
            failed |= _enter(entry, arguments, task, 0)
    else:
        pool[_ENTRY], pool[_ARGUMENTS], pool[_TASKS], pool[_FAILED] = entry, arguments, tasks, 0
        _enter(pool[_LEAD], _store((pool,)), tasks, 0)
        failed = pool[_FAILED]
    if failed:
        raise RuntimeError("a compiled task raised an exception; this is a bug in hornbeam")


def _launcher(body: Callable[..., None]) -> Callable[..., None]:
    entry_to_body = _entry_to(body)

    def launch(pool: ThreadPool, tasks: int, *arguments: Any) -> None:
        _run(pool, tasks, entry_to_body(arguments), _store(arguments))

    launch.__module__, launch.__qualname__ = body.__module__, f"{body.__name__}.launch"
    launch.__doc__ = body.__doc__
    return launch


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
    """A pool with empty seats. One of several threads needs `open_team`, then its workers."""
    return ThreadPool(np.zeros(_SEATS + threads * _LINE, np.int64))


@kernel
def open_pool(pool: ThreadPool) -> None:
    pool[_LEAD] = _lead((pool,))
    for worker in range(size(pool)):
        lock = machine.new_lock()
        machine.acquire_lock(lock, 1)
        pool[_SEATS + worker * _LINE + _LOCK] = lock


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
        machine.free_lock(pool[_SEATS + worker * _LINE + _LOCK])
