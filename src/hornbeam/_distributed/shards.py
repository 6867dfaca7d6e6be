"""A shard: one worker's rows of a matrix, with the columns and codes that all workers agree on."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hornbeam._api.dmatrix import building
from hornbeam._api.dmatrix.shares import require_whole_queries
from hornbeam._distributed.partitions import RowSlice, concatenate_slices
from hornbeam._engine import BatchLayout, Cluster, Dataset, merge_layouts, within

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
        require_whole_queries(cluster, dataset)
    return dataset
