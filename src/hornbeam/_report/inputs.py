"""From the arguments of `report` to model input."""

from typing import Any

import numpy as np
import pandas as pd

from hornbeam._api.dmatrix.building import set_info
from hornbeam._api.estimators.inputs import in_memory, split_qid
from hornbeam._api.fitted import FittedModel
from hornbeam._api.signed_weights import set_signed_weights
from hornbeam._engine import Dataset, HornbeamError, listed
from hornbeam._report.curves import History
from hornbeam._report.naming import ModelKind, kind_of
from hornbeam._report.rows import Spectator, why_unlabelled
from hornbeam._tabular.frames import read_column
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
    set_fields(model, dataset, {"label": labels, "weight": weights, "qid": queries})
    if y is not None and (reason := why_unlabelled(model, dataset)):
        raise HornbeamError(f"y is not enough: {reason}")
    return dataset


def takes_signed_weights(model: FittedModel) -> bool:
    """Whether the model's scores and charts are all weighted sums over rows."""
    return kind_of(model) not in (ModelKind.QUANTILES, ModelKind.RANKING, ModelKind.SURVIVAL)


def set_fields(model: FittedModel, dataset: Dataset, fields: dict[str, Any]) -> None:
    """Like `set_info`, but rows may have negative weights if the model takes them."""
    weights = fields.get("weight")
    if weights is None or not takes_signed_weights(model):
        set_info(dataset, fields)
    else:
        set_info(dataset, fields | {"weight": None})
        set_signed_weights(dataset, weights)


def check_classifier(model: FittedModel, training: str | None, sculpting: str | None) -> None:
    """Raise if the model cannot have a section. Each argument names the option that asks for it."""
    kind = kind_of(model)
    if training and kind not in (ModelKind.BINARY, ModelKind.MULTICLASS):
        raise HornbeamError(
            f"{training} is for a classifier's over-training check, but the model's task is "
            f"{kind.value.lower()}."
        )
    if sculpting and kind is not ModelKind.BINARY:
        raise HornbeamError(
            f"{sculpting} is for a classifier of signal and background, but the model's task is "
            f"{kind.value.lower()}."
        )


def read_spectator(model: FittedModel, X: Any, given: Any, rows: int) -> Spectator | None:
    """The column that `sculpting` names or holds, or else the model's `flat_in` if `X` has it."""
    frame = None if isinstance(X, DMatrix) else frame_of(X)
    columns = [] if frame is None else frame.columns
    if given is None and (given := model.schema.roles.get("flat_in")) not in columns:
        return None
    if not isinstance(given, str):
        name = getattr(given, "name", None)
        name = name if isinstance(name, str) and name else "the variable"
        if np.ndim(given) != 1 or len(given) != rows:
            raise HornbeamError(
                f"sculpting must be a column's name, or a value for each of the {rows:,} rows."
            )
        frame, given = frame_of(pd.DataFrame({name: np.asarray(given)})), name
    elif given not in columns:
        raise HornbeamError(
            f"sculpting names the column {given!r}, which X does not have. Pass a table with that "
            "column, or the column's values."
        )
    assert frame is not None
    column = read_column(frame.get_column(given)).without(model.schema.missing)
    if column.kind not in ("number", "empty"):
        raise HornbeamError(f"Column {given!r} must hold numbers, to draw the sculpting in it.")
    return Spectator(given, column.values.astype(np.float64))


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
