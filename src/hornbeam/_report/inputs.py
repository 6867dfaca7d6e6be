"""From the arguments of `report` to model input."""

from typing import Any

import numpy as np

from hornbeam._api.dmatrix.building import set_info
from hornbeam._api.estimators.inputs import in_memory, split_qid
from hornbeam._api.fitted import FittedModel
from hornbeam._engine import Dataset, HornbeamError, listed
from hornbeam._report.curves import History
from hornbeam._report.rows import why_unlabelled
from hornbeam._tabular.inputs import frame_of
from hornbeam._tabular.labels import Labels, encode, read_labels
from hornbeam.core import DMatrix


def read_rows(
    model: FittedModel, X: Any, y: Any, weights: Any, classes: Labels | None
) -> Dataset | None:
    """The rows to report on, with their labels. `classes` are a classifier's."""
    if X is None or isinstance(X, DMatrix):
        if y is not None or weights is not None:
            remedy = "pass X too" if X is None else "a DMatrix brings its own, so set them on it"
            raise HornbeamError(f"y and sample_weight go with the features in X: {remedy}.")
        if X is None:
            return None
    _require_offset(model, X)
    if isinstance(X, DMatrix):
        return model.read(X)
    queries = None
    if model.objective.task == "ranking" and "qid" not in model.schema.names:
        X, queries = split_qid(X)
    labels = in_memory(y)
    if y is not None and classes is not None:
        labels = encode(read_labels(labels, "y"), classes, "y")
    dataset = model.read(X)
    set_info(dataset, {"label": labels, "weight": weights, "qid": queries})
    if y is not None and (reason := why_unlabelled(model, dataset)):
        raise HornbeamError(f"y is not enough: {reason}")
    return dataset


def _require_offset(model: FittedModel, X: Any) -> None:
    offset = model.schema.offset
    if not offset or (isinstance(X, DMatrix) and X.get_base_margin().size):
        return
    names = X.feature_names if isinstance(X, DMatrix) else getattr(frame_of(X), "columns", None)
    if not set(offset) <= set(names or ()):
        raise HornbeamError(
            f"The model has the offset {listed(offset)}. Pass a frame with that column, or give "
            "it to a DMatrix as base_margin."
        )


def read_history(evals_result: Any) -> History:
    """The scores that training recorded, by metric and then by the data's name."""
    history: History = {}
    try:
        for data, metrics in evals_result.items():
            for metric, scores in metrics.items():
                values = np.array(scores, np.float64).reshape(len(scores))
                history.setdefault(str(metric), {})[str(data)] = values
    except (AttributeError, TypeError, ValueError):
        raise HornbeamError(
            "evals_result must hold each round's scores by data and then by metric, as train "
            "fills it: {'valid': {'rmse': [0.9, 0.8]}}."
        ) from None
    return history
