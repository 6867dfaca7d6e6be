"""The built-in metrics, by name."""

import math
from typing import NamedTuple

from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.metrics import curves, elementwise, lorenz, ranking, survival
from hornbeam._engine.metrics.base import Argument, Metric
from hornbeam._engine.params.other_libraries import value_advice

_TOP = Argument("a count of rows", lambda value: value >= 1 and value.is_integer())
_THRESHOLD = Argument("a threshold", math.isfinite)
_POWER = Argument("a power from 1, below 2", lambda value: 1 <= value < 2)
_SHARE = Argument("the share of rows to select", lambda value: 0 <= value <= 1, is_required=True)
_TOP_SHARE = Argument("a share above 0, up to 1", lambda value: 0 < value <= 1)

METRICS = {
    "rmse": Metric(elementwise.rmse),
    "rmsle": Metric(elementwise.rmsle),
    "mae": Metric(elementwise.mae),
    "mape": Metric(elementwise.mape),
    "mphe": Metric(elementwise.mphe),
    "quantile": Metric(elementwise.quantile),
    "expectile": Metric(elementwise.expectile),
    "poisson-nloglik": Metric(elementwise.poisson_nloglik),
    "poisson-deviance": Metric(elementwise.poisson_deviance),
    "gamma-nloglik": Metric(elementwise.gamma_nloglik),
    "gamma-deviance": Metric(elementwise.gamma_deviance),
    "tweedie-nloglik": Metric(elementwise.tweedie_nloglik, argument=_POWER),
    "tweedie-deviance": Metric(elementwise.tweedie_deviance, argument=_POWER),
    "logloss": Metric(elementwise.logloss, needs_probabilities=True),
    "brier": Metric(elementwise.brier, needs_probabilities=True),
    "error": Metric(elementwise.error, argument=_THRESHOLD),
    "merror": Metric(elementwise.merror),
    "mlogloss": Metric(elementwise.mlogloss),
    "auc": Metric(curves.auc, maximize=True, needs_host=True),
    "aucpr": Metric(curves.aucpr, maximize=True, needs_host=True),
    "ks": Metric(curves.ks, maximize=True, needs_host=True),
    "gini": Metric(lorenz.gini, maximize=True, needs_exposure=True, needs_host=True),
    "lift": Metric(
        lorenz.lift, maximize=True, argument=_TOP_SHARE, needs_exposure=True, needs_host=True
    ),
    "ams": Metric(curves.ams, maximize=True, argument=_SHARE, needs_host=True),
    "pre": Metric(
        ranking.precision, maximize=True, argument=_TOP, has_strict_form=True, needs_host=True
    ),
    "ndcg": Metric(
        ranking.ndcg, maximize=True, argument=_TOP, has_strict_form=True, needs_host=True
    ),
    "map": Metric(
        ranking.mean_average_precision,
        maximize=True,
        argument=_TOP,
        has_strict_form=True,
        needs_host=True,
    ),
    "cox-nloglik": Metric(survival.cox_nloglik, needs_host=True),
    "aft-nloglik": Metric(survival.aft_nloglik),
    "interval-regression-accuracy": Metric(
        survival.interval_accuracy, maximize=True, needs_host=True
    ),
}


class ParsedMetric(NamedTuple):
    metric: Metric
    argument: float | None
    is_strict: bool


def parse_metric(name: str) -> ParsedMetric:
    family, at, text = name.removesuffix("-").partition("@")
    metric = METRICS.get(family)
    if (
        metric is None
        or (at and not metric.argument)
        or (name[-1] == "-" and not metric.has_strict_form)
    ):
        advice = value_advice("eval_metric", name) or f" Choose from {', '.join(METRICS)}."
        raise HornbeamError(f"Unknown eval_metric {name!r}.{advice}")
    if not (metric.argument and (at or metric.argument.is_required)):
        return ParsedMetric(metric, None, name[-1] == "-")
    try:
        argument = float(text)
    except ValueError:
        argument = math.nan
    if not metric.argument.holds(argument):
        raise HornbeamError(f"In eval_metric {name!r}, {family}@ needs {metric.argument.words}.")
    return ParsedMetric(metric, argument, name[-1] == "-")


def is_maximized(name: str) -> bool:
    """Whether this is a built-in metric for which higher is better."""
    metric = METRICS.get(name.removesuffix("-").partition("@")[0])
    return metric is not None and metric.maximize
