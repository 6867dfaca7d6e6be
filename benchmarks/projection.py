"""Project the speed-up on many threads from one core, and print a Markdown table.

Every task of every parallel loop is timed, and dealt to the idlest of N imagined threads. Memory
bandwidth and traffic between cores are left out, so the projection is an upper bound. It compiles
its own kernels, with the thread pool's launch replaced, so it needs a process to itself.
"""

import argparse
import os
import tempfile
from typing import Any

from numba import types

import hornbeam
from benchmarks.libraries import XGBoostLike
from benchmarks.workloads import WORKLOADS, Data, Workload
from hornbeam._engine.runtime import loading, parallel, threads
from hornbeam._engine.runtime.compiler.lowering import INT64, call_named, lowers, returning
from hornbeam._engine.runtime.declarations import intrinsic
from hornbeam._engine.runtime.intrinsics import call_address
from hornbeam._engine.runtime.jit import inline, kernel

_THREADS = 2, 4, 8, 16, 32
_IN_TASKS, _ON_LONGEST, _BUSY = 8, 9, 5  # Spare words of a pool's first row, and of a worker's.
_FIRST_BUSY, _LINE = parallel._WORKERS + _BUSY, parallel._LINE


@intrinsic
def _cycles() -> Any: ...


@lowers(_cycles, returning(types.int64))
def _read_cycles(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return call_named(builder, "llvm.readcyclecounter", INT64, [])


@kernel
def _clock(_: int) -> int:
    return _cycles()


@inline
def _run_and_time(pool: Any, tasks: int, entry: int, arguments: int) -> None:
    """A launch of one task is serial time, apart from the launches that it makes itself."""
    if tasks == 1 or parallel.size(pool) == 1:
        for task in range(tasks):
            call_address(entry, arguments, task, 0)
        return
    busy, longest = pool[_FIRST_BUSY::_LINE], 0
    for worker in range(len(busy)):
        busy[worker] = 0
    for task in range(tasks):
        idlest = 0
        for worker in range(len(busy)):
            idlest = worker if busy[worker] < busy[idlest] else idlest
        began = _cycles()
        call_address(entry, arguments, task, 0)
        spent = _cycles() - began
        busy[idlest] += spent
        pool[_IN_TASKS] += spent
        longest = max(longest, busy[idlest])
    pool[_ON_LONGEST] += longest


def _measure(workload: Workload, data: Data, count: int) -> tuple[int, int]:
    """The cycles outside of parallel loops, and all that so many threads would take."""
    pool = threads.get_thread_pool(count)
    pool[[_IN_TASKS, _ON_LONGEST]] = 0
    began = _clock(0)
    XGBoostLike("hornbeam", hornbeam, count).train(workload, data)
    cycles = _clock(0) - began
    return cycles - int(pool[_IN_TASKS]), cycles - int(pool[_IN_TASKS] - pool[_ON_LONGEST])


def _row(name: str, scale: float) -> str:
    """Each count of threads has a run on one thread beside it, since the machine's speed drifts."""
    workload = WORKLOADS[name]
    data, serial, speedups = workload.data(scale), 0.0, []
    _measure(workload, workload.data(min(scale, 0.5)), 2)  # Compiles the kernels.
    for count in _THREADS:
        alone, (in_series, projected) = (
            _measure(workload, data, 1)[0],
            _measure(workload, data, count),
        )
        serial = in_series / alone if count == 16 else serial
        speedups.append(f"{alone / projected:.1f}")
    return f"| `{name}` | {serial:.1%} | {' | '.join(speedups)} |"


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.projection", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows (default: 1)")
    arguments = parser.parse_args(words)
    if unknown := [name for name in arguments.workloads if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]!r}")
    parallel._run, threads._start_pool, loading._LIBRARY = _run_and_time, parallel.new_pool, None
    print("A projection from one core, so an upper bound. The serial share is on 16 threads.\n")
    print(f"| workload | serial share | {' | '.join(f'{each} threads' for each in _THREADS)} |")
    print("| --- |" + " ---: |" * (1 + len(_THREADS)))
    with tempfile.TemporaryDirectory() as cache, hornbeam.config_context(verbosity=0):
        os.environ["HORNBEAM_CACHE_DIR"] = cache
        for name in arguments.workloads or ("dense", "leafwise", "flights", "movies"):
            print(_row(name, arguments.scale), flush=True)


if __name__ == "__main__":
    main()
