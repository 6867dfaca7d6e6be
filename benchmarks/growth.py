"""Time and peak memory at ten times the rows, columns, categories and trees, as a Markdown table.

Each job runs in a new process, on Linux, which lets a process reset its record of peak memory.
"""

import argparse
import ctypes
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

import hornbeam

FACTOR = 10


class Job(NamedTuple):
    rows: int = 200_000
    columns: int = 20
    categories: int = 200  # Of each of the first two columns.
    trees: int = 50


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # The peak, over what the process held before the step.


def megabytes_of(field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def measured(step: Callable[[], Any]) -> tuple[Any, Cost]:
    ctypes.CDLL(None).malloc_trim(0)  # Or the step would reuse freed memory, unseen.
    Path("/proc/self/clear_refs").write_text("5")
    held, start = megabytes_of("VmRSS"), time.perf_counter()
    result = step()
    return result, Cost(time.perf_counter() - start, megabytes_of("VmHWM") - held)


def _table(job: Job) -> tuple[pd.DataFrame, np.ndarray]:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.standard_normal((job.rows, job.columns), np.float32))
    labels = np.sin(2 * frame[2]) + frame[3] * frame[4] + random.normal(size=job.rows)
    for column in range(2):
        codes = random.integers(job.categories, size=job.rows)
        frame[column] = pd.Categorical.from_codes(codes, [f"c{k}" for k in range(job.categories)])
        labels += random.normal(0, 0.5, job.categories)[codes]
    return frame, labels.to_numpy()


def _costs(job: Job, threads: int) -> dict[str, Cost]:
    frame, labels = _table(job)
    params = {"nthread": threads}
    model, training = measured(
        lambda: hornbeam.train(params, hornbeam.DMatrix(frame, labels, nthread=threads), job.trees)
    )
    loaded, storing = measured(lambda: hornbeam.Booster(params, model_file=model.save_raw()))
    _, predicting = measured(lambda: loaded.inplace_predict(frame))
    return {"train": training, "save and load": storing, "predict": predicting}


def _warm_costs(job: Job, threads: int) -> dict[str, Cost]:
    _costs(job._replace(trees=2), threads)  # Compiles the kernels, or loads them.
    return _costs(job, threads)


def _costs_apart(job: Job, threads: int) -> dict[str, Cost]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_warm_costs, job, threads).result()


def _growth(before: float, after: float, digits: int) -> str:
    ratio = f"{after / before:.1f}x" if before > 0 else ""
    return f"{after:,.{digits}f} | {ratio}"


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    add, known = parser.add_argument, ", ".join(Job._fields)
    add("sizes", nargs="*", metavar="SIZE", help=f"of {known} (default: all)")
    add("--scale", type=float, default=1, help="multiplies the rows (default: 1)")
    add("--threads", type=int, default=joblib.cpu_count(), help="default: every core")
    arguments = parser.parse_intermixed_args(words)
    if unknown := [name for name in arguments.sizes if name not in Job._fields]:
        parser.error(f"there is no size {unknown[0]!r}; choose from {known}")
    if not (arguments.scale > 0 and arguments.threads > 0):
        parser.error("--scale and --threads must be above 0")

    base = Job(rows=max(1, round(Job().rows * arguments.scale)))
    sizes = ", ".join(f"{count:,} {name}" for name, count in base._asdict().items())
    print(f"The base job has {sizes}. Threads: {arguments.threads}.\n")
    print("| job | step | seconds | growth | peak MB | growth |")
    print("| --- | --- | ---: | ---: | ---: | ---: |", flush=True)
    usual = _costs_apart(base, arguments.threads)
    for name in (None, *(arguments.sizes or Job._fields)):
        larger = name and base._replace(**{name: FACTOR * getattr(base, name)})
        costs = _costs_apart(larger, arguments.threads) if larger else usual
        for step, cost in costs.items():
            seconds = _growth(usual[step].seconds, cost.seconds, 3)
            megabytes = _growth(usual[step].megabytes, cost.megabytes, 1)
            job = f"{FACTOR}x {name}" if name else "base"
            print(f"| {job} | {step} | {seconds} | {megabytes} |", flush=True)


if __name__ == "__main__":
    main()
