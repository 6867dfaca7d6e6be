"""Letting Ctrl-C through, promptly and safely. Python sees it only between two compiled calls."""

import contextvars
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_SECONDS = 0.2
_GROWTH = 16

COMPILER_LOCK = threading.RLock()
"""Held while Numba or LLVM is at work."""

if hasattr(os, "register_at_fork"):  # A child would wait for ever for a compiler that is not there.
    os.register_at_fork(
        before=COMPILER_LOCK.acquire,
        after_in_parent=COMPILER_LOCK.release,
        after_in_child=COMPILER_LOCK.release,
    )


def compile_uninterrupted(compile_: Callable[..., T], *arguments: Any) -> T:
    """Compile on a thread that signals do not reach, while the caller waits where they do.

    Raised inside llvmlite, a `KeyboardInterrupt` may be lost, or have memory freed twice.
    """

    def locked() -> T:
        with COMPILER_LOCK:
            return compile_(*arguments)

    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive():  # It is not, at exit.
        return locked()

    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(1, "hornbeam compiler")
    thread = executor.submit(threading.get_native_id)
    job = executor.submit(contextvars.copy_context().run, locked)
    try:
        return job.result()
    finally:
        is_done = job.done()
        executor.shutdown(wait=is_done)
        if is_done:
            _await_exit(thread.result())


def _await_exit(native_id: int) -> None:
    """A joined thread lingers, and meanwhile Python would warn that a fork may deadlock."""
    task, deadline = Path(f"/proc/self/task/{native_id}"), time.monotonic() + _SECONDS
    while task.exists() and time.monotonic() < deadline:
        time.sleep(1e-5)


def interruptible_ranges(items: int, unit: int) -> Iterator[slice]:
    """Consecutive ranges, each some multiple of `unit` that should take the caller `_SECONDS`.

    They depend on the clock, so the caller's result must not depend on where they end.
    """
    start, units = 0, 1
    while start < items:
        stop, began = min(items, start + units * unit), time.perf_counter()
        yield slice(start, stop)
        growth = _SECONDS / max(time.perf_counter() - began, _SECONDS / _GROWTH)
        start, units = stop, max(1, int(units * growth))
