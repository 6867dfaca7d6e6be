"""A model's scores on labelled rows, each beside that of a constant."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hornbeam._engine import F64, HornbeamError, HornbeamTypeError, warn
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.metrics import (
    better_when,
    check_metric_names,
    family_of,
    meaning_of,
    metric_value,
    suitable_metrics,
    value_or_nan,
)
from hornbeam._evaluation.rows import ModelRows, check_labels, why_unlabelled

_RANDOM_ORDERS = 10
_ROUNDING_ERROR = 1e-7
_LEAST_EFFECT_OF_TIES, _STANDARD_DEVIATIONS = 0.005, 5


class Score(NamedTuple):
    """One metric. Its fields are the index and the columns of the table that `evaluate` returns."""

    metric: str
    model: float
    constant: float
    better: str
    meaning: str


def scores_of(rows: ModelRows, metrics: Sequence[str] | None = None) -> list[Score]:
    """The scores that suit the task, or those named. Only the named ones may raise an error."""
    value = value_or_nan if metrics is None else metric_value
    warn_of_ordered_ties(rows, rows.predictions, "model")
    return [
        Score(
            name,
            value(rows, name, rows.predictions),
            _of_constant(rows, name),
            better_when(name),
            meaning_of(name),
        )
        for name in (suitable_metrics(rows) if metrics is None else dict.fromkeys(metrics))
    ]


def warn_of_ordered_ties(rows: ModelRows, predictions: F64, whose: str) -> None:
    """Warn if a ranking's score is owed to the table's order, which its tied rows keep."""
    scores = predictions[:, 0]
    if kind_of(rows.model) is not ModelKind.RANKING or len(np.unique(scores)) == rows.count:
        return
    random, name = np.random.default_rng(0), "ndcg@10"
    orders = (np.lexsort((random.random(rows.count), scores)) for _ in range(_RANDOM_ORDERS))
    shuffled = [value_or_nan(rows, name, np.argsort(x)[:, None].astype(float)) for x in orders]
    found, mean = value_or_nan(rows, name, predictions), np.mean(shuffled)
    if abs(found - mean) > max(_LEAST_EFFECT_OF_TIES, _STANDARD_DEVIATIONS * np.std(shuffled)):
        warn(
            f"Rows that the {whose} scores alike keep the table's order, which follows their "
            f"labels. So its {name} is {found:.3f}, against {mean:.3f} with ties in a random "
            "order. Shuffle the rows of each query."
        )


def _of_constant(rows: ModelRows, name: str) -> float:
    if kind_of(rows.model) is ModelKind.RANKING:
        # Ties keep the order of the table, which may be that of the labels.
        random = np.random.default_rng(0)
        orders = (random.random((rows.count, 1)) for _ in range(_RANDOM_ORDERS))
        return float(np.mean([value_or_nan(rows, name, each) for each in orders]))
    if rows.exposure is not None and family_of(name) in ("gini", "lift"):
        # Only the order of the rates counts, and a rate of 1 is free of rounding errors.
        value = value_or_nan(rows, name, rows.exposure[:, None].astype(np.float64))
    else:
        value = value_or_nan(rows, name, rows.constant)
    return 0.0 if name in ("r2", "gini") and abs(value) < _ROUNDING_ERROR else value


def score_table(rows: ModelRows, metrics: str | Sequence[str] | None = None) -> pd.DataFrame:
    """Check the rows, and score them as `evaluate` does."""
    names = [metrics] if isinstance(metrics, str) else metrics
    if names is not None and not (
        isinstance(names, Sequence) and names and all(isinstance(x, str) and x for x in names)
    ):
        raise HornbeamTypeError(f"metrics must be a list of metrics' names, not {metrics!r}.")
    check_metric_names(names or ())
    rows.dataset.require_weight("The data")
    if reason := why_unlabelled(rows.model, rows.dataset):
        raise HornbeamError(f"Scores need labelled rows, but {reason}")
    check_labels(rows.model, rows.dataset)
    return pd.DataFrame(scores_of(rows, names)).set_index("metric")
