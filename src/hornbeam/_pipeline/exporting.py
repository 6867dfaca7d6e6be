"""Checking an export on a file's rows."""

from collections import ChainMap
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hornbeam._api.fitted import FittedModel
from hornbeam._api.kfold import KFoldModel
from hornbeam._engine import I64, Dataset, Dense, HornbeamError, as_scipy, warn
from hornbeam._export.checking import Comparison, cells_of, coded_otherwise, compare
from hornbeam._export.columns import LARGEST_EXACT_INTEGER
from hornbeam._export.graph import Description
from hornbeam._export.writers import sql
from hornbeam._pipeline.labelled import with_training_cut
from hornbeam._pipeline.scoring import model_input, reader_for
from hornbeam._tabular.chunk import Chunk, concatenate
from hornbeam._tabular.chunk_summary import ChunkSummary
from hornbeam._tabular.cuts import lack_of_rows
from hornbeam._tabular.formats import Dialect, SparseTable, Table, files_in
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.sources import read_chunks


class _Rows(NamedTuple):
    """Those of one file's rows that pass the cut."""

    chunk: Chunk
    summary: ChunkSummary
    numbers: I64  # Their places in the file, from 0.
    altered: dict[str, str]  # What `_altered_text` found.


def check_on_file(
    model: FittedModel,
    description: Description,
    path: str,
    options: sql.Options,
    data: str,
    dialect: Dialect,
    roles: Roles,
) -> tuple[Comparison, str]:
    """Score the rows of a file, folder or pattern with the model and with its export at `path`.

    Unless `roles` has a cut, they are those that pass training's. Beside the comparison, it says
    where the worst row is.
    """
    training_cut = model.schema.roles.get("cut")

    def read(table: Table | SparseTable) -> _Rows:
        if isinstance(table, SparseTable):
            return _Rows(*reader_for(model, roles)(table), np.arange(table.rows), {})
        reader = reader_for(model, with_training_cut(table, roles, training_cut))
        table = reader.select(table)
        chunk, summary = reader(table)
        numbers = (
            np.arange(table.rows) if table.selected is None else np.flatnonzero(table.selected)
        )
        table = table.with_elements([*model.schema.names, *model.schema.offset])
        positions = summary.columns.positions_in(table, roles.ignore, model.schema.offset)
        altered = _altered_text(description, table, positions, chunk, numbers)
        return _Rows(chunk, summary, numbers, altered)

    parts = list(read_chunks(read, files_in(data), dialect))
    chunk = concatenate([each.chunk for each in parts], data)
    summary = reduce(ChunkSummary.merged, (each.summary for each in parts))
    if not chunk.rows:
        fault = lack_of_rows(roles.cut or training_cut)
        raise HornbeamError(f"'{data}' {fault}, so the export is not checked.")
    if altered := ChainMap(*(each.altered for each in parts)):
        warn(
            f"{'; '.join(altered.values())}. An export trims only spaces, and so would score "
            "such cells differently, which this check does not measure. Give it text that is "
            "spelled as it is read, and nulls for missing values."
        )
    dataset = model_input(model, chunk, summary)
    if isinstance(model, KFoldModel):
        _warn_of_long_event_numbers(model, chunk)
    cells = cells_of(model, description, _raw_columns(model, chunk, dataset))
    found = compare(model, description, Path(path).expanduser(), options, cells, dataset)
    return found, _place_of(found.worst_row, parts)


def _altered_text(
    description: Description, table: Table, positions: list[int], chunk: Chunk, numbers: I64
) -> dict[str, str]:
    """For each column of text, a cell that reading has turned into another category, or a null."""
    found, features = {}, [each for each in description.inputs if not each.is_offset]
    for at, (column, position) in enumerate(zip(features, positions, strict=False)):
        if column.kind != "text" or (cells := table.stored(position)).dtype != object:
            continue
        stored = np.array(cells[numbers].tolist(), object)
        read = chunk.features.iloc[:, at].astype("string").to_numpy(object, na_value=None)
        if len(rows := np.flatnonzero(coded_otherwise(description, column, stored, read))):
            row = rows[0]
            meaning = "a missing value" if read[row] is None else repr(read[row][:60])
            found[column.name] = (
                f"column {column.name!r} holds {stored[row][:60]!r} in row {numbers[row] + 1:,} of "
                f"'{table.source}', which is read as {meaning}"
            )
    return found


def _raw_columns(model: FittedModel, chunk: Chunk, dataset: Dataset) -> pd.DataFrame:
    """The model's columns, and then its offsets."""
    frame = chunk.features
    if chunk.is_sparse or model.schema.physics:  # The file does not have the model's columns.
        matrix = model.column_values(dataset)
        if isinstance(matrix, Dense):
            values = matrix.values
        else:
            entries = as_scipy(matrix).tocoo()
            values = np.full((chunk.rows, len(model.schema.columns)), np.nan)
            values[entries.row, entries.col] = entries.data
        frame = pd.DataFrame(values, columns=model.schema.names)
    if chunk.offsets is not None:
        offsets = pd.DataFrame(chunk.offsets, frame.index, model.schema.offset)
        frame = pd.concat([frame, offsets], axis=1)
    return frame


def _place_of(row: int, parts: list[_Rows]) -> str:
    """Where one of all the parts' rows is in its own file."""
    numbers = np.concatenate([each.numbers for each in parts])
    ends = np.cumsum([each.chunk.rows for each in parts])
    source = parts[np.searchsorted(ends, row, side="right")].chunk.source
    return f"row {numbers[row] + 1:,} of '{source}'"


def _warn_of_long_event_numbers(model: KFoldModel, chunk: Chunk) -> None:
    largest = max(chunk.features[model.by].tolist(), key=abs)
    if abs(largest) > LARGEST_EXACT_INTEGER:
        warn(
            f"column {model.by!r} holds {largest}, but an export takes event numbers as float64, "
            "which rounds those beyond 2^53, and so picks the wrong fold. Give it each number's "
            f"remainder instead: {model.by} % {len(model.members)}."
        )
