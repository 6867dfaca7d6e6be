"""Comparing what an exported file computes with what the model does."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import F64, Array, Dataset, Mask
from hornbeam._export import runtimes
from hornbeam._export.databases import run_sql
from hornbeam._export.graph import Description, Input
from hornbeam._export.writers import sql
from hornbeam._tabular.frames import as_frame, read_column

TOLERANCE = 1e-5
_RUNTIMES = {
    ".onnx": runtimes.run_onnx,
    ".h": runtimes.run_c,
    ".py": runtimes.run_python,
    ".xml": runtimes.run_tmva,
}


class Comparison(NamedTuple):
    """The largest differences of an export's numbers from the model's."""

    rows: int
    absolute: float
    relative: float
    """As a share of the prediction, or of a typical one if that is larger. A probability's is 1."""

    worst_row: int

    @property
    def agrees(self) -> bool:
        return self.relative <= TOLERANCE


def cells_of(model: FittedModel, description: Description, table: Any) -> dict[str, Array]:
    """A frame's raw columns as the runtimes take them. Any without names are the first."""
    frame, schema, cells = as_frame(table), model.schema, {}
    own = {column.name: column for column in schema.columns}
    for position, column in enumerate(description.inputs):
        name = column.name if schema.has_names or column.is_offset else frame.columns[position]
        if column.kind == "ignored":
            cells[column.name] = np.full(len(frame), np.nan)
            continue
        data = read_column(frame.get_column(name))
        if not column.is_offset:
            data = schema.convert(own[column.name], data)
        if column.kind == "text":
            texts = [] if data.categories is None else list(map(str, data.categories))
            cells[column.name] = data.decoded(np.array(texts, object), None)
        elif data.categories is not None:
            cells[column.name] = data.decoded(data.categories.astype(np.float64))
        else:
            cells[column.name] = data.values.astype(np.float64)
    return cells


def coded_otherwise(description: Description, column: Input, one: Array, other: Array) -> Mask:
    """The rows in which an export tells apart two spellings of a column of text. None is a null."""
    differ = np.zeros(len(one), np.bool_)
    for step in description.encodings_of(column):
        codes, padding = step.codes | {None: np.nan}, " " if step.trims else ""
        first, second = (
            [codes.get(x and x.strip(padding), step.unseen) for x in cells]
            for cells in (one, other)
        )
        differ |= ~np.isclose(first, second, rtol=0, equal_nan=True)
    return differ


def compare(
    model: FittedModel,
    description: Description,
    path: Path,
    options: sql.Options,
    cells: runtimes.Cells,
    dataset: Dataset,
) -> Comparison:
    """Run the file on some rows' cells, and the model on the same rows' dataset."""
    expected = model.predict(dataset).astype(np.float64)
    is_margin = model.objective.predicts == "margin"
    if path.suffix.lower() == ".sql":
        found = _numbers_in(run_sql(path, description, cells, options), description)
    else:
        found = _RUNTIMES[path.suffix.lower()](path, description, cells)[:, -model.outputs :]
        if description.classes and is_margin:
            expected, is_margin = (1 + np.tanh(expected / 2)) / 2, False
    sizes = np.abs(expected)
    typical = 1.0 if description.classes and not is_margin else sizes.mean() or 1.0
    errors = np.nan_to_num(np.abs(found - expected), nan=np.inf, posinf=np.inf)
    shares = (errors / np.maximum(sizes, typical)).max(axis=1)
    return Comparison(len(found), float(errors.max()), float(shares.max()), int(shares.argmax()))


def _numbers_in(rows: list[Any], description: Description) -> F64:
    """A query's numbers. Where it has only a label, that is whether it is the second class."""
    if description.columns:
        width = len(description.columns)
        return np.array(
            [[np.nan if x in (None, "") else x for x in row[:width]] for row in rows], float
        )
    second = description.classes[1]
    spellings = {second, str(second), "t" if second is True else second}  # psql prints text.
    return np.array([[row[0] in spellings] for row in rows], float)
