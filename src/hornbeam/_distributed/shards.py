"""A shard: one worker's rows of a matrix, with the columns and codes that all workers agree on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hornbeam._api.dmatrix import DMatrix, building
from hornbeam._distributed.partitions import RowSlice, concatenate_slices
from hornbeam._engine import (
    BatchLayout,
    Cluster,
    Dataset,
    HornbeamError,
    Model,
    merge_layouts,
    with_categories,
    within,
)
from hornbeam._tabular.inputs import conform

FieldEncoder = Callable[[Cluster, dict[str, Any]], dict[str, Any]]
"""From a shard's fields as they were given, to those that replace them, such as class numbers."""

ShardData = dict[str, list[Any]]
"""The partition of each of a shard's slices, under `data` and under the name of each field."""


class MatrixOptions(NamedTuple):
    """The arguments of a matrix that have no value for each row."""

    missing: float
    feature_info: dict[str, Any]  # `feature_names`, `feature_types` and `feature_weights`.
    enable_categorical: bool
    encode_fields: FieldEncoder | None = None
    is_binned: bool = False
    max_bin: int | None = None


class Shard(NamedTuple):
    """Which rows of a matrix a worker is to read, and how."""

    options: MatrixOptions
    slices: dict[str, list[RowSlice]]  # For the data, and for each field.
    reference: int | None  # The index of its `ref`, which is an earlier matrix.


def read_shard(cluster: Cluster, shard: Shard, data: ShardData) -> Dataset:
    """Read a shard, with the names, types and categories that all workers' rows have together."""
    options, batches = shard.options, []
    for rows, part in zip(shard.slices["data"], data["data"], strict=True):
        with within(rows.describe()):
            batch = building.read_dataset(rows.take(part), options.missing, 0, copy=False)
        if not options.enable_categorical:
            building.refuse_categories(batch)
        batches.append(building.with_info(batch, options.feature_info))
    layout = cluster.combine(merge_layouts(*map(BatchLayout.of, batches)), merge_layouts)
    dataset = layout.dataset(layout.join(batches))
    fields = {
        name: concatenate_slices(shard.slices[name], parts)
        for name, parts in data.items()
        if name != "data"
    }
    if options.encode_fields:
        fields |= options.encode_fields(cluster, fields)
    fields["feature_weights"] = options.feature_info["feature_weights"]
    building.set_info(dataset, fields)
    if "qid" in fields:
        ids = np.concatenate(cluster.gather(fields["qid"].ravel()[dataset.group_starts[:-1]]))
        if len(np.unique(ids)) < len(ids):
            raise HornbeamError("qid must keep each query's rows together. Sort the data by qid.")
    return dataset


def conform_shard(cluster: Cluster, dataset: Dataset, model: Model) -> Dataset:
    """A shard with the columns of a model that it is to train further.

    Numbers that stand for the model's categories become categories here, of which each worker
    finds its own. All take their union, in the order of the rows, as one process would have it.
    """
    conformed = conform(dataset, model, training=True)
    if conformed is dataset:
        return dataset
    by_worker, union = cluster.gather(conformed.categories), {}
    for feature in conformed.categories:
        # An empty list has no type of its own.
        if lists := [found[feature] for found in by_worker if len(found[feature])]:
            union[feature] = pd.unique(np.concatenate(lists))
    return with_categories(conformed, union)[0]


def as_matrix(dataset: Dataset) -> DMatrix:
    """Wrap a dataset as the `DMatrix` that a `Booster` and a user's functions take."""
    matrix = object.__new__(DMatrix)
    vars(matrix).update(_dataset=dataset, missing=np.nan, silent=False, nthread=0)
    return matrix
