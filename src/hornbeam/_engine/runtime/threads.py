"""The threads behind a team: how many, and when they start and stop.

Each Python thread has a team of its own, so callers never wait for each other. The workers stop
when their owner ends, and a forked child starts afresh.
"""

import functools
import os
import threading
import weakref

from hornbeam._engine.config import CONFIG
from hornbeam._engine.runtime import team as teams
from hornbeam._engine.runtime.team import Team

SOLO = teams.new_team(1)
_owned = threading.local()


class _Workers:
    def __init__(self, threads: int) -> None:
        self.process = os.getpid()
        self.team = teams.new_team(threads)
        # A rehearsal compiles everything here, since a finalizer may run in the middle of
        # another compilation, or at exit.
        rehearsal = teams.new_team(1)
        teams.open_team(rehearsal)
        teams.dismiss(rehearsal)
        teams.serve(rehearsal, 0)
        teams.close_team(rehearsal)

        teams.open_team(self.team)
        started: list[threading.Thread] = []
        weakref.finalize(self, _stop, self.team, started, self.process)
        for worker in range(1, threads):
            thread = threading.Thread(
                target=teams.serve, args=(self.team, worker), name="hornbeam", daemon=True
            )
            thread.start()
            started.append(thread)


def _stop(team: Team, threads: list[threading.Thread], process: int) -> None:
    if process == os.getpid():
        teams.dismiss(team)
        for thread in threads:
            thread.join()
        # Ctrl-C during a start leaves a worker that is not listed, and may still use its lock.
        if len(threads) == teams.size(team) - 1:
            teams.close_team(team)


@functools.cache
def _default_threads(process: int) -> int:
    import joblib  # It reads affinity and cgroup quotas, and is slow to import.

    available = int(joblib.cpu_count())
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(available, int(limit)) if limit.isdecimal() and int(limit) else available


def count_threads(nthread: int) -> int:
    asked = nthread if nthread > 0 else CONFIG.get().nthread
    return asked if asked > 0 else _default_threads(os.getpid())


def get_team(nthread: int) -> Team:
    """The calling thread's team. Use it for one operation, and never from another thread."""
    process, threads = os.getpid(), count_threads(nthread)
    if threads == 1:
        return SOLO
    by_size: dict[int, _Workers] = vars(_owned).setdefault("by_size", {})
    if threads not in by_size or by_size[threads].process != process:
        by_size[threads] = _Workers(threads)
    return by_size[threads].team
