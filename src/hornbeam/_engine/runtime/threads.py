"""The threads behind a pool: how many, and when they start and stop.

Each Python thread has pools of its own, so callers never wait for each other. A pool's workers stop
once nothing refers to it, and a forked child starts afresh.
"""

import functools
import math
import os
import threading
import weakref
from pathlib import Path

from hornbeam._engine.config import CONFIG
from hornbeam._engine.runtime import parallel
from hornbeam._engine.runtime.parallel import ThreadPool

SINGLE_THREAD = parallel.new_pool(1)
_CGROUP = Path("/sys/fs/cgroup")


def _start_pool(threads: int) -> ThreadPool:
    # Load the pool's kernels here, since a finalizer may run during a compilation, or at exit.
    trial = parallel.new_pool(1)
    parallel.open_pool(trial)
    parallel.dismiss(trial)
    parallel.serve(trial, 0)
    parallel.close_pool(trial)

    state = parallel.new_pool(threads)
    parallel.open_pool(state)
    # The workers hold the array, and callers a view of it, whose end stops the workers.
    pool, started = ThreadPool(state.view()), list[threading.Thread]()
    weakref.finalize(pool, _stop_pool, state, started, os.getpid())
    for worker in range(1, threads):
        thread = threading.Thread(
            target=parallel.serve, args=(state, worker), name="hornbeam", daemon=True
        )
        thread.start()
        started.append(thread)
    return pool


def _stop_pool(pool: ThreadPool, threads: list[threading.Thread], process: int) -> None:
    if process == os.getpid():
        parallel.dismiss(pool)
        for thread in threads:
            thread.join()
        # Ctrl-C during a start leaves a worker that is not listed, and may still use its lock.
        if len(threads) == parallel.size(pool) - 1:
            parallel.close_pool(pool)


def _cpu_quota() -> float:
    """How many cores' time the container allows, from version 2 or 1 of Linux's cgroups."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = " ".join((_CGROUP / name).read_text() for name in names).split()
            return int(quota) / int(period) if quota.isdecimal() else math.inf
        except (OSError, ValueError):
            continue
    return math.inf


@functools.cache
def _default_threads(process: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, _cpu_quota()]
    for name in ("OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
        limit = os.environ.get(name, "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit):
            limits.append(int(limit))
    return math.ceil(min(limits))


def count_threads(nthread: int) -> int:
    """The number of threads that `nthread` stands for. Up to 0, it is the global setting."""
    asked = nthread if nthread > 0 else CONFIG.get().nthread
    return asked if asked > 0 else _default_threads(os.getpid())


class _OwnPools(threading.local):
    """One Python thread's pools. It keeps that of the default size, and the last other one."""

    def __init__(self) -> None:
        self.alive = weakref.WeakValueDictionary[tuple[int, int], ThreadPool]()
        self.default = self.other = SINGLE_THREAD


_OWN = _OwnPools()


def get_thread_pool(nthread: int) -> ThreadPool:
    """The calling thread's pool. Use it for one operation, and never from another thread."""
    process, threads = os.getpid(), count_threads(nthread)
    if threads == 1:
        return SINGLE_THREAD
    pool = _OWN.alive.get((process, threads))
    if pool is None:
        pool = _OWN.alive[process, threads] = _start_pool(threads)
    if threads == _default_threads(process):
        _OWN.default = pool
    else:
        _OWN.other = pool
    return pool
