"""Applying a model to each partition of a Dask collection, lazily."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
import pandas as pd
from distributed import Client

from hornbeam._distributed.partitions import RowSlice, concatenate_slices, slices_of
from hornbeam._engine import Array, holding_warnings
from hornbeam.config import config_context, get_config
from hornbeam.dask._collections import Partitions
from hornbeam.dask._matrix import DaskDMatrix

Scorer = Callable[[Any, Any], Array]
"""From a partition and its base margins, or None, to a result for each row."""


def empty_result(scorer: Scorer, width: int) -> Array:
    """An array with no rows and the shape and type of a scorer's results, which Dask calls meta."""
    with holding_warnings():  # They would be about this row, and not the user's.
        return scorer(np.full((1, width), np.nan, np.float32), None)[:0]


def score_partitions(
    client: Client, scorer: Scorer, meta: Array, data: Any, margin: Any, keeps_index: bool = True
) -> Any:
    """A series or a frame for a frame, where the result fits one, and otherwise an array."""
    # One task holds the model, so that the graph does not have it once for each partition.
    shared = dask.delayed(partial(_score, scorer, get_config()["verbosity"]))
    is_frame = hasattr(data, "map_partitions")
    if is_frame and keeps_index and meta.ndim <= 2:
        if hasattr(margin, "chunks"):
            margin = margin.to_dask_dataframe(index=data.index)
        frame_meta = _with_index(meta, data._meta.index)
        return data.map_partitions(_score_frame, shared, margin, meta=frame_meta)
    if margin is not None:
        data = DaskDMatrix(client, data, base_margin=margin)
    sizes: Sequence[float]
    if isinstance(data, DaskDMatrix):
        parts, sizes = data._futures["data"], data._partitioning.sizes["data"]
        margins = _margins_by_partition(data)
    else:
        parts = Partitions.of(data, "data").parts
        sizes = [np.nan] * len(parts) if is_frame else data.chunks[0]
        margins = [None] * len(parts)
    blocks = [
        da.from_delayed(shared(part, own), (size, *meta.shape[1:]), meta=meta)
        for part, own, size in zip(parts, margins, sizes, strict=True)
    ]
    return da.concatenate(blocks)


def _score(scorer: Scorer, verbosity: int, part: Any, margin: Any) -> Array:
    """Score on one thread unless the model says otherwise, since Dask runs several tasks."""
    with holding_warnings() as held, config_context(nthread=1, verbosity=verbosity):
        values = scorer(part, margin)
    for message in held:
        distributed.warn(message)  # This reaches the client.
    return values


def _score_frame(part: Any, scorer: Scorer, margin: Any) -> Any:
    return _with_index(scorer(part, margin), part.index)


def _with_index(values: Array, index: Any) -> Any:
    if values.ndim == 1:
        return pd.Series(values, index, name="prediction")
    return pd.DataFrame(values, index)


def _margins_by_partition(matrix: DaskDMatrix) -> list[Any]:
    """A matrix's base margins, repartitioned to line up with its data."""
    sizes, parts = matrix._partitioning.sizes, matrix._futures.get("base_margin")
    if parts is None:
        return [None] * len(sizes["data"])
    margins = []
    for start, stop in pairwise(np.cumsum([0, *sizes["data"]]).tolist()):
        slices = slices_of(sizes["base_margin"], start, stop)
        concatenate = dask.delayed(partial(_concatenate, slices))
        margins.append(concatenate(*(parts[rows.partition] for rows in slices)))
    return margins


def _concatenate(slices: list[RowSlice], *parts: Any) -> Any:
    return concatenate_slices(slices, parts)
