"""A worker's share of the rows, joined as its batches arrive so that it is held only once."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyarrow import compute

from hornbeam._api.dmatrix.building import read_dataset
from hornbeam._engine import (
    Array,
    BatchLayout,
    Dataset,
    Dense,
    HornbeamError,
    holding_warnings,
    merge_layouts,
    warn,
)
from hornbeam.spark._batches import (
    FeatureLayout,
    read_features,
    read_field,
    refuse_nulls,
)

FIELD_PARAMETERS = {
    "label": "label_col",
    "weight": "weight_col",
    "base_margin": "base_margin_col",
    "qid": "qid_col",
}
"""The columns beside `features` and `is_validation` that a task may be sent, by who names them."""

# Dense storage is refused from 4 GiB of zeros, if those are also 99% of the cells.
_MOST_ZEROS, _MOST_ZEROS_FOR_A_VALUE = 2**30, 99


class Share:
    """One worker's training rows, or its validation rows."""

    def __init__(self, layout: FeatureLayout, missing: float) -> None:
        self._layout, self._missing = layout, missing
        self._dense = bytearray()  # It grows in place, where joining arrays would copy them all.
        self._dense_batches: list[tuple[BatchLayout, int]] = []  # Each with its number of rows.
        self._sparse_batches: list[Dataset] = []
        self._fields: dict[str, list[Array]] = {}
        self._zeros = 0
        self._has_warned = False

    def add(self, batch: pa.RecordBatch) -> None:
        """Append the rows of a batch."""
        if not len(batch):
            return
        self._add_features(batch["features"])
        for name in FIELD_PARAMETERS.keys() & batch.schema.names:
            # A view would keep the whole batch alive.
            values = read_field(batch[name], FIELD_PARAMETERS[name]).copy()
            self._fields.setdefault(name, []).append(values)

    def _add_features(self, column: pa.Array) -> None:
        with holding_warnings() as warnings:
            dataset = read_dataset(
                read_features(column, self._layout), self._missing, 0, copy=False
            )
        if warnings and not self._has_warned:  # Later batches would say it again, in other words.
            self._has_warned = True
            for message in warnings:
                warn(message)
        if not isinstance(dataset.features, Dense):
            self._sparse_batches.append(dataset)
            return
        self._dense += np.ascontiguousarray(dataset.features.values).data
        self._dense_batches.append((BatchLayout.of(dataset), dataset.rows))
        if self._layout == "array":
            self._refuse_wasted_memory(dataset.width, column.flatten())

    def _refuse_wasted_memory(self, width: int, values: pa.Array) -> None:
        self._zeros += compute.equal(values, pa.scalar(0, values.type)).true_count
        others = len(self._dense) // 4 - self._zeros
        if self._zeros > max(_MOST_ZEROS, _MOST_ZEROS_FOR_A_VALUE * others):
            raise HornbeamError(
                f"The rows have {width:,} features, of which over 99% are zeros that would fill "
                "the memory. Give them as vectors, with enable_sparse_data_optim=True and "
                "missing=0."
            )

    def take_field(self, name: str) -> Array | None:
        """Give up a field. It is None without such a column, or without rows."""
        parts = self._fields.pop(name, None)
        if parts and len({part.shape[1:] for part in parts}) > 1:
            raise HornbeamError(f"The rows of {FIELD_PARAMETERS[name]} must have one length.")
        return np.concatenate(parts) if parts else None

    def take_features(self) -> Dataset:
        """Give up the features, so that they are freed once they have been binned."""
        sparse, self._sparse_batches = self._sparse_batches, []
        if sparse:
            layout = _merged([BatchLayout.of(batch) for batch in sparse])
            return layout.dataset(layout.join(sparse))
        if not self._dense_batches:
            return read_dataset(np.empty((0, 0), np.float32), None, 0, copy=False)
        layout = _merged([own for own, _ in self._dense_batches])
        cells = np.frombuffer(self._dense, np.float32).reshape(-1, layout.width)
        values, start = cells.view(), 0
        values.flags.writeable = False  # As kernels take them.
        for own, count in self._dense_batches:
            rows = slice(start, start := start + count)
            if own.categories:  # Each batch has numbered the categories that it holds.
                cells[rows] = layout.recoded(own.dataset(Dense(values[rows]))).values
        self._dense, self._dense_batches = bytearray(), []
        return layout.dataset(Dense(values))


def _merged(layouts: list[BatchLayout]) -> BatchLayout:
    if len(widths := sorted({layout.width for layout in layouts})) > 1:
        raise HornbeamError(
            f"The rows of features_col must have one length, but have {widths[0]:,} and "
            f"{widths[-1]:,} values."
        )
    return merge_layouts(*layouts)


def read_shares(
    batches: Iterator[pa.RecordBatch], layout: FeatureLayout, missing: float
) -> tuple[Share, Share]:
    """A task's training rows and its validation rows."""
    training, validation = Share(layout, missing), Share(layout, missing)
    for batch in batches:
        if "is_validation" in batch.schema.names:
            refuse_nulls(batch["is_validation"], "validation_indicator_col")
            validation.add(batch.filter(batch["is_validation"]))
            training.add(batch.filter(compute.invert(batch["is_validation"])))
        else:
            training.add(batch)
    return training, validation
