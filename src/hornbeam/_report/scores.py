"""The section of scores, by the metrics that training uses and a few more."""

from dataclasses import replace

import numpy as np

from hornbeam._engine import F32, HornbeamError, evaluate, is_maximized
from hornbeam._report.numbers import explained
from hornbeam._report.page import Score, Section, number
from hornbeam._report.rows import Rows
from hornbeam._report.subject import Subject, Task
from hornbeam._report.survival import concordance, time_bounds
from hornbeam.config import config_context

_USUAL = {
    Task.BINARY: ("logloss", "auc", "aucpr", "error"),
    Task.LABELS: ("logloss", "auc", "aucpr", "error"),
    Task.CLASSES: ("mlogloss", "merror", "auc"),
    Task.NUMBERS: ("rmse", "mae"),
    Task.RANKING: ("ndcg@1", "ndcg@5", "ndcg@10"),
}
_USUAL_BY_OBJECTIVE = {
    "binary:hinge": ("error",),
    "binary:logitraw": ("logloss", "auc", "aucpr", "error@0"),  # It predicts log-odds.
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


def own_metrics(subject: Subject) -> tuple[str, ...]:
    return subject.learner.params.eval_metric or (subject.learner.objective.default_metric,)


def measure(rows: Rows, name: str, margins: F32) -> float:
    """NaN where the metric has no value on these rows, as AUC has none on one class."""
    learner = rows.subject.learner
    params = replace(learner.params, eval_metric=(name,))
    if not learner.params.eval_metric and name == learner.objective.default_metric:
        # As a default, plain `ndcg` counts more rows than when it is asked for.
        params = replace(learner.params, disable_default_eval_metric=False)
    try:
        with config_context(verbosity=0):
            return evaluate(learner.device, params, learner.objective, rows.dataset, margins)[0][1]
    except HornbeamError:
        return np.nan


def scores(section: Section, rows: Rows) -> None:
    rows.require_labels("Scores")
    subject, constant = rows.subject, _constant_margins(rows)
    section.notes.append(f"On {rows}. If the model was trained on them, expect worse on new ones.")
    usual = _USUAL_BY_OBJECTIVE.get(subject.objective, _USUAL.get(subject.task, ()))
    for name in dict.fromkeys((*own_metrics(subject), *usual)):
        value, meaning = measure(rows, name, rows.margins), _MEANINGS.get(name.partition("@")[0])
        better = "higher is better" if is_maximized(name) else "lower is better"
        remarks = [f"{meaning}; {better}" if meaning else better.capitalize()]
        if not np.isfinite(value):
            remarks = ["These rows have only one class, or are outside the metric's domain"]
        elif constant is not None:
            remarks.append(f"A constant scores {number(measure(rows, name, constant))}")
        section.scores.append(Score(name, number(value), remarks))
    if subject.task is Task.NUMBERS:
        remarks = ["Share of the variance explained; higher is better"]
        section.scores.append(Score("R²", number(explained(rows).mean()), remarks))
    if subject.task is Task.SURVIVAL:
        risks = rows.margins[:, 0] * (1 if subject.objective == "survival:cox" else -1)
        value = concordance(*time_bounds(rows), risks, rows.weights)
        remarks = ["Share of pairs put in the right order (Harrell's C)", "A constant scores 0.5"]
        section.scores.append(Score("concordance", number(value), remarks))
    if subject.task is Task.RANKING:
        section.notes.append("A query with no relevant row scores 1.")
    elif subject.model.num_target > 1:
        section.notes.append("Each score is over all of the outputs.")


def _constant_margins(rows: Rows) -> F32 | None:
    """Where training on these rows would start. It is no fair rival if each row has an offset."""
    learner = rows.subject.learner
    if rows.subject.task is Task.RANKING or rows.dataset.base_margin is not None:
        return None
    start = learner.objective.estimate_base_score(learner.device, rows.dataset)
    return np.full(rows.margins.shape, learner.objective.margin_of(learner.device, start))
