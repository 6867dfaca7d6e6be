"""Timing jobs side by side."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def take_turns(
    jobs: list[Callable[[], Any]], repeats: int, clock: Callable[[], float] = time.perf_counter
) -> tuple[list[float], list[Any]]:
    """Each job's median time and last output. Turns spread a slow spell over all of them."""
    seconds = np.empty((len(jobs), repeats))
    for turn in range(repeats):
        outputs = []
        for index, job in enumerate(jobs):
            start = clock()
            outputs.append(job())
            seconds[index, turn] = clock() - start
    return [statistics.median(each) for each in seconds], outputs
