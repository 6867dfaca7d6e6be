"""The columns that a review goes through, those that matter most to the model first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._api.kfold import KFoldModel
from hornbeam._api.wrappers import UserModel
from hornbeam._engine import F64, HornbeamError
from hornbeam._evaluation.inputs import Arguments, read_rows
from hornbeam._report.page import Unavailable
from hornbeam._report.rows import ColumnValues, ReportRows, sample_indices
from hornbeam._report.shap import Explanation
from hornbeam._tabular.columns import Column
from hornbeam._tabular.frames import read_column
from hornbeam._tabular.inputs import frame_of
from hornbeam.config import config_context

_MOST_SHUFFLED = 1_000
_NO_CATEGORY = -1


def leading_features(explanation: Explanation) -> list[int]:
    """All of the model's columns, by the mean size of their SHAP values."""
    model = explanation.model
    try:
        used = explanation.sample.features.tolist()
    except Unavailable:
        used = []
    width = len(model.schema.columns) - isinstance(model, KFoldModel)  # Its last holds the folds.
    return list(dict.fromkeys([*used, *range(width)]))


def reviewed_columns(rows: ReportRows, features: Sequence[int], most: int) -> list[ColumnValues]:
    """A pipeline's leading inputs or else the model's leading features, and then any exposure."""
    if rows.inputs is None:
        columns = [rows.column(feature) for feature in features[:most]]
    else:
        columns = list(rows.inputs[:most])
    name = exposure_name(rows)
    if rows.exposure is not None and name not in (each.column.name for each in columns):
        columns.append(ColumnValues(Column(name), rows.exposure))
    return columns


def exposure_name(rows: ReportRows) -> str:
    """What the page calls the rows' exposure."""
    if "offset" in rows.names:
        return f"exp({rows.names['offset']})"
    return rows.names.get("exposure", "exposure")


def pipeline_inputs(model: UserModel, X: Any) -> list[ColumnValues] | None:
    """The columns of a frame that a pipeline uses, by how far shuffling each moves its margins.

    Other models have none, since their features are the table's own columns.
    """
    X = model.own_columns(X)
    frame = frame_of(X) if model.transformers else None
    if frame is None or not len(frame):
        return None
    sample = frame[sample_indices(len(frame), _MOST_SHUFFLED).tolist()]
    order = np.random.default_rng(0).permutation(len(sample)).tolist()

    def margins(table: Any) -> F64:
        native = table.to_native()
        if isinstance(X, pd.DataFrame):  # `frame_of` has turned its labels into text.
            native = native.set_axis(X.columns, axis=1)
        with config_context(verbosity=0):  # All of the rows have given their warnings.
            return read_rows(model, Arguments(native)).margins.astype(np.float64)

    before, effects = margins(sample), {}
    for name in frame.columns:
        if name not in model.fitted.schema.offset:
            after = margins(sample.with_columns(sample.get_column(name)[order]))
            effects[name] = float(abs(after - before).mean())
    used = sorted(filter(effects.__getitem__, effects), key=lambda name: -effects[name])
    columns = (_read(frame, name) for name in used)
    return [each for each in columns if each is not None]


def _read(frame: Any, name: str) -> ColumnValues | None:
    """A column, or None if it holds what only a transformer can read, such as lists."""
    try:
        data = read_column(frame.get_column(name))
    except HornbeamError:
        return None
    column = Column(data.name, data.kind, data.categories, data.ordered)
    return ColumnValues(column, data.values.astype(np.float64))


def inputs_like(inputs: Sequence[ColumnValues] | None, X: Any) -> list[ColumnValues] | None:
    """The same columns of a second frame, with the first one's codes for categories."""
    if inputs is None:
        return None
    if (frame := frame_of(X)) is None:
        raise HornbeamError("X is a frame, so this must be one too.")
    second = []
    for column, _ in inputs:
        data = column.convert(read_column(frame.get_column(column.name)))
        values = data.values
        if data.categories is not None and column.categories is not None:
            codes = {name: code for code, name in enumerate(column.categories.tolist())}
            own = [codes.get(name, _NO_CATEGORY) for name in data.categories.tolist()]
            values = data.decoded(np.array(own, np.float64))
        second.append(ColumnValues(column, values.astype(np.float64)))
    return second
