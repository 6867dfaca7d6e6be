"""Which metrics suit a model's task, what each one means, and its value for some predictions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import F32, F64, HornbeamError, Params, is_maximized, score_predictions
from hornbeam._evaluation.concordance import concordance, risk_scores, time_bounds
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.rows import ModelRows
from hornbeam.core import Booster

BALANCE = "actual/expected"

_USUAL = {
    ModelKind.BINARY: ("logloss", "brier", "auc", "gini", "ks", "lift", "aucpr", "error", BALANCE),
    ModelKind.MULTILABEL: ("logloss", "brier", "auc", "aucpr", "error"),
    ModelKind.MULTICLASS: ("mlogloss", "brier", "merror", "auc"),
    ModelKind.REGRESSION: ("rmse", "mae", "r2"),
    ModelKind.QUANTILES: (),
    ModelKind.RANKING: ("ndcg@1", "ndcg@5", "ndcg@10"),
    ModelKind.SURVIVAL: ("concordance",),
}
_OF_AMOUNTS = ("gini", "lift", BALANCE)
_DEVIANCES = {
    "poisson-nloglik": "poisson-deviance",
    "gamma-deviance": "gamma-deviance",
    "tweedie-nloglik": "tweedie-deviance",
}
# They are short, so that pandas prints all of the table in 80 columns.
_MEANINGS = {
    BALANCE: "Actual over predicted total",
    "aft-nloglik": "Negative log-likelihood",
    "ams": "Median significance",
    "auc": "Area under the ROC curve",
    "aucpr": "Precision-recall area",
    "brier": "Brier score",
    "concordance": "Harrell's concordance index",
    "cox-nloglik": "Cox's loss, without weights",
    "d2": "Share of deviance explained",
    "error": "Share classified wrongly",
    "expectile": "Asymmetric squared error",
    "gamma-deviance": "Mean gamma deviance",
    "gamma-nloglik": "Negative log-likelihood",
    "gini": "Normalised Gini index",
    "interval-regression-accuracy": "Share within their bounds",
    "ks": "Kolmogorov-Smirnov distance",
    "lift": "Lift in the top share",
    "logloss": "Log loss",
    "mae": "Mean absolute error",
    "map": "Mean average precision",
    "mape": "Mean absolute relative error",
    "merror": "Share classified wrongly",
    "mlogloss": "Log loss",
    "mphe": "Mean pseudo-Huber error",
    "ndcg": "Normalised discounted gain",
    "poisson-deviance": "Mean Poisson deviance",
    "poisson-nloglik": "Negative log-likelihood",
    "pre": "Precision of the top rows",
    "quantile": "Pinball loss",
    "r2": "Share of variance explained",
    "rmse": "Root mean squared error",
    "rmsle": "Root mean squared log error",
    "tweedie-deviance": "Mean Tweedie deviance",
    "tweedie-nloglik": "Negative log-likelihood",
}


def family_of(name: str) -> str:
    """A metric's name without its argument."""
    return name.removesuffix("-").partition("@")[0]


def meaning_of(name: str) -> str:
    """What a metric measures, as a phrase."""
    if name == "lift":
        return "Lift in the top decile"
    return _MEANINGS[family_of(name)]


def better_when(name: str) -> str:
    """`higher`, `lower` or `near 1`."""
    if name == BALANCE:
        return "near 1"
    return "higher" if name in _OF_FITTED_MODELS or is_maximized(name) else "lower"


def own_metrics(model: FittedModel) -> tuple[str, ...]:
    """The metrics that training used."""
    return _params(model).eval_metric or (model.objective.default_metric,)


def _params(model: FittedModel) -> Params:
    return model.objective.params if model.booster is None else model.booster._learner.params


def deviance_of(model: FittedModel) -> str | None:
    """The metric that is the deviance of a Poisson, gamma or Tweedie objective."""
    family, at, power = model.objective.default_metric.partition("@")
    return _DEVIANCES[family] + at + power if family in _DEVIANCES else None


def are_amounts(rows: ModelRows) -> bool:
    """Whether the one target is a count or an amount, so that shares of its total have meaning."""
    is_single = kind_of(rows.model) is ModelKind.REGRESSION and rows.model.outputs == 1
    return is_single and bool(rows.labels.min() >= 0)


