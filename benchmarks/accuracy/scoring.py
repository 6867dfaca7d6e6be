"""Fitting every library on one table, and scoring it on the rows held out."""

import time
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.accuracy.peers import PEERS, for_peers
from benchmarks.accuracy.tables import Split, Task
from hornbeam import AutoClassifier, AutoRegressor

OURS = "hornbeam"
COVERAGES = (0.5, 0.8, 0.9, 0.95)
_USUAL_COVERAGE = 0.9


class Fit(NamedTuple):
    loss: float
    seconds: float


class Intervals(NamedTuple):
    rows: int
    covered: list[float]  # At each of `COVERAGES`.
    by_width: list[float]  # At the usual coverage: in the narrowest third, and in the widest.
    widening: float  # The widest third's mean width over the narrowest third's.


class Outcome(NamedTuple):
    name: str
    task: Task
    shape: tuple[int, int]
    categories: int
    fits: dict[str, Fit]
    intervals: Intervals | None


def ours(task: Task, threads: int) -> Any:
    return (AutoRegressor if task == "regression" else AutoClassifier)(n_jobs=threads)


def compare(name: str, task: Task, split: Split, threads: int, peers: list[str]) -> Outcome:
    """Our time includes reading the raw frame. The peers get theirs prepared."""
    model, prepared = ours(task, threads), for_peers(split)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Column .* has categories that training did not see")
        fits = {OURS: _fit(model, task, split)}
        intervals = _intervals(model, split) if task == "regression" else None
    for peer in peers:
        fits[peer] = _fit(PEERS[peer](task, prepared.train, threads), task, prepared)
    categories = prepared.train.select_dtypes("category").shape[1]
    shape = len(split.train) + len(split.test), split.train.shape[1]
    return Outcome(name, task, shape, categories, fits, intervals)


def _fit(model: Any, task: Task, split: Split) -> Fit:
    start = time.perf_counter()
    model.fit(split.train, split.train_target)
    seconds = time.perf_counter() - start
    if task == "regression":
        return Fit(root_mean_squared_error(split.test_target, model.predict(split.test)), seconds)
    return Fit(log_loss(split.test_target, model.predict_proba(split.test)), seconds)


def _intervals(model: AutoRegressor, split: Split) -> Intervals:
    bounds = {each: model.predict_interval(split.test, each).T for each in COVERAGES}
    target = split.test_target
    hits = {each: (low <= target) & (target <= high) for each, (low, high) in bounds.items()}
    widths = np.ptp(bounds[_USUAL_COVERAGE], axis=0)
    thirds = (rankdata(widths, "ordinal") - 1) * 3 // len(widths)
    return Intervals(
        len(target),
        [each.mean() for each in hits.values()],
        [hits[_USUAL_COVERAGE][thirds == third].mean() for third in (0, 2)],
        widths[thirds == 2].mean() / widths[thirds == 0].mean(),
    )
