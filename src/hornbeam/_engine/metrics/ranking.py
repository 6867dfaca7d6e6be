"""Metrics of the top rows in each group, averaged over the groups by their weights."""

import numpy as np

from hornbeam._engine.arrays import F64, I32, as_ndarray
from hornbeam._engine.cpu.relevance import QueryGroups, binary_labels, gains_of
from hornbeam._engine.metrics.base import MetricInput
from hornbeam._engine.params import DEFAULT_TOP_ROWS


def _ranked(scored: MetricInput) -> tuple[QueryGroups, I32, int]:
    """The groups, each one's rows from the highest prediction down, and how many of them count."""
    lists = QueryGroups.of(scored.device, scored.dataset)
    order = lists.ranked(scored.device, as_ndarray(scored.only_prediction()))
    return lists, order, int(scored.argument or DEFAULT_TOP_ROWS)


def _mean(scored: MetricInput, scores: F64, bests: F64, *, weighs_blanks: bool = True) -> float:
    """A group whose best score is 0 is blank: it counts as 1, or as 0 in the strict form."""
    weights = scored.dataset.group_weights(scored.purpose).astype(np.float64)
    blanks = (weights if weighs_blanks else np.ones_like(weights)) * (not scored.is_strict)
    shares = np.divide(weights * scores, bests, out=blanks, where=bests > 0)
    total, weight = scored.device.totals(np.stack([shares, weights]))
    return min(1.0, float(total / weight))


def ndcg(scored: MetricInput) -> float:
    params, (lists, order, top) = scored.params, _ranked(scored)
    if not params.eval_metric and scored.argument is None:
        top = len(order)  # An objective that pairs all rows is judged on all of them.
    gains = gains_of(scored.dataset, params.ndcg_exp_gain, scored.purpose)
    ideal = lists.ranked(scored.device, scored.dataset.label(scored.purpose))
    found, best = (lists.discounted(gains[each], top) for each in (order, ideal))
    return _mean(scored, found, best, weighs_blanks=False)  # As in XGBoost.


def mean_average_precision(scored: MetricInput) -> float:
    lists, order, top = _ranked(scored)
    labels = binary_labels(scored.dataset, scored.purpose)[order].astype(np.float64)
    running = np.append(0, np.cumsum(labels))
    precisions = (running[1:] - running[lists.starts[lists.groups]]) / (lists.positions + 1)
    found = lists.sums(precisions * labels * (lists.positions < top))
    return _mean(scored, found, np.minimum(lists.sums(labels), top))


def precision(scored: MetricInput) -> float:
    lists, order, top = _ranked(scored)
    labels, is_top = binary_labels(scored.dataset, scored.purpose)[order], lists.positions < top
    return _mean(scored, lists.sums(labels * is_top), lists.sums(is_top))
