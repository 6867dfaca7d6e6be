"""From the arguments of `report` to what its page is made of."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._api.fitted import FittedModel
from hornbeam._api.wrappers import UserModel, unwrap
from hornbeam._engine import HornbeamError, HornbeamTypeError
from hornbeam._evaluation.inputs import Arguments, column_names, read_rows
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.rows import ModelRows
from hornbeam._report.challenger import Challenger, challenger_of, checked
from hornbeam._report.columns import inputs_like, pipeline_inputs
from hornbeam._report.curves import History
from hornbeam._report.record import Origin, stored_names
from hornbeam._report.rows import GivenRows, Spectator, concerning
from hornbeam._tabular.frames import read_column
from hornbeam._tabular.inputs import frame_of
from hornbeam.auto import AutoClassifier, AutoRegressor
from hornbeam.core import DMatrix

# These settings do not shape an automatic model, or are in the record under another heading.
_UNLISTED = ("n_jobs", "verbose", "objective", "offset", "exposure")


def origin_of(model: UserModel) -> Origin:
    """What the record says of a model that is in memory."""
    estimator, settings = model.estimator, None
    if isinstance(estimator, AutoClassifier | AutoRegressor):
        given, usual = estimator.get_params(deep=False), type(estimator)().get_params(deep=False)
        changed = [x for x in given if x not in _UNLISTED and repr(given[x]) != repr(usual[x])]
        # One from a file has the defaults, whatever it was trained with.
        settings = {name: given[name] for name in changed} or None
    with tempfile.TemporaryDirectory() as folder:
        estimator.save_model(path := Path(folder, "model.ubj"))
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
    name = " in ".join([type(estimator).__name__, *reversed(model.wrappers)])
    steps = list(map(_name_of_step, model.transformers))
    return Origin(name, f"{digest}, if saved as .ubj", settings, steps, model.adjustment)


def _name_of_step(step: Any) -> str:
    """A transformer's class, and those of any that it holds for some of the columns."""
    parts = [part for _, part, _ in getattr(step, "transformers_", ()) if not isinstance(part, str)]
    return type(step).__name__ + (f"({', '.join(map(_name_of_step, parts))})" if parts else "")


def read_data(model: UserModel, arguments: Arguments, sculpting: Any) -> GivenRows:
    """The rows to report on."""
    rows, fitted = read_rows(model, arguments), model.fitted
    names = stored_names(fitted)
    given = {"target": arguments.y, "weight": arguments.sample_weight}
    for role, values in (given | {"exposure": arguments.exposure}).items():
        name = values if isinstance(values, str) else getattr(values, "name", None)
        if isinstance(name, str) and name:
            names[role] = name
        elif role == "weight":
            names.pop(role, None)
    spectator = read_spectator(fitted, arguments.X, sculpting, rows.count)
    inputs = pipeline_inputs(model, arguments.X)
    return GivenRows(rows, spectator=spectator, names=names, inputs=inputs)


def refuse_without_rows(arguments: Arguments, **options: Any) -> None:
    """Raise if anything was given that needs `X`."""
    if needless := arguments.given(*Arguments._fields):
        raise HornbeamError(f"{needless[0]} goes with the features in X: pass X too.")
    if asked := [name for name, value in options.items() if value is not None]:
        raise HornbeamError(f"{asked[0]} needs test rows too: pass X and y.")


def read_second_table(model: UserModel, first: GivenRows, X: Any, exposure: Any) -> GivenRows:
    """The table to look for drift in. It has a given exposure only if that is a column."""
    arguments = Arguments(X, exposure=exposure if isinstance(exposure, str) else None)
    with concerning("X_drift"):
        rows, inputs = _read_like(model, first, arguments), inputs_like(first.inputs, X)
    return GivenRows(rows, names=first.names, inputs=inputs)


def read_training_rows(model: UserModel, first: GivenRows, arguments: Arguments) -> GivenRows:
    """The rows for the over-training check."""
    with concerning("the training rows"):
        rows = _read_like(model, first, arguments)
    if "label" not in rows.dataset.fields:
        raise HornbeamError("X_train needs its labels: pass y_train.")
    return GivenRows(rows)


def _read_like(model: UserModel, first: GivenRows, arguments: Arguments) -> ModelRows:
    rows = read_rows(model, arguments)
    if first.rows.dataset.base_margin is not None and rows.dataset.base_margin is None:
        raise HornbeamError("X has base margins, so pass these rows as a DMatrix with its own.")
    return rows


def unwrap_challenger(challenger: Any) -> UserModel | None:
    """The challenger taken apart, or None if it is no model."""
    if not hasattr(challenger, "predict"):
        return None
    try:
        return unwrap(challenger, "challenger")
    except HornbeamTypeError as error:
        raise HornbeamTypeError(f"{error} Pass its file, or its predictions for X.") from None


def share_margins(
    model: UserModel, challenger: UserModel | None, arguments: Arguments
) -> tuple[Arguments, Any]:
    """The model's arguments and the challenger's base margins.

    The given margins serve each booster that has no other offset or exposure.
    """
    X, margins = arguments.X, arguments.base_margin
    if challenger is None or challenger.fitted.booster is None or _finds_offset(challenger, X):
        return arguments, None
    if arguments.exposure is not None or _finds_offset(model, X):
        return arguments._replace(base_margin=None), margins
    return arguments, margins


def _finds_offset(model: UserModel, X: Any) -> bool:
    """Whether the model gets an offset or an exposure from the table's columns."""
    offset = model.fitted.schema.offset
    return bool(offset and (model.transformers or set(offset) <= set(column_names(X))))


def read_challenger(
    first: GivenRows, challenger: UserModel, X: Any, base_margin: Any, file: Origin | None
) -> Challenger:
    """A second model's predictions for the rows."""
    schema, frame = challenger.fitted.schema, None if isinstance(X, DMatrix) else frame_of(X)
    goes_by_position = not (schema.has_names or challenger.wrappers)
    if goes_by_position and frame is not None and len(frame.columns) > len(schema.columns):
        unused = {*first.rows.model.schema.offset, first.names.get("exposure"), "qid"}
        X = frame.drop([name for name in frame.columns if name in unused]).to_native()
    with concerning("the challenger"):
        rows = read_rows(challenger, Arguments(X, base_margin=base_margin))
    return challenger_of(first, rows, file or origin_of(challenger))


def read_predictions(first: GivenRows, predictions: Any) -> Challenger:
    """A challenger that is given only as its predictions."""
    try:
        values = np.asarray(predictions, np.float64)
    except (TypeError, ValueError):
        raise HornbeamTypeError(
            "challenger must be a model, a model file's name, or a number for each row of X."
        ) from None
    if kind_of(first.rows.model) is ModelKind.BINARY and values.shape[1:] == (2,):
        values = values[:, 1]  # As `predict_proba` gives them.
    values = values[:, None] if values.ndim == 1 else values
    return checked(first.rows, Challenger("predictions of another model", values, []))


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
