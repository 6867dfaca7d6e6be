"""The section of scores, by the metrics that training uses and a few more."""

from dataclasses import replace

import numpy as np

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import F32, HornbeamError, Params, evaluate, is_maximized
from hornbeam._report.naming import ModelKind, kind_of
from hornbeam._report.page import ScoreCard, Section, number
from hornbeam._report.regression import r_squared
from hornbeam._report.rows import ReportRows
from hornbeam._report.survival import concordance, risk_scores, time_bounds
from hornbeam.config import config_context

_USUAL = {
    ModelKind.BINARY: ("logloss", "auc", "aucpr", "error"),
    ModelKind.MULTILABEL: ("logloss", "auc", "aucpr", "error"),
    ModelKind.MULTICLASS: ("mlogloss", "merror", "auc"),
    ModelKind.REGRESSION: ("rmse", "mae"),
    ModelKind.RANKING: ("ndcg@1", "ndcg@5", "ndcg@10"),
}
_USUAL_BY_PREDICTION = {
    "class": ("error",),
    "margin": ("logloss", "auc", "aucpr", "error@0"),
}
_MEANINGS = {
    "aft-nloglik": "Negative log-likelihood",
    "auc": "Area under the ROC curve",
    "aucpr": "Area under precision and recall",
    "cox-nloglik": "Negative partial log-likelihood",
    "error": "Share classified wrongly",
    "logloss": "Log loss",
    "mae": "Mean absolute error",
    "map": "Mean average precision",
    "merror": "Share classified wrongly",
    "mlogloss": "Log loss",
    "ndcg": "Share of the ideal discounted gain",
    "poisson-nloglik": "Negative log-likelihood",
    "quantile": "Pinball loss",
    "rmse": "Root mean squared error",
}


def own_metrics(model: FittedModel) -> tuple[str, ...]:
    """The metrics that training used."""
    return _params(model).eval_metric or (model.objective.default_metric,)


def _params(model: FittedModel) -> Params:
    return model.objective.params if model.booster is None else model.booster._learner.params


def metric_score(rows: ReportRows, name: str, margins: F32) -> float:
    """A metric's value for these margins, or NaN where it has none, as AUC on one class."""
    model, own = rows.model, _params(rows.model)
    params = replace(own, eval_metric=(name,))
    if not own.eval_metric and name == model.objective.default_metric:
        # As a default, plain `ndcg` counts more rows than when it is asked for.
        params = replace(own, disable_default_eval_metric=False)
    try:
        with config_context(verbosity=0):
            return evaluate(model.device, params, model.objective, rows.dataset, margins)[0][1]
    except HornbeamError:
        return np.nan


def scores(section: Section, rows: ReportRows) -> None:
    """Add a card for each metric, with the score of a constant beside it."""
    rows.require_labels("Scores")
    model, constant = rows.model, _constant_margins(rows)
    section.notes.append(f"On {rows}. If the model was trained on them, expect worse on new ones.")
    usual = _USUAL.get(kind_of(model), ())
    if model.objective.task == "binary":
        usual = _USUAL_BY_PREDICTION.get(model.objective.predicts, usual)
    for name in dict.fromkeys((*own_metrics(model), *usual)):
        value = metric_score(rows, name, rows.margins)
        meaning = _MEANINGS.get(name.partition("@")[0])
        better = "higher is better" if is_maximized(name) else "lower is better"
        remarks = [f"{meaning}; {better}" if meaning else better.capitalize()]
        if not np.isfinite(value):
            remarks = ["These rows have only one class, or are outside the metric's domain"]
        elif constant is not None:
            remarks.append(f"A constant scores {number(metric_score(rows, name, constant))}")
        section.scores.append(ScoreCard(name, number(value), remarks))
    if kind_of(model) is ModelKind.REGRESSION:
        remarks = ["Share of the variance explained; higher is better"]
        section.scores.append(ScoreCard("R²", number(r_squared(rows).mean()), remarks))
    if kind_of(model) is ModelKind.SURVIVAL:
        value = concordance(*time_bounds(rows), risk_scores(rows), rows.weights)
        remarks = ["Share of pairs put in the right order (Harrell's C)", "A constant scores 0.5"]
        section.scores.append(ScoreCard("concordance", number(value), remarks))
    if kind_of(model) is ModelKind.RANKING:
        section.notes.append("A query with no relevant row scores 1.")
    elif model.outputs > 1 and kind_of(model) is not ModelKind.MULTICLASS:
        section.notes.append("Each score is over all of the outputs.")


def _constant_margins(rows: ReportRows) -> F32 | None:
    """The margins of the best constant model, or None where one is no fair baseline."""
    objective, device = rows.model.objective, rows.model.device
    if kind_of(rows.model) is ModelKind.RANKING or rows.dataset.base_margin is not None:
        return None
    start = objective.estimate_base_score(device, rows.dataset)
    return np.full(rows.margins.shape, objective.margin_of(device, start))
