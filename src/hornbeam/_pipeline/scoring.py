"""From a model and files to named columns of predictions."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from hornbeam._api.fitted import FittedModel, class_labels, quantiles_of
from hornbeam._api.kfold import KFoldModel
from hornbeam._api.loading import load_fitted
from hornbeam._engine import Array, Dataset, HornbeamError, Mask, warn
from hornbeam._tabular.chunk import Chunk
from hornbeam._tabular.chunk_reader import ChunkReader
from hornbeam._tabular.chunk_summary import ChunkSummary
from hornbeam._tabular.cuts import lack_of_rows
from hornbeam._tabular.file_columns import FileColumns
from hornbeam._tabular.formats import Dialect, SparseTable, Table, files_in
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.sources import read_chunks

Predictions = dict[str, Array]


def open_model(path: str) -> FittedModel:
    """Load any model file."""
    if not Path(path).expanduser().exists():
        raise HornbeamError(f"there is no model file '{path}'.")
    return load_fitted(path)


def reader_for(model: FittedModel, roles: Roles) -> ChunkReader:
    """A reader of the model's columns. The user's flags replace what the model remembers."""
    schema, missing = model.schema, roles.missing
    if missing is None:
        missing = schema.missing_word if schema.missing is None else repr(schema.missing)
    if schema.physics:  # The others are derived from these.
        from hornbeam.higgs import FEATURES

        schema = replace(schema, columns=schema.columns[: len(FEATURES)])
    columns = FileColumns.of_schema(schema, missing, roles.date_format)
    roles = replace(roles, missing=missing, offset=schema.offset, is_exposure=schema.is_exposure)
    if isinstance(model, KFoldModel):
        roles = replace(roles, event_number=model.by)
    return ChunkReader(roles, columns)


def model_input(model: FittedModel, chunk: Chunk, summary: ChunkSummary) -> Dataset:
    """The rows that `reader_for` has read, as the model takes them."""
    features, units = chunk.features, summary.columns.units
    for name in summary.columns.names or ():
        if name not in summary.empty:
            model.schema.warn_of_unit(name, units.get(name, ""))
    if model.schema.physics:
        from hornbeam.higgs._training import feature_values

        features = feature_values(features.toarray() if chunk.is_sparse else features, physics=True)
    # The reader has applied the missing value.
    return model.read(features, np.nan, model.schema.base_margins(chunk.offsets))


@dataclass(frozen=True)
class Scoring:
    """Scoring files, with one row of results for each of their rows, in order."""

    model: FittedModel
    roles: Roles
    coverage: float | None = None
    keep: Sequence[str] = ()  # The columns to copy.
    shap: bool = False
    has_types: bool = False  # Whether the output does, so that a text file's numbers are parsed.

    def of_files(
        self, data: str, dialect: Dialect, memory: int | None, note: Callable[[str], None]
    ) -> Generator[Predictions, None, None]:
        """The results for each chunk of a file, folder or pattern. `note` hears how it is read."""
        score, total = partial(self._of_table, reader_for(self.model, self.roles)), None
        with closing(read_chunks(score, files_in(data), dialect, memory)) as results:
            for columns, summary in results:
                for sentence in summary.columns.describe(with_categories=False):
                    note(sentence)
                total = summary if total is None else _added(total, summary)
                total.require_one_reading()
                yield columns
        assert total is not None
        total.warn_of_gaps(data)
        if not total.rows:
            warn(f"'{data}' {lack_of_rows(self.roles.cut)}.")

    def _of_table(
        self, reader: ChunkReader, table: Table | SparseTable
    ) -> tuple[Predictions, ChunkSummary]:
        if isinstance(table, Table):
            table = reader.select(table)
        elif self.keep:
            raise HornbeamError(f"--keep is for named columns, but '{table.source}' is libsvm.")
        chunk, summary = reader(table)
        dataset = model_input(self.model, chunk, summary)
        results = _bounds(self.model, dataset, self.coverage) | predictions(self.model, dataset)
        if self.shap:
            results = _shap_values(self.model, dataset) | results
        if isinstance(table, SparseTable):
            return results, summary
        if table.selected is not None:
            results = {name: _spread(each, table.selected) for name, each in results.items()}
        kept = self._kept(replace(table, selected=None).with_elements(self.keep))
        return _renamed(kept, results) | results, summary

    def _kept(self, table: Table) -> Predictions:
        read = table.typed if self.has_types else table.stored
        columns = table.header.find(list(dict.fromkeys(self.keep)))
        return {table.header.names[column]: read(column) for column in columns}


def _added(total: ChunkSummary, more: ChunkSummary) -> ChunkSummary:
    """Like `total.merged(more)`, for files that are scored apart, and so need not be alike."""
    return replace(
        more,
        empty=total.empty & more.empty,
        rows=total.rows + more.rows,
        kept=total.kept + more.kept,
        shown=total.shown | more.shown,
        rivals=total.rivals | more.rivals,
    )


def _renamed(kept: Predictions, results: Predictions) -> Predictions:
    """The kept columns, with a prefix on any that has the name of a result."""
    renamed: Predictions = {}
    for name, values in kept.items():
        free = name
        if name in results:
            while free in results or free in kept or free in renamed:
                free = f"input_{free}"
            warn(f"the kept column {name!r} is written as {free!r}, since a result has its name.")
        renamed[free] = values
    return renamed


def _spread(values: Array, selected: Mask) -> Array:
    """The selected rows' values in their places among all rows, with the others masked."""
    spread = np.ma.masked_array(np.zeros(len(selected), values.dtype), ~selected)
    spread[selected] = values
    return spread


