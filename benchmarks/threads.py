"""Training time on ever more threads, beside XGBoost's, as a Markdown table."""

import argparse
import hashlib
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import joblib
import xgboost

import hornbeam
from benchmarks.libraries import XGBoostLike
from benchmarks.turns import take_turns
from benchmarks.workloads import WORKLOADS


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.threads", description=__doc__)
    add, cores = parser.add_argument, joblib.cpu_count()
    trained = [name for name, workload in WORKLOADS.items() if workload.step == "train"]
    add("workload", nargs="?", default="dense", choices=trained)
    add("--threads", type=int, nargs="+", default=[2**k for k in range(cores.bit_length())])
    add("--scale", type=float, default=1, help="multiplies the rows (default: 1)")
    add("--repeats", type=int, default=3, help="turns for each library (default: 3)")
    add("--busy", type=int, default=0, help="other processes that spin meanwhile (default: 0)")
    arguments = parser.parse_args(words)
    if min(*arguments.threads, arguments.scale, arguments.repeats) <= 0:
        parser.error("--threads, --scale and --repeats must be above 0")

    workload = WORKLOADS[arguments.workload]
    data = workload.data(arguments.scale)
    jobs = [
        partial(XGBoostLike(module.__name__, module, threads).train, workload, data)
        for threads in arguments.threads
        for module in (hornbeam, xgboost)
    ]
    jobs[-2]()  # Compiles hornbeam's kernels, or loads them.
    with ExitStack() as others:
        for _ in range(arguments.busy):
            other = others.enter_context(subprocess.Popen([sys.executable, "-c", "while True: 0"]))
            others.callback(other.kill)
        seconds, models = take_turns(jobs, arguments.repeats)
    print("| threads | hornbeam | speed-up | XGBoost | speed-up | x XGBoost | hornbeam's model |")
    print("| ---: | ---: | ---: | ---: | ---: | ---: | --- |")
    for threads, ours, theirs, model in zip(
        arguments.threads, seconds[::2], seconds[1::2], models[::2], strict=True
    ):
        print(
            f"| {threads} | {ours:.3g} s | {seconds[0] / ours:.2f} | {theirs:.3g} s "
            f"| {seconds[1] / theirs:.2f} | {theirs / ours:.2f} "
            f"| `{hashlib.sha256(model.save_raw()).hexdigest()[:8]}` |"
        )


if __name__ == "__main__":
    main()
