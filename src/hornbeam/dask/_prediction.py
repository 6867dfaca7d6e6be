"""Prediction, as lazy tasks on each partition."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
import pandas as pd
from distributed import Client

from hornbeam._api.positional import also_by_position
from hornbeam._engine import Array, holding_warnings
from hornbeam.config import config_context, get_config
from hornbeam.core import Booster, DMatrix
from hornbeam.dask._matrix import DaskDMatrix, require_matrix
from hornbeam.dask._partitions import Partitions, Piece, joined, pieces_of
from hornbeam.dask._waiting import client_or_default, run_for

Scorer = Callable[[Any, Any], Array]
"""From a partition and its base margins, or None, to a result for each row."""


def _on_partition(scorer: Scorer, verbosity: int, part: Any, margin: Any = None) -> Array:
    """On one thread unless the model says otherwise, since Dask runs several tasks at once."""
    with holding_warnings() as held, config_context(nthread=1, verbosity=verbosity):
        values = scorer(part, margin)
    for message in held:
        distributed.warn(message)  # This reaches the client.
    return values


def _as_frame(values: Array, index: Any) -> Any:
    if values.ndim == 1:
        return pd.Series(values, index, name="prediction")
    return pd.DataFrame(values, index)


def _on_frame(part: Any, call: Scorer, margin: Any = None) -> Any:
    return _as_frame(call(part, margin), part.index)


def _joined_margins(pieces: list[Piece], *parts: Any) -> Any:
    return joined(pieces, parts)


def _margins_by_partition(matrix: DaskDMatrix) -> list[Any]:
    sizes, parts = matrix._sizes, matrix._futures.get("base_margin")
    if parts is None:
        return [None] * len(sizes["data"])
    ends = np.cumsum([0, *sizes["data"]]).tolist()
    runs = map(partial(pieces_of, sizes["base_margin"]), ends, ends[1:])
    return [
        dask.delayed(partial(_joined_margins, pieces))(*(parts[each.partition] for each in pieces))
        for pieces in runs
    ]


def by_partition(
    client: Client, scorer: Scorer, example: Array, data: Any, margin: Any, keeps_index: bool = True
) -> Any:
    """A frame or a series for a frame, where the result fits one, and otherwise an array.

    `example` is one row's result, which shows its shape and type.
    """
    # One task holds the model, so that the graph does not have it once for each partition.
    call = dask.delayed(partial(_on_partition, scorer, get_config()["verbosity"]))
    is_frame, tail = hasattr(data, "map_partitions"), example.shape[1:]
    if is_frame and keeps_index and len(tail) < 2:
        if hasattr(margin, "chunks"):
            margin = margin.to_dask_dataframe(index=data.index)
        meta = _as_frame(example[:0], data._meta.index)
        return data.map_partitions(_on_frame, call, margin, meta=meta)
    if margin is not None:
        data = DaskDMatrix(client, data, base_margin=margin)
    if isinstance(data, DaskDMatrix):
        parts, sizes = data._futures["data"], data._sizes["data"]
        margins = _margins_by_partition(data)
    else:
        parts = Partitions.of(data, "data").parts
        sizes, margins = [np.nan] * len(parts) if is_frame else data.chunks[0], [None] * len(parts)
    blocks = [
        da.from_delayed(dask.delayed(_call)(call, part, own), (size, *tail), meta=example[:0])
        for part, own, size in zip(parts, margins, sizes, strict=True)
    ]
    return da.concatenate(blocks)


def _call(call: Scorer, part: Any, margin: Any) -> Array:
    return call(part, margin)


def blank_row(booster: Booster) -> Array:
    return np.full((1, booster.num_features()), np.nan, np.float32)


def _booster_of(model: Any) -> Booster:
    """A copy, so that a result that is computed later comes from the model as it is now."""
    model = model.result() if isinstance(model, distributed.Future) else model
    booster = model["booster"] if isinstance(model, dict) else model
    if not isinstance(booster, Booster):
        raise TypeError(
            "model must be a Booster, a future of one or what train returned, not "
            f"{type(model).__name__}."
        )
    return booster.copy()


def _predict(
    booster: Booster, reading: dict[str, Any], options: dict[str, Any], part: Any, margin: Any
) -> Array:
    return booster.predict(DMatrix(part, base_margin=margin, **reading), **options)


@also_by_position
def predict(
    client: Client | None,
    model: Any,
    data: Any,
    *,
    output_margin: bool = False,
    missing: float = np.nan,
    pred_leaf: bool = False,
    pred_contribs: bool = False,
    approx_contribs: bool = False,
    pred_interactions: bool = False,
    validate_features: bool = True,
    iteration_range: tuple[int, int] = (0, 0),
    strict_shape: bool = False,
) -> Any:
    """Like `Booster.predict`, for a `DaskDMatrix`, or a Dask array or frame.

    A frame gets a series or a frame with its index, if the result has at most two axes. Anything
    else gets an array. `missing` is for data that is not a `DaskDMatrix`, which has its own.
    """
    options = {
        name: value
        for name, value in dict(locals()).items()
        if name not in ("client", "model", "data", "missing")
    }
    reading: dict[str, Any] = {"missing": missing}
    if isinstance(data, DaskDMatrix):
        names = ("missing", "feature_names", "feature_types", "enable_categorical")
        reading = {name: getattr(require_matrix(data, "data"), name) for name in names}
    client = client_or_default(client)

    def run() -> Any:
        booster = _booster_of(model)
        unnamed = options | {"validate_features": False}
        example = _predict(booster, {}, unnamed, blank_row(booster), None)
        return by_partition(
            client, partial(_predict, booster, reading, options), example, data, None
        )

    return run_for(client, run)


def _inplace(booster: Booster, options: dict[str, Any], part: Any, margin: Any) -> Array:
    return booster.inplace_predict(part, base_margin=margin, **options)


@also_by_position
def inplace_predict(
    client: Client | None,
    model: Any,
    data: Any,
    *,
    iteration_range: tuple[int, int] = (0, 0),
    predict_type: str = "value",
    missing: float = np.nan,
    validate_features: bool = True,
    base_margin: Any = None,
    strict_shape: bool = False,
) -> Any:
    """Like `Booster.inplace_predict`, for a Dask array or frame. Results are as from `predict`."""
    options = {
        name: value
        for name, value in dict(locals()).items()
        if name not in ("client", "model", "data", "base_margin")
    }
    if isinstance(data, DaskDMatrix):
        raise TypeError("inplace_predict takes an array or a frame. Give a DaskDMatrix to predict.")
    client = client_or_default(client)

    def run() -> Any:
        booster = _booster_of(model)
        scorer = partial(_inplace, booster, options)
        return by_partition(client, scorer, scorer(blank_row(booster), None), data, base_margin)

    return run_for(client, run)
