"""Objectives and metrics in scikit-learn's form, `f(y_true, y_pred)`, as `train` takes them."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from joblib import Parallel, delayed

from hornbeam._engine import F32, HornbeamError
from hornbeam.core import DMatrix
from hornbeam.objective import Objective

Function: TypeAlias = Callable[..., Any]
SklObjective: TypeAlias = str | Function | None
OneMetric: TypeAlias = Callable[[F32, DMatrix], tuple[str, float]]


def _unwrapped(function: Function) -> Function:
    return function.func if isinstance(function, functools.partial) else function


def _name_of(function: Function) -> str:
    inner = _unwrapped(function)
    return getattr(function, "__name__", None) or getattr(inner, "__name__", type(inner).__name__)


def _on_matrix(function: Function, role: str) -> Callable[[F32, DMatrix], Any]:
    """Adapt `f(y_true, y_pred)` to take predictions and a matrix, whose weights it gets too."""

    def call(predictions: F32, matrix: DMatrix) -> Any:
        labels, weights = matrix.get_label(), matrix.get_weight()
        if not weights.size:
            return function(labels, predictions)
        try:
            inspect.signature(function).bind(labels, predictions, sample_weight=weights)
        except TypeError:
            raise HornbeamError(
                f"The rows have weights, so the {role} {_name_of(function)} must take "
                "the argument sample_weight."
            ) from None
        return function(labels, predictions, sample_weight=weights)

    return call


def as_objective(objective: SklObjective) -> Function | None:
    """An estimator's objective as `train`'s `obj`, which is None for a built-in one."""
    if not callable(objective):
        return None
    return objective if isinstance(objective, Objective) else _on_matrix(objective, "objective")


def as_metric(function: Function) -> OneMetric:
    """A scikit-learn metric as a custom metric for `train`."""
    call = _on_matrix(function, "metric")
    return lambda predictions, matrix: (_name_of(function), call(predictions, matrix))


def ltr_metric_decorator(func: Function, n_jobs: int | None) -> OneMetric:
    """Turn a metric of one query into a custom metric for `train`: its mean over the queries.

    As in XGBoost, a query counts in proportion to its rows, and one of a single row scores 1.

    Args:
        func: `func(relevance, scores)` returns a number for the rows of one query.
        n_jobs: The number of threads that share the queries. None means 1.

    Returns:
        A function of the predictions and the matrix, which returns `func`'s name and the mean.
    """

    def of_query(relevance: F32, scores: F32) -> Any:
        return func(relevance, scores) if len(scores) > 1 else 1.0

    def metric(scores: F32, matrix: DMatrix) -> tuple[str, float]:
        starts = matrix.get_uint_info("group_ptr").astype(np.int64)
        if len(starts) < 2:
            raise HornbeamError(f"The metric {_name_of(func)} needs queries: pass qid or group.")
        queries = (np.split(values, starts[1:-1]) for values in (matrix.get_label(), scores))
        values = Parallel(n_jobs or None, require="sharedmem")(map(delayed(of_query), *queries))
        weights = matrix.get_weight()
        query_weights = np.diff(starts) * (weights if weights.size else 1)
        return _name_of(func), float(np.average(values, weights=query_weights))

    return metric


class Metrics(NamedTuple):
    """An estimator's `eval_metric`, sorted into built-in names and functions."""

    names: list[str]
    functions: list[Function]

    @classmethod
    def of(cls, given: object) -> "Metrics":
        if given is None:
            return cls([], [])
        items = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        names = [item for item in items if isinstance(item, str)]
        functions = [item for item in items if callable(item)]
        if len(names) + len(functions) < len(items):
            raise TypeError(
                f"eval_metric must be a name, a function or a list of those, not {given!r}."
            )
        called = [_name_of(function) for function in functions]
        if len(set(called)) < len(called):
            raise HornbeamError(f"The functions in eval_metric need distinct names, not {called}.")
        return cls(names, functions)

    def custom(
        self, adapt: Callable[[Function], OneMetric]
    ) -> Callable[[F32, DMatrix], list[tuple[str, float]]] | None:
        """The functions as one `custom_metric` for `train`, or None if there are none."""
        adapted = [adapt(function) for function in self.functions]
        if not adapted:
            return None
        return lambda predictions, matrix: [metric(predictions, matrix) for metric in adapted]

    def maximize(self) -> bool | None:
        """`train`'s `maximize`: True if the watched metric is one of scikit-learn's scores."""
        if not self.functions:
            return None
        watched = _unwrapped(self.functions[-1])
        is_sklearns = (getattr(watched, "__module__", None) or "").startswith("sklearn.metrics")
        return True if is_sklearns and _name_of(watched).endswith("_score") else None
