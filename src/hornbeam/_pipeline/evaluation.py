"""A saved model's scores on a file's rows."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import HornbeamError
from hornbeam._evaluation.scores import score_table
from hornbeam._pipeline.labelled import ExtraColumns, read_labelled
from hornbeam._tabular.formats import Dialect
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.samples import Data


class FileScores(NamedTuple):
    """Scores, and the rows that they are for."""

    table: pd.DataFrame  # As `evaluate` returns it.
    rows: int
    source: str  # The files' names, and any cut.


def evaluate_file(
    model: FittedModel,
    data: Data,
    dialect: Dialect,
    roles: Roles,
    *,
    exposure: str | None = None,
    offset: Sequence[str] = (),
    metrics: Sequence[str] | None = None,
) -> FileScores:
    """Score the model. `exposure` and `offset` are for a model that has none."""
    found = read_labelled(model, data, dialect, roles, ExtraColumns(offset, exposure))
    if found.unlabelled:
        raise HornbeamError(f"no scores, since {found.unlabelled}")
    return FileScores(score_table(found.rows, metrics), found.rows.count, found.source)
