"""Checks on the feature values themselves."""

import numpy as np

from hornbeam._engine.arrays import on_host
from hornbeam._engine.data.adapters import Features
from hornbeam._engine.data.categories import MOST_CATEGORIES
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Columns, Dense
from hornbeam._engine.errors import HornbeamError, listed, warn


def refuse_infinities(dataset: Dataset) -> None:
    """Raise at the first infinite value. No threshold lies beyond one, and most are mistakes."""
    if not dataset.value_counts.infinite:
        return
    matrix = dataset.require_values("This check")
    place = int(np.argmax(np.isinf(matrix.values.reshape(-1))))
    if isinstance(matrix, Dense):
        row, feature = divmod(place, dataset.width)
    else:
        row = int(np.searchsorted(matrix.starts, place, "right")) - 1
        feature = int(matrix.features[place])
    raise HornbeamError(
        f"Column {dataset.label_of(feature)} holds inf, or a number too large for float32, in row "
        f"{row:,}. Clip it, or mark it as missing."
    )


def warn_of_collapse(table: Features) -> None:
    """Warn of the columns in which float32 makes distinct values equal."""
    if table.collapsing:
        columns = [table.names[at] if table.names else at for at in table.collapsing]
        warn(
            f"Features are held in float32, which makes distinct values equal in column(s) "
            f"{listed(columns)}. Subtract a typical value first, such as the earliest time."
        )


def require_codes(dataset: Dataset, columns: Columns) -> None:
    """Check the categorical features that came as numbers, and not from a frame's categories."""
    for feature in set(np.flatnonzero(dataset.categorical).tolist()) - set(dataset.categories):
        if isinstance(columns, Dense):
            codes = on_host(columns.values[:, feature])
        else:
            codes = columns.values[columns.starts[feature] : columns.starts[feature + 1]]
        wrong = codes[(codes < 0) | (codes >= MOST_CATEGORIES) | (codes > np.floor(codes))]
        if len(wrong):
            raise HornbeamError(
                f"Column {dataset.label_of(feature)} is categorical, so it must hold whole numbers "
                f"from 0 to {MOST_CATEGORIES - 1:,}, not {wrong[0]:g}. Use NaN for a missing one."
            )
