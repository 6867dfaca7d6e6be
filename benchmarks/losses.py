"""Training time with a loss in plain Python, beside the built-in logistic loss."""

import argparse
import math
from functools import partial

import numpy as np
from scipy.special import expit

import hornbeam
from benchmarks.turns import take_turns
from benchmarks.workloads import WORKLOADS
from hornbeam.objective import CompiledLoss


def logistic(margin: float, label: float) -> tuple[float, float]:
    chance = 1 / (1 + math.exp(-margin))
    return chance - label, chance * (1 - chance)


def focal(margin, label, gamma=2):
    """It serves for arrays too."""
    sign = 2 * label - 1
    p = expit(sign * margin)
    q, log_p = 1 - p, np.log(p)
    curvature = q * (2 * gamma + 1) + gamma * log_p * (q - gamma * p)
    return sign * q**gamma * (gamma * p * log_p - q), p * q**gamma * abs(curvature)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.losses", description=__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=1, help="multiplies the rows (default: 1)")
    add("--repeats", type=int, default=5, help="turns for each loss (default: 5)")
    arguments = parser.parse_args(words)
    if min(arguments.scale, arguments.repeats) <= 0:
        parser.error("--scale and --repeats must be above 0")

    workload = WORKLOADS["dense"]
    data = workload.data(arguments.scale)
    matrix = hornbeam.QuantileDMatrix(data.values, data.labels)
    losses = {
        "built-in logistic": None,
        "logistic, compiled": CompiledLoss(logistic),
        "focal, compiled": CompiledLoss(focal),
        "focal, in NumPy": lambda margins, rows: focal(margins, rows.get_label()),
    }
    params = workload.params | {"base_score": 0.5}
    jobs = [partial(hornbeam.train, params, matrix, obj=loss) for loss in losses.values()]
    for job in jobs:
        job(2)  # Compiles.
    seconds, _ = take_turns([partial(job, workload.rounds) for job in jobs], arguments.repeats)
    print(f"{matrix.num_row():,} x {matrix.num_col()}, {workload.rounds} rounds, without binning\n")
    print("| loss | time | x built-in |\n| --- | ---: | ---: |")
    for name, time in zip(losses, seconds, strict=True):
        print(f"| {name} | {time:.3g} s | {time / seconds[0]:.2f} |")


if __name__ == "__main__":
    main()
