"""Finding the columns that only identify their rows."""

import re

import numpy as np

from hornbeam._auto.features import FeatureEncoder
from hornbeam._engine import F32, Mask, warn
from hornbeam._tabular.columns import Column

_FEWEST_IDS = 50  # Fewer values may all differ by chance.
_LEAST_DISTINCT_SHARE = 0.98  # A few ids may be missing, or equal in float32.
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index)($|[\W_]))|[a-z]I[dD]$|^ID")


def find_row_ids(encoder: FeatureEncoder, values: F32, time: int | None = None) -> Mask:
    """Which features look like row ids, with a warning of each. Copies must be merged first."""
    columns = [encoder.schema.columns[source] for source in encoder.sources]
    is_row_id = np.array(list(map(_is_row_id, columns, values.T)))
    if time is not None:
        is_row_id[time] = False
    for feature in np.flatnonzero(is_row_id):
        warn(
            f"Column {columns[feature].name!r} looks like a row id, since each row has a value of "
            "its own. Leave it out: what a model learns from ids seldom holds for new rows."
        )
    return is_row_id


def _is_row_id(column: Column, values: F32) -> bool:
    """Whether each row has a value of its own that is text, a count of rows, or called an id."""
    present = values[~np.isnan(values)].astype(np.float64)
    if column.kind not in ("number", "category") or (present % 1).any():
        return False
    distinct = np.unique(present)
    if len(distinct) < max(_FEWEST_IDS, _LEAST_DISTINCT_SHARE * len(values)):
        return False
    # A sample of a table keeps only some of its row numbers.
    steps = np.diff(distinct)
    is_counter = steps.sum() < 3 * len(distinct) * steps.min()
    return bool(column.kind == "category" or is_counter or _ID_NAME.search(column.name))
