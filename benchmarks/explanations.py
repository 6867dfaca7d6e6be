"""SHAP values against background rows, beside the shap package's for the same trees.

Both libraries get one thread, since shap uses no more, and times are the processor's. They leave
out shap's reading of the model. It cannot follow categorical splits, so categories are numbers.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shap
import xgboost

import hornbeam
from benchmarks import real_tables, tables
from benchmarks.turns import take_turns
from benchmarks.workloads import Workload

_REGRESSION = {"objective": "reg:squarederror"}
_CLASSES = {"objective": "multi:softprob", "num_class": 10}
_LEAFWISE = {"grow_policy": "lossguide", "max_leaves": 255, "max_depth": 0}
WORKLOADS = {
    "diamonds": Workload(
        "depth 6", real_tables.diamonds, 40_000, _REGRESSION, held_out_rows=10_000
    ),
    "flights": Workload("depth 8", real_tables.flights, 100_000, {"max_depth": 8}),
    "digits": Workload("10 classes", real_tables.digits, 1797, _CLASSES, 10, held_out_rows=200),
    "missing": Workload("depth 6", tables.with_gaps, 100_000),
    "leafwise": Workload("255 leaves", tables.continuous, 100_000, _LEAFWISE, 30),
}


class Result(NamedTuple):
    seconds: float
    shaps_seconds: float
    difference: float  # The largest between the two libraries' values.


def _as_numbers(values: Any) -> np.ndarray:
    if isinstance(values, pd.DataFrame):
        codes = {name: values[name].cat.codes for name in values.select_dtypes("category")}
        values = values.assign(**codes)
    return np.asarray(values, np.float32)


def _shaps_explainer(model: hornbeam.Booster, background: np.ndarray) -> Callable[..., np.ndarray]:
    masker = shap.maskers.Independent(background, len(background))  # Or it keeps only 100 rows.
    explainer = shap.TreeExplainer(xgboost.Booster(model_file=model.save_raw()), masker)
    return partial(explainer.shap_values, check_additivity=False)


def compare(
    model: hornbeam.Booster, rows: np.ndarray, background: np.ndarray, repeats: int
) -> Result:
    jobs = [
        partial(hornbeam.interpret.shap_values, model, rows, X_background=background),
        partial(_shaps_explainer(model, background), rows),
    ]
    jobs[0]()  # Loads the kernels.
    seconds, ((ours, _), theirs) = take_turns(jobs, repeats, time.process_time)
    return Result(*seconds, np.abs(np.moveaxis(ours, -1, 1) - theirs).max())


def time_with_more_rows(
    model: hornbeam.Booster, values: np.ndarray, rows: int, background_rows: int
) -> str:
    """hornbeam alone, with ten times the rows on both sides, as far as the table has them."""
    explained, background = values[-10 * rows :], values[: 10 * background_rows]
    job = partial(hornbeam.interpret.shap_values, model, explained, X_background=background)
    (seconds,), _ = take_turns([job], 1, time.process_time)
    return f"{seconds:.3g} s for {len(explained):,} x {len(background):,}"


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.explanations", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)")
    add("--rows", type=int, default=200, help="to explain (default: 200)")
    add("--background", type=int, default=1000, help="rows (default: 1000)")
    add("--scale", type=float, default=1, help="multiplies the training rows (default: 1)")
    add("--repeats", type=int, default=1, help="turns for each library (default: 1)")
    arguments = parser.parse_args(words)
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)!r}")
    if min(arguments.rows, arguments.background, arguments.scale, arguments.repeats) <= 0:
        parser.error("--rows, --background, --scale and --repeats must be above 0")

    print(f"shap {shap.__version__}, one thread\n")
    print(
        "| table | model | rows x background | hornbeam | shap | speed-up | largest difference "
        "| hornbeam, more rows |"
    )
    print("| --- | --- |" + " ---: |" * 6)
    for name in arguments.workloads or WORKLOADS:
        workload = WORKLOADS[name]
        data = workload.data(arguments.scale)
        values = _as_numbers(data.values)
        matrix = hornbeam.DMatrix(values, data.labels)
        model = hornbeam.train(workload.params | {"nthread": 1}, matrix, workload.rounds)
        rows, background = values[-arguments.rows :], values[: arguments.background]
        ours, theirs, difference = compare(model, rows, background, arguments.repeats)
        cells = [
            f"`{name}`, {values.shape[1]} columns",
            f"{workload.rounds} rounds, {workload.summary}",
            f"{len(rows):,} x {len(background):,}",
            f"{ours:.3g} s",
            f"{theirs:.3g} s",
            f"{theirs / ours:.0f}",
            f"{difference:.0e}",
            time_with_more_rows(model, values, len(rows), len(background)),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
