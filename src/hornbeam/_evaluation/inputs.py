"""From the arguments of `evaluate` and `report` to rows."""

from typing import Any, NamedTuple

from hornbeam._api.estimators.inputs import in_memory, split_qid
from hornbeam._api.fitted import FittedModel
from hornbeam._api.wrappers import UserModel
from hornbeam._engine import Dataset, HornbeamError, listed
from hornbeam._evaluation.rows import ModelRows, set_fields, why_unlabelled
from hornbeam._tabular.frames import read_column
from hornbeam._tabular.inputs import frame_of
from hornbeam._tabular.labels import encode, read_labels
from hornbeam._tabular.schema import Schema
from hornbeam.core import DMatrix


class Arguments(NamedTuple):
    """A table, and what goes with its rows."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    base_margin: Any = None
    exposure: Any = None
    qid: Any = None

    def given(self, *names: str) -> list[str]:
        """Those of these arguments that are not None."""
        return [name for name in names if getattr(self, name) is not None]


def column_names(X: Any, schema: Schema | None = None) -> list[str]:
    """The names of a table's columns, as `frame_of` finds them. An array has none."""
    if isinstance(X, DMatrix):
        return list(X.feature_names or ())
    return list(getattr(frame_of(X, schema), "columns", ()))


def read_rows(model: UserModel, arguments: Arguments) -> ModelRows:
    """The rows as the model reads them, with any labels."""
    X, exposure, schema = arguments.X, arguments.exposure, model.fitted.schema
    if isinstance(exposure, str) and schema.is_exposure and schema.offset == [exposure]:
        exposure = None  # The model reads that column itself.
    elif isinstance(exposure, str):
        X, exposure = _split_exposure(model, X, exposure)
    if isinstance(X, DMatrix):
        rows = ModelRows(model.fitted, _read_matrix(model, arguments))
    else:
        rows = _read_table(model, arguments._replace(X=X))
    return rows if exposure is None else rows.with_exposure(exposure)


def _split_exposure(model: UserModel, X: Any, name: str) -> tuple[Any, Any]:
    """The table for the model, and the values of its column of exposure."""
    frame = None if isinstance(X, DMatrix) else frame_of(X)
    if frame is None or name not in frame.columns:
        raise HornbeamError(
            f"exposure names the column {name!r}, which X does not have. Pass a table with that "
            "column, or the column's values."
        )
    column, schema = read_column(frame.get_column(name)), model.fitted.schema
    if column.kind not in ("number", "empty"):
        raise HornbeamError(f"The exposure {name!r} must hold numbers.")
    if not (model.wrappers or schema.has_names) and len(frame.columns) > len(schema.columns):
        X = frame.drop(name).to_native()
    return X, column.values


def _read_matrix(model: UserModel, arguments: Arguments) -> Dataset:
    if extra := arguments.given("y", "sample_weight", "base_margin", "qid"):
        raise HornbeamError(f"A DMatrix brings its own {extra[0]}, so set that on it.")
    if model.transformers or model.adjustment:
        raise HornbeamError(f"A {model.wrappers[0]} takes a table or an array, not a DMatrix.")
    if not arguments.X.get_base_margin().size:
        _require_offset(model.fitted, arguments.X)
    return model.fitted.read(arguments.X)


def _read_table(model: UserModel, arguments: Arguments) -> ModelRows:
    fitted, X, queries = model.fitted, arguments.X, arguments.qid
    is_ranker = fitted.objective.task == "ranking"
    if queries is not None and not is_ranker:
        raise HornbeamError(f"qid is for ranking objectives, not {fitted.objective.name}.")
    if arguments.base_margin is not None and model.adjustment:
        raise HornbeamError(f"A {model.wrappers[0]} takes no base_margin.")
    if is_ranker and "qid" not in fitted.schema.names:
        features, column = split_qid(X)
        if column is not None and queries is not None:
            raise HornbeamError("Give the queries as X's column 'qid' or as qid, not as both.")
        queries = column if queries is None else queries
        X = X if model.wrappers else features
    features = model.transform(X)
    if arguments.base_margin is None:
        _require_offset(fitted, features)
    labels = in_memory(arguments.y)
    if labels is not None and model.classes is not None:
        labels = encode(read_labels(labels, "y"), model.classes, "y")
    dataset = fitted.read(features, None, arguments.base_margin)
    fields = {"label": labels, "weight": arguments.sample_weight, "qid": queries}
    set_fields(fitted, dataset, fields)
    if labels is not None and (reason := why_unlabelled(fitted, dataset)):
        raise HornbeamError(f"y is not enough: {reason}")
    return ModelRows(fitted, dataset, adjusted=model.adjusted_predictions(X))


def _require_offset(model: FittedModel, X: Any) -> None:
    offset = model.schema.offset
    if offset and not set(offset) <= set(column_names(X, model.schema)):
        role = "exposure" if model.schema.is_exposure else "offset"
        raise HornbeamError(
            f"The model has the {role} {listed(offset)}. Pass a frame with that column, or the "
            "rows' offsets as base_margin."
        )
