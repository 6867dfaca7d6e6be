"""A share: one worker's rows of a table, with the columns and codes that all workers agree on.

Every function here is collective. A `DMatrix` is built by its worker alone, perhaps before there is
a group, so training works on a copy that shares its values wherever it can. That also keeps apart
what is cached for all workers' rows and what is cached for its own.
"""

import operator
import os
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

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


class _Stamp(NamedTuple):
    """It has the same token on all workers of a cluster that made something together."""

    cluster: Cluster
    token: bytes


class _Share(NamedTuple):
    dataset: Dataset
    version: int  # Of the worker's own dataset.
    stamp: _Stamp


_SHARES: WeakKeyDictionary[Dataset, _Share] = WeakKeyDictionary()
_BINNINGS: WeakKeyDictionary[Dataset, _Stamp] = WeakKeyDictionary()


def _new_stamp(cluster: Cluster) -> _Stamp:
    return _Stamp(cluster, cluster.broadcast(os.urandom(16)))


def _were_made_together(cluster: Cluster, stamp: _Stamp | None) -> bool:
    token = stamp.token if stamp and stamp.cluster is cluster else None
    return cluster.combine({token}, operator.or_) == {token} and token is not None


def note_binning(cluster: Cluster, dataset: Dataset) -> None:
    """Record that a dataset's bins were chosen with the other workers."""
    if cluster.size > 1:
        _BINNINGS[dataset] = _new_stamp(cluster)


def share_of(cluster: Cluster, dataset: Dataset) -> Dataset:
    """A worker's dataset as its share. It is kept until any worker changes its own."""
    if cluster.size == 1:
        return dataset
    kept = _SHARES.get(dataset)
    stamp = kept.stamp if kept and kept.version == dataset.version else None
    if _were_made_together(cluster, stamp):
        return _SHARES[dataset].dataset
    has_bins = cluster.any(not dataset.has_values)
    if has_bins and not _were_made_together(cluster, _BINNINGS.get(dataset)):
        raise HornbeamError(
            "The ranks must have the same bins. Build each QuantileDMatrix or "
            "ExtMemQuantileDMatrix inside the communicator's context, on every rank."
        )
    share = common_layout(cluster, dataset).applied_to(dataset)
    complete_share(cluster, share)
    _SHARES[dataset] = _Share(share, dataset.version, _new_stamp(cluster))
    return share


def common_layout(cluster: Cluster, dataset: Dataset) -> BatchLayout:
    """The columns and fields that all workers' rows have together."""
    own = BatchLayout.of(dataset)
    if cluster.size == 1:
        return own
    widest = cluster.combine(own.width if own.has_rows else 0, max)
    if not dataset.states_width:
        own = own._replace(width=widest)
    described = {
        "the number of columns": own.width,
        "the list of columns": own.names,
        "the list of fields": sorted(own.fields),
    }
    cluster.require_same("their data", described if own.has_rows else None)
    with within("joining the data of all ranks"):
        merged = cluster.combine(own, merge_layouts)
    return cluster.broadcast(merged)  # Equal categories may have had other types of integer.


def complete_share(cluster: Cluster, share: Dataset) -> None:
    """Check a share's queries and feature weights. One without rows takes the others' weights."""
    weights = share.fields.get("feature_weights")
    own = {"feature_weights": None if weights is None else weights.tolist()}
    cluster.require_same("their data", own if share.rows else None)
    with_rows = cluster.combine({cluster.rank: weights} if share.rows else {}, operator.or_)
    if (common := next(iter(with_rows.values()), None)) is not None:
        share.fields["feature_weights"] = common
    require_whole_queries(cluster, share)


def require_whole_queries(cluster: Cluster, share: Dataset) -> None:
    """Raise if two workers have rows with the same `qid`."""
    holders: dict[object, int] = {}
    for rank, ids in enumerate(cluster.gather(share.query_ids)):
        for query in [] if ids is None else ids.tolist():
            if holders.setdefault(query, rank) != rank:
                raise HornbeamError(
                    f"qid must keep each query's rows together, but ranks {holders[query]} and "
                    f"{rank} both have the query {query!r}. Sort the data by qid, and give each "
                    "query whole to one rank."
                )


def training_share(cluster: Cluster, share: Dataset, model: Model) -> Dataset:
    """A share with the columns of the model that it is to train, and its place among all rows."""
    if cluster.size == 1:
        return conform(share, model, training=True)
    rows = share.derived("rows by rank", lambda: cluster.gather(share.rows))
    cluster.first_row = sum(rows[: cluster.rank])
    conformed = conform(share, model, training=True)
    if conformed is share:
        return share
    return conformed.derived("united", lambda: _with_all_categories(cluster, conformed))


def _with_all_categories(cluster: Cluster, conformed: Dataset) -> Dataset:
    """A copy with the union of all workers' categories, in the order of the rows.

    Numbers that stand for a model's categories have become categories, of which each worker has
    found its own.
    """
    import pandas as pd

    by_worker, union = cluster.gather(conformed.categories), {}
    for feature in conformed.categories:
        # An empty list has no type of its own.
        if lists := [found[feature] for found in by_worker if len(found[feature])]:
            union[feature] = pd.unique(np.concatenate(lists))
    return with_categories(conformed.with_features(conformed.features), union)[0]