def suitable_metrics(rows: ModelRows) -> list[str]:
    """The model's own metrics, and then the usual ones for its task."""
    model, predicts = rows.model, rows.model.objective.predicts
    usual: tuple[str, ...] = _USUAL[kind_of(model)]
    of_amounts = _OF_AMOUNTS if are_amounts(rows) else ()
    if deviance := deviance_of(model):
        usual = (deviance, "d2", *of_amounts, "rmse")
    elif not rows.has_scores:
        usual = ("error",)
    elif predicts == "margin":
        usual = tuple("error@0" if name == "error" else name for name in usual)
    else:
        usual += of_amounts
    return list(dict.fromkeys((*own_metrics(model), *usual)))


def check_metric_names(names: Sequence[str]) -> None:
    """Raise for a name that is no metric's. It needs no model."""
    try:
        Booster({"eval_metric": [name for name in names if name not in _OF_FITTED_MODELS]})
    except HornbeamError as error:
        others = ", ".join(_OF_FITTED_MODELS)
        raise HornbeamError(f"{error} A fitted model also has {others}.") from None


def metric_value(rows: ModelRows, name: str, predictions: F64) -> float:
    """A metric of these predictions. It raises if the metric does not suit the model or labels."""
    if name in _OF_FITTED_MODELS:
        with np.errstate(invalid="ignore", divide="ignore"):
            return _OF_FITTED_MODELS[name](rows, predictions)
    model, params = rows.model, _params(rows.model)
    if params.eval_metric or name != model.objective.default_metric:
        # As a default, plain `ndcg` counts more rows than when it is asked for.
        params = replace(params, eval_metric=(name,))
    values = _as_in_training(model, name, predictions)
    return score_predictions(
        model.device, params, rows.dataset, name, model.device.put(values), rows.exposure
    )


def value_or_nan(rows: ModelRows, name: str, predictions: F64) -> float:
    """Like `metric_value`, but NaN where the labels are outside the metric's domain."""
    try:
        return metric_value(rows, name, predictions)
    except HornbeamError:
        return np.nan


def _as_in_training(model: FittedModel, name: str, predictions: F64) -> F32:
    """Two objectives have metrics that score margins in place of predictions."""
    objective = model.objective
    with np.errstate(all="ignore"):
        if objective.margin_scale == "log time":
            predictions = np.log(predictions)
        elif objective.predicts == "margin" and name not in ("logloss", "brier"):
            predictions = np.log(predictions / (1 - predictions))
        return np.ascontiguousarray(predictions, np.float32)


def r_squared(rows: ModelRows, predictions: F64) -> F64:
    """R² for each target, and NaN for one that does not vary."""
    deviations = rows.labels - np.average(rows.labels, 0, rows.weights)
    left, total = (rows.weights @ each**2 for each in (rows.labels - predictions, deviations))
    varies = np.ptp(rows.labels[rows.weights > 0], axis=0) > 0
    return np.asarray(1 - left / np.where(varies, total, np.nan))


def _require_kind(rows: ModelRows, name: str, *kinds: ModelKind) -> None:
    if kind_of(rows.model) not in kinds:
        task = kind_of(rows.model).value.lower()
        raise HornbeamError(f"The metric {name} does not suit this model, whose task is {task}.")


def _r2(rows: ModelRows, predictions: F64) -> float:
    _require_kind(rows, "r2", ModelKind.REGRESSION)
    return float(r_squared(rows, predictions).mean())


def _d2(rows: ModelRows, predictions: F64) -> float:
    if (deviance := deviance_of(rows.model)) is None:
        raise HornbeamError("The metric d2 needs a Poisson, gamma or Tweedie objective.")
    left, total = (metric_value(rows, deviance, each) for each in (predictions, rows.constant))
    return 1 - left / total if total > 0 and np.ptp(rows.labels) > 0 else np.nan


def _balance(rows: ModelRows, predictions: F64) -> float:
    _require_kind(rows, BALANCE, ModelKind.REGRESSION, ModelKind.BINARY)
    return float((rows.weights @ rows.labels).sum() / (rows.weights @ predictions).sum())


def _concordance(rows: ModelRows, predictions: F64) -> float:
    _require_kind(rows, "concordance", ModelKind.SURVIVAL)
    return concordance(*time_bounds(rows), risk_scores(rows, predictions), rows.weights)


# The metrics that training does not have.
_OF_FITTED_MODELS: dict[str, Callable[[ModelRows, F64], float]] = {
    "r2": _r2,
    "d2": _d2,
    BALANCE: _balance,
    "concordance": _concordance,
}
