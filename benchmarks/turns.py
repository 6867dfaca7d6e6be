"""Timing jobs side by side."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def take_turns(jobs: list[Callable[[], Any]], repeats: int) -> tuple[list[float], list[Any]]:
    """Each job's median time and last output. Turns spread a slow spell over all of them."""
    seconds = np.empty((len(jobs), repeats))
    for turn in range(repeats):
        outputs = []
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            outputs.append(job())
            seconds[index, turn] = time.perf_counter() - start
    return [statistics.median(each) for each in seconds], outputs
