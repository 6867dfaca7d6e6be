"""Groups on loopback whose ranks are threads, which start at once and have the kernels loaded."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from hornbeam.collective import CommunicatorContext
from hornbeam.tracker import RabitTracker

TIMEOUT = 300  # A first call may have to compile.


@contextmanager
def started(size, **options):
    tracker = RabitTracker(size, "127.0.0.1", **options)
    tracker.start()
    try:
        yield tracker
    finally:
        tracker.free()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def side_by_side(size, work):
    """What `work(index)` returns or raises on each of that many threads."""
    with ThreadPoolExecutor(size) as pool:
        futures = [pool.submit(work, index) for index in range(size)]
    return [future.exception() or future.result() for future in futures]


def outcomes(size, work, **settings):
    """What `work(rank)` returns or raises on each rank of a new group."""
    with started(size) as tracker:

        def in_group(rank):
            own = {"dmlc_task_id": rank, "dmlc_timeout": TIMEOUT} | settings
            with CommunicatorContext(**tracker.worker_args(), **own):
                return work(rank)

        return side_by_side(size, in_group)


def results(size, work, **settings):
    found = outcomes(size, work, **settings)
    if errors := [each for each in found if isinstance(each, BaseException)]:
        raise BaseExceptionGroup("Ranks have failed.", errors)
    return found


def errors(size, work, **settings):
    """Each rank's error as text. All must have one."""
    found = outcomes(size, work, **settings)
    assert all(isinstance(each, Exception) for each in found), found
    return list(map(str, found))