def predictions(model: FittedModel, dataset: Dataset) -> Predictions:
    """The model's outputs by name, with the prediction last. Classes are strings."""
    objective, values = model.objective, model.predict(dataset)
    classes, names = model.schema.classes, class_labels(model)
    if objective.task == "multiclass":
        columns = {f"probability_{name}": values[:, at] for at, name in enumerate(names)}
        return columns | {"prediction": np.array(names, object)[values.argmax(axis=1)]}
    if model.outputs > 1:
        return dict(zip(_output_names(model), values.T, strict=True))
    if objective.predicts == "class":
        return {"prediction": np.array(names, object)[values[:, 0].astype(np.intp)]}
    if objective.task == "binary" or classes is not None:
        kind = "margin" if objective.predicts == "margin" else "probability"
        return {f"{kind}_{names[1]}": values[:, 0]}
    return {"prediction": values[:, 0]}


def _shap_values(model: FittedModel, dataset: Dataset) -> Predictions:
    """For each output, a column for each of the model's, and then the bias."""
    outputs = [""]
    if model.objective.task == "multiclass":
        outputs = [f"_{name}" for name in class_labels(model)]
    elif model.outputs > 1:
        outputs = [f"_{name}" for name in _output_names(model)]
    names = []
    for output in outputs:
        names += [*(f"shap{output}_{name}" for name in model.schema.names), f"bias{output}"]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise HornbeamError(
            f"two columns of SHAP values would be named {repeated[0]!r}. In Python, "
            "hornbeam.interpret.shap_values gives them as an array."
        )
    values = model.shap_values(dataset).reshape(dataset.rows, len(names))
    return dict(zip(names, values.T, strict=True))


def _output_names(model: FittedModel) -> list[str]:
    kind, levels = quantiles_of(model)
    if len(set(levels)) == model.outputs:
        return [f"{kind}_{np.float32(level)!s}" for level in levels]
    return [f"prediction_{index}" for index in range(model.outputs)]


def _bounds(model: FittedModel, dataset: Dataset, coverage: float | None) -> Predictions:
    if coverage is None:
        return {}
    if (bounds := model.intervals(dataset, coverage)) is None:
        raise HornbeamError("--coverage needs a regression model from 'hornbeam train --auto'.")
    return {"lower": bounds[:, 0], "upper": bounds[:, 1]}
