"""One worker's rows of a matrix, from the pieces of partitions that it was given."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam._api.dmatrix import DMatrix, building
from hornbeam._engine import (
    ROW_FIELDS,
    BatchLayout,
    Cluster,
    Dataset,
    Dense,
    Features,
    HornbeamError,
    merge_layouts,
    within,
)
from hornbeam.dask._partitions import Piece, joined

Recode = Callable[[Cluster, dict[str, Any]], dict[str, Any]]
"""From a worker's fields as they were given, to those that are to replace them."""


class Reading(NamedTuple):
    """How a matrix was asked to read its rows."""

    missing: float
    info: dict[str, Any]  # What describes the features.
    enable_categorical: bool
    recode: Recode | None
    is_binned: bool = False
    max_bin: int | None = None


class Share(NamedTuple):
    reading: Reading
    pieces: dict[str, list[Piece]]  # For the data, and for each field.
    reference: int | None  # The place of its `ref` among the job's matrices.


def read_share(cluster: Cluster, share: Share, parts: dict[str, list[Any]]) -> Dataset:
    """With the names, types and categories that all workers' rows have together."""
    reading, batches = share.reading, []
    for piece, part in zip(share.pieces["data"], parts["data"], strict=True):
        with within(
            f"partition {piece.partition}" + f" from row {piece.start:,}" * bool(piece.start)
        ):
            batch = building.read_dataset(piece.of(part), reading.missing, 0, copy=False)
        if not reading.enable_categorical:
            building.refuse_categories(batch)
        batches.append(building.with_info(batch, reading.info))
    own = merge_layouts(*map(BatchLayout.of, batches))
    layout = cluster.combine(own, merge_layouts)
    dataset = layout.dataset(layout.join(batches))
    fields = {name: joined(share.pieces[name], parts[name]) for name in parts if name != "data"}
    fields |= reading.recode(cluster, fields) if reading.recode else {}
    building.set_info(dataset, fields | {"feature_weights": reading.info["feature_weights"]})
    if "qid" in fields:
        ids = np.concatenate(cluster.gather(fields["qid"].ravel()[dataset.group_starts[:-1]]))
        if len(np.unique(ids)) < len(ids):
            raise HornbeamError("qid must keep each query's rows together. Sort the data by qid.")
    return dataset


def as_matrix(dataset: Dataset) -> DMatrix:
    """For a user's function, and for a `Booster`."""
    matrix = object.__new__(DMatrix)
    vars(matrix).update(_dataset=dataset, missing=np.nan, silent=False, nthread=0)
    return matrix


def outline_of(schema: BatchLayout) -> DMatrix:
    """A matrix with no rows, from which a model can take its features and its outputs."""
    dataset = schema.empty_dataset()
    if "label" in schema.fields:
        dataset.fields["label"] = np.empty((0, *schema.fields["label"]), np.float32)
    return as_matrix(dataset)


def on_first_worker(cluster: Cluster, value: Any) -> list[Any]:
    """Every worker's value there, and nothing elsewhere."""
    received = cluster.exchange([value, *[None] * (cluster.size - 1)])
    return [] if cluster.rank else received


def without_features(fields: Sequence[dict[str, Any]], rows: int) -> DMatrix:
    """The labels, weights and queries of all workers' rows."""
    dataset = Dataset(Features(Dense(np.empty((rows, 0), np.float32))))
    for name in fields[0].keys() & ROW_FIELDS:
        dataset.fields[name] = np.concatenate([each[name] for each in fields])
    if "group_ptr" in fields[0]:
        dataset.set_field("group", np.concatenate([np.diff(each["group_ptr"]) for each in fields]))
    return as_matrix(dataset)
