"""Timing one workload, with the libraries taking turns."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xgboost
from scipy.special import expit

import hornbeam
from benchmarks.libraries import Library, LightGBM, XGBoostLike
from benchmarks.turns import take_turns
from benchmarks.workloads import Data, Workload


class Result(NamedTuple):
    library: str
    seconds: float
    loss: float
    leaves: int


class Comparison(NamedTuple):
    """`lightgbm` is its faster mode, or None for work that neither mode can do."""

    name: str
    work: str
    hornbeam: Result
    xgboost: Result
    lightgbm: Result | None

    @property
    def results(self) -> tuple[Result | None, ...]:
        return self.hornbeam, self.xgboost, self.lightgbm

    @property
    def speedups(self) -> list[float | None]:
        return [peer and peer.seconds / self.hornbeam.seconds for peer in self.results[1:]]


def compare(name: str, workload: Workload, scale: float, threads: int, repeats: int) -> Comparison:
    data = workload.data(scale)
    ours = XGBoostLike("hornbeam", hornbeam, threads)
    reference = XGBoostLike("XGBoost", xgboost, threads)
    libraries: list[Library] = [ours, reference]
    if workload.params.get("tree_method") != "exact":
        libraries.append(LightGBM("plain", False, threads))
        if workload.step == "train":
            libraries.append(LightGBM("quantized", True, threads))

    models: list[Any] = [None] * len(libraries)
    if workload.step != "train":
        # hornbeam and XGBoost get the same trees. LightGBM cannot read them, and grows its own.
        models = [library.train(workload, data) for library in libraries[1:]]
        models.insert(0, ours.adopt(models[0]))
    jobs = [_job(workload, data, *pair) for pair in zip(libraries, models, strict=True)]

    jobs[0]()  # Compiles hornbeam's kernels, or loads them.
    seconds, outputs = take_turns(jobs, repeats * workload.turns)
    results = [
        Result(library.name, median, *_quality(workload, data, library, model, output))
        for library, median, model, output in zip(libraries, seconds, models, outputs, strict=True)
        if output is not None
    ]
    rows, columns = (data.values if workload.step == "train" else data.held_out_values).shape
    work = f"{rows:,} x {columns:,}, {workload.rounds} rounds, {workload.summary}"
    lightgbm = min(results[2:], key=lambda result: result.seconds, default=None)
    return Comparison(name, work, results[0], results[1], lightgbm)


def _job(workload: Workload, data: Data, library: Library, model: Any) -> Callable[[], Any]:
    match workload.step:
        case "train":
            return partial(library.train, workload, data)
        case "predict":
            return partial(library.predict, model, data.held_out_values)
        case "shap":
            return partial(library.shap, model, data.held_out_values)
        case "row":
            rows = list(data.held_out_values[:, None])
            return lambda: [library.predict(model, row) for row in rows]


def _quality(
    workload: Workload, data: Data, library: Library, model: Any, output: Any
) -> tuple[float, int]:
    """The held-out loss and the leaves, from the timed output, so that wrong work shows."""
    match workload.step:
        case "train":
            model, predictions = output, library.predict(output, data.held_out_values)
        case "shap":
            predictions = expit(output.sum(axis=1))
        case "predict" | "row":
            predictions = np.ravel(output)
    return workload.loss(data.held_out_labels, predictions), library.leaves(model)
