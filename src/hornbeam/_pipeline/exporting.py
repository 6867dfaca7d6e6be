"""Checking an export on a file's rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import Dense, HornbeamError, as_scipy
from hornbeam._export.checking import Comparison, cells_of, compare
from hornbeam._export.graph import Description
from hornbeam._export.writers import sql
from hornbeam._pipeline.scoring import model_input, reader_for
from hornbeam._tabular.formats import Dialect, open_table
from hornbeam._tabular.roles import Roles


def check_on_file(
    model: FittedModel,
    description: Description,
    path: str,
    options: sql.Options,
    data: str,
    dialect: Dialect,
    roles: Roles,
) -> Comparison:
    """Score the file's rows with the model and with its export at `path`."""
    with open_table(data, dialect) as table:
        chunk, summary = reader_for(model, roles)(table)
    if not chunk.rows:
        raise HornbeamError(f"'{data}' has no rows to check the export on.")
    dataset, frame = model_input(model, chunk, summary), chunk.features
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
    cells = cells_of(model, description, frame)
    return compare(model, description, Path(path).expanduser(), options, cells, dataset)
