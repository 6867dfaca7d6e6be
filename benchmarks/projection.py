"""Project the speed-up on many threads from one core, and print a Markdown table.

Every task of every parallel loop is timed, and dealt to the idlest of N imagined threads. Memory
bandwidth and traffic between cores are left out, so the projection is an upper bound. Times are the
thread's own, so other processes do not count. It replaces the thread pools, and so needs a process
to itself.
"""

import argparse
import ctypes
import heapq
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import hornbeam
from benchmarks.libraries import XGBoostLike
from benchmarks.workloads import WORKLOADS
from hornbeam._engine.runtime import parallel, threads
from hornbeam._engine.runtime.intrinsics import call_address, stack_words, words_at
from hornbeam._engine.runtime.jit import inline, kernel

_THREADS = 2, 4, 8, 16, 32
_CLOCK, _LOG, _LAST_READ, _ABSENT = range(8, 12)  # Spare words of a pool's first row.
_WALL_CLOCK, _THREAD_CLOCK = time.CLOCK_MONOTONIC, time.CLOCK_THREAD_CPUTIME_ID
_LEAST_ABSENCE = 100_000  # Nanoseconds.
_LOG_WORDS = 2**26
_log = np.zeros(_LOG_WORDS, np.int64)  # Its length, then a heading and tasks' times for each loop.


@inline
def _read(pool: Any, clock: int) -> int:
    timespec = stack_words(2)
    call_address(pool[_CLOCK], clock, timespec, 0)
    return words_at(timespec)[0] * 10**9 + words_at(timespec)[1]


@inline
def _nanoseconds(pool: Any) -> int:
    """The thread's time. Its own clock is slow to read, so that only corrects the wall clock."""
    now = _read(pool, _WALL_CLOCK)
    if now - pool[_LAST_READ] > _LEAST_ABSENCE:
        pool[_ABSENT] = now - _read(pool, _THREAD_CLOCK)
    pool[_LAST_READ] = now
    return now - pool[_ABSENT]


@parallel._entry_to
def _run_and_log(tasks: int, worker: int, pool: Any) -> None:
    """Stands in for `parallel._lead`. A loop of one task never gets here, so it is serial time."""
    log = words_at(pool[_LOG])
    if log[0] + tasks + 4 > _LOG_WORDS:
        raise RuntimeError
    loop = log[0] + 1
    log[0] += tasks + 3
    log[loop], log[loop + 1], log[loop + 2] = tasks, parallel.size(pool), pool[parallel._ENTRY]
    began = _nanoseconds(pool)
    for task in range(tasks):
        call_address(pool[parallel._ENTRY], pool[parallel._ARGUMENTS], task, 0)
        ended = _nanoseconds(pool)
        log[loop + 3 + task], began = ended - began, ended


@kernel
def _replace_lead(pool: Any) -> None:
    pool[parallel._LEAD] = _run_and_log((pool,))


def _imagined_pool(count: int) -> parallel.ThreadPool:
    pool = parallel.new_pool(count)
    pool[_CLOCK] = ctypes.cast(ctypes.CDLL(None).clock_gettime, ctypes.c_void_p).value
    pool[_LOG] = _log.ctypes.data
    _replace_lead(pool)
    return pool


class Loop(NamedTuple):
    """One parallel loop, in nanoseconds."""

    body: int  # Its address.
    work: int
    span: int  # The time of the busiest thread.


def _logged_loops() -> Iterator[Loop]:
    words, start = _log[1 : _log[0] + 1].tolist(), 0
    while start < len(words):
        tasks, count, body = words[start : start + 3]
        busy = [0] * count
        for spent in words[start + 3 : start + 3 + tasks]:
            heapq.heapreplace(busy, busy[0] + spent)
        yield Loop(body, sum(busy), max(busy))
        start += 3 + tasks


def _measure(job: Callable[[], Any]) -> tuple[int, int]:
    """The nanoseconds outside of parallel loops, and all that the imagined threads would take."""
    _log[0], began = 0, time.thread_time_ns()
    job()
    spent, loops = time.thread_time_ns() - began, list(_logged_loops())
    serial = spent - sum(loop.work for loop in loops)
    return serial, serial + sum(loop.span for loop in loops)


def _row(name: str, scale: float, repeats: int) -> str:
    """Each count of threads has a run on one thread beside it, since the machine's speed drifts."""
    workload = WORKLOADS[name]
    data = workload.data(scale)

    def train(count: int) -> tuple[int, int]:
        return _measure(partial(XGBoostLike("hornbeam", hornbeam, count).train, workload, data))

    train(2)  # Compiles the kernels, or loads them.
    runs = {each: [(train(1)[0], *train(each)) for _ in range(repeats)] for each in _THREADS}
    serial = median(serial / alone for alone, serial, _ in runs[16])
    speedups = [median(alone / projected for alone, _, projected in runs[each]) for each in runs]
    return f"| `{name}` | {serial:.1%} | {' | '.join(f'{each:.1f}' for each in speedups)} |"


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.projection", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows (default: 1)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each (default: 3)")
    arguments = parser.parse_args(words)
    if unknown := [name for name in arguments.workloads if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]!r}")
    if min(arguments.scale, arguments.repeats) <= 0:
        parser.error("--scale and --repeats must be above 0")
    threads._start_pool = _imagined_pool
    print("A projection from one core, so an upper bound. The serial share is on 16 threads.\n")
    print(f"| workload | serial share | {' | '.join(f'{each} threads' for each in _THREADS)} |")
    print("| --- |" + " ---: |" * (1 + len(_THREADS)))
    with hornbeam.config_context(verbosity=0):
        for name in arguments.workloads or ("dense", "leafwise", "flights", "movies"):
            print(_row(name, arguments.scale, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
