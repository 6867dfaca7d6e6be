"""The built-in metrics, by name."""

import contextlib
import math
from functools import partial

from hornbeam._engine.errors import HornbeamError, not_built
from hornbeam._engine.metrics import curves, elementwise
from hornbeam._engine.metrics.base import Metric

METRICS = {
    "rmse": Metric(elementwise.rmse),
    "mae": Metric(elementwise.mae),
    "logloss": Metric(elementwise.logloss, needs_probabilities=True),
    "error": Metric(elementwise.error),
    "merror": Metric(elementwise.merror),
    "mlogloss": Metric(elementwise.mlogloss),
    "auc": Metric(curves.auc, maximize=True),
}

# Each with whether higher is better, which early stopping needs for a user's metric of that name.
_NOT_BUILT = dict.fromkeys(
    ("ams", "aucpr", "interval-regression-accuracy", "map", "ndcg", "pre"), True
) | dict.fromkeys(
    (
        "aft-nloglik",
        "cox-nloglik",
        "expectile",
        "gamma-deviance",
        "gamma-nloglik",
        "mape",
        "mphe",
        "poisson-nloglik",
        "quantile",
        "rmsle",
        "tweedie-nloglik",
    ),
    False,
)


def _family(name: str) -> str:
    return name.partition("@")[0].removesuffix("-")


def metric_named(name: str) -> Metric:
    if name in METRICS:
        return METRICS[name]
    if _family(name) in _NOT_BUILT:
        raise not_built(f"the metric {name!r}")
    with contextlib.suppress(ValueError):
        if name.startswith("error@") and math.isfinite(threshold := float(name[6:])):
            return Metric(partial(elementwise.error, threshold=threshold))
    raise HornbeamError(
        f"Unknown eval_metric {name!r}. Choose from {', '.join(METRICS)}, or error@threshold."
    )


def is_maximized(name: str) -> bool:
    family = _family(name)
    return METRICS[family].maximize if family in METRICS else _NOT_BUILT.get(family, False)
