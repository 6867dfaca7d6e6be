"""Features with their labels, weights and names, checked against each other."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.data.layouts import Matrix, Page, SortedColumns, shape_of
from hornbeam._engine.data.numbers import as_float32, require
from hornbeam._engine.errors import HornbeamError, not_built


def read_per_row(data: Any, what: str, rows: int) -> F32:
    """A finite copy of `data`, as rows by columns."""
    values = as_float32(data, what, copy=True)
    if values.ndim not in (1, 2) or len(values) != rows:
        raise HornbeamError(f"{what} has the shape {values.shape}, but the data has {rows:,} rows.")
    require(np.isfinite(values), values, f"{what} must be finite in float32")
    return values[:, None] if values.ndim == 1 else values


def read_margins(data: Any, what: str, rows: int) -> F32:
    """Like `read_per_row`, but several outputs may also come flat, row after row."""
    values = as_float32(data, what, copy=False)
    if values.ndim == 1 and 0 < rows < len(values) and len(values) % rows == 0:
        values = values.reshape(rows, -1)
    return read_per_row(values, what, rows)


class Dataset:
    """What a `DMatrix` holds. `features` is a page where only the bins were kept."""

    def __init__(self, features: Matrix | Page) -> None:
        self.features = features
        self.rows, self.width = shape_of(features)
        self.names: list[str] | None = None
        self.types: list[str] | None = None
        self.labels: F32 | None = None
        self.weights: F32 | None = None
        self.base_margin: F32 | None = None
        self.version = 0
        """Rises with each change, so that whatever was derived before can tell it is stale."""

        self.max_bin: int | None = None
        self.page: Page | None = None
        self.sorted_columns: SortedColumns | None = None

    def set_labels(self, data: Any) -> None:
        labels = read_per_row(data, "label", self.rows)
        if labels.shape[1] != 1:
            raise not_built(f"several targets (label has {labels.shape[1]} columns)")
        self.labels = labels.ravel()
        self.version += 1

    def set_weights(self, data: Any) -> None:
        weights = None
        if np.size(data) or not self.rows:  # As in XGBoost, an empty list removes the weights.
            weights = read_per_row(data, "weight", self.rows).ravel()
            if len(weights) != self.rows:
                raise HornbeamError(f"weight must be one column, not the shape {np.shape(data)}.")
            require(weights >= 0, weights, "weight must not be negative")
        self.weights = weights
        if self.page is not self.features:
            self.page = None  # Its quantiles were weighted.
        self.version += 1

    def set_base_margin(self, data: Any) -> None:
        self.base_margin = read_margins(data, "base_margin", self.rows) if np.size(data) else None
        self.version += 1

    def require_labels(self, purpose: str) -> F32:
        if self.labels is None:
            raise HornbeamError(f"{purpose} needs labels: pass label= to the DMatrix.")
        return self.labels

    def weights_or_ones(self) -> F32:
        return np.ones(self.rows, np.float32) if self.weights is None else self.weights

    def require_weight(self, role: str) -> None:
        if not self.rows:
            raise HornbeamError(f"{role} is empty: it has no rows.")
        if self.weights is not None and not self.weights.any():
            raise HornbeamError(f"{role} has no weight: every row's weight is 0.")
