"""The threads behind a pool: how many, and when they start and stop.

Each Python thread has a pool of its own, so callers never wait for each other. The workers stop
when their owner ends, and a forked child starts afresh.
"""

import functools
import os
import threading
import weakref

from hornbeam._engine.config import CONFIG
from hornbeam._engine.runtime import parallel
from hornbeam._engine.runtime.parallel import ThreadPool

SINGLE_THREAD = parallel.new_pool(1)
_owned = threading.local()


class _Workers:
    def __init__(self, threads: int) -> None:
        self.process = os.getpid()
        self.pool = parallel.new_pool(threads)
        # A rehearsal compiles everything here, since a finalizer may run in the middle of
        # another compilation, or at exit.
        rehearsal = parallel.new_pool(1)
        parallel.open_pool(rehearsal)
        parallel.dismiss(rehearsal)
        parallel.serve(rehearsal, 0)
        parallel.close_pool(rehearsal)

        parallel.open_pool(self.pool)
        started: list[threading.Thread] = []
        weakref.finalize(self, _stop, self.pool, started, self.process)
        for worker in range(1, threads):
            thread = threading.Thread(
                target=parallel.serve, args=(self.pool, worker), name="hornbeam", daemon=True
            )
            thread.start()
            started.append(thread)


def _stop(pool: ThreadPool, threads: list[threading.Thread], process: int) -> None:
    if process == os.getpid():
        parallel.dismiss(pool)
        for thread in threads:
            thread.join()
        # Ctrl-C during a start leaves a worker that is not listed, and may still use its lock.
        if len(threads) == parallel.size(pool) - 1:
            parallel.close_pool(pool)


@functools.cache
def _default_threads(process: int) -> int:
    import joblib  # It reads affinity and cgroup quotas, and is slow to import.

    available = int(joblib.cpu_count())
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(available, int(limit)) if limit.isdecimal() and int(limit) else available


def count_threads(nthread: int) -> int:
    asked = nthread if nthread > 0 else CONFIG.get().nthread
    return asked if asked > 0 else _default_threads(os.getpid())


def get_thread_pool(nthread: int) -> ThreadPool:
    """The calling thread's pool. Use it for one operation, and never from another thread."""
    process, threads = os.getpid(), count_threads(nthread)
    if threads == 1:
        return SINGLE_THREAD
    by_size: dict[int, _Workers] = vars(_owned).setdefault("by_size", {})
    if threads not in by_size or by_size[threads].process != process:
        by_size[threads] = _Workers(threads)
    return by_size[threads].pool
