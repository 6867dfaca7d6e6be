"""`predict` and `inplace_predict`."""

import copy
from functools import partial
from typing import Any

import distributed
import numpy as np
from distributed import Client

from hornbeam._api.fitted import fitted_model
from hornbeam._api.positional import also_by_position
from hornbeam._engine import Array, HornbeamError, squeezed
from hornbeam.core import Booster, DMatrix
from hornbeam.dask._client import client_or_default, run_blocking
from hornbeam.dask._matrix import DaskDMatrix, require_matrix
from hornbeam.dask._scoring import empty_result, score_partitions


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
    """Predict for each partition, or explain those predictions, as `Booster.predict` does.

    Args:
        client: The cluster's client, or None for Dask's default one.
        model: A `Booster`, a future of one, or what `train` returned.
        data: A `DaskDMatrix`, or a Dask array or frame.
        output_margin: Whether to return margins, before the objective's link.
        missing: A value that stands for a missing one, as NaN does. A `DaskDMatrix` has its own.
        pred_leaf: Whether to return the number of each row's leaf in each tree.
        pred_contribs: Whether to return SHAP values, with the expected margin as a last column.
        approx_contribs: With `pred_contribs`, credit only the splits on the row's own path.
        pred_interactions: Whether to return SHAP interaction values, a square for each row.
        validate_features: Whether to match the columns to the model's by their names.
        iteration_range: The first round to use, and the one after the last. An end of 0 means all
            rounds, even after early stopping.
        strict_shape: Whether to keep the axis of the outputs where there is only one.

    Returns:
        A lazy Dask collection. A frame gets a series or a frame with its index, if the result has
        at most two axes, and anything else gets an array. With an asynchronous client, an
        awaitable of that.
    """
    options: dict[str, Any] = {
        "output_margin": output_margin,
        "pred_leaf": pred_leaf,
        "pred_contribs": pred_contribs,
        "approx_contribs": approx_contribs,
        "pred_interactions": pred_interactions,
        "validate_features": validate_features,
        "iteration_range": iteration_range,
        "strict_shape": strict_shape,
    }
    matrix_options: dict[str, Any] = {"missing": missing}
    if isinstance(data, DaskDMatrix):
        names = ("missing", "feature_names", "feature_types", "enable_categorical")
        matrix_options = {name: getattr(require_matrix(data, "data"), name) for name in names}
    client = client_or_default(client)

    def run() -> Any:
        booster = _snapshot(model)
        if not isinstance(booster, Booster):
            raise TypeError("predict takes a Booster. Give an estimator to inplace_predict.")
        by_position = partial(_predict, booster, {}, options | {"validate_features": False})
        meta = empty_result(by_position, booster.num_features())
        scorer = partial(_predict, booster, matrix_options, options)
        return score_partitions(client, scorer, meta, data, None)

    return run_blocking(client, run)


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
    """Predict straight from each partition, as `Booster.inplace_predict` does.

    Args:
        client: The cluster's client, or None for Dask's default one.
        model: A `Booster`, a future of one, or what `train` returned. Or else any fitted estimator,
            such as an `AutoRegressor`: it predicts up to its best round, and a classifier gives
            probabilities.
        data: A Dask array, or a Dask frame that holds the model's columns among any others.
        iteration_range: A booster's first round to use, and the one after the last. An end of 0
            means all rounds, even after early stopping.
        predict_type: `"value"` for predictions, or `"margin"` for margins.
        missing: A value that stands for a missing one, as NaN does. An estimator has its own.
        validate_features: Whether a booster matches a frame's columns to its own by their names.
        base_margin: What each row's trees add to, as a Dask collection. None uses the intercept,
            or a frame's offset column if the model was trained with one.
        strict_shape: Whether to keep the axis of the outputs where there is only one.

    Returns:
        A lazy Dask collection, as from `predict`.
    """
    options: dict[str, Any] = {
        "iteration_range": iteration_range,
        "predict_type": predict_type,
        "missing": missing,
        "validate_features": validate_features,
        "strict_shape": strict_shape,
    }
    if isinstance(data, DaskDMatrix):
        raise TypeError("inplace_predict takes an array or a frame. Give a DaskDMatrix to predict.")
    client = client_or_default(client)

    def run() -> Any:
        snapshot = _snapshot(model)
        if isinstance(snapshot, Booster):
            scorer, width = partial(_inplace_predict, snapshot, options), snapshot.num_features()
        else:
            scorer, width = partial(_estimate, snapshot, **options), snapshot.n_features_in_
        return score_partitions(client, scorer, empty_result(scorer, width), data, base_margin)

    return run_blocking(client, run)


def _snapshot(model: Any) -> Any:
    """Copy a booster or an estimator, so that lazy results come from the model as it is now."""
    if isinstance(model, distributed.Future):
        model = model.result()
    if isinstance(model, dict):
        model = model["booster"]
    if isinstance(model, Booster):
        return model.copy()
    if hasattr(model, "_fitted_model"):
        return copy.deepcopy(model)
    raise TypeError(
        "model must be a Booster, a future of one or what train returned, not "
        f"{type(model).__name__}."
    )


def _predict(
    booster: Booster,
    matrix_options: dict[str, Any],
    options: dict[str, Any],
    part: Any,
    margin: Any,
) -> Array:
    return booster.predict(DMatrix(part, base_margin=margin, **matrix_options), **options)


def _inplace_predict(booster: Booster, options: dict[str, Any], part: Any, margin: Any) -> Array:
    return booster.inplace_predict(part, base_margin=margin, **options)


def _estimate(
    estimator: Any,
    part: Any,
    margin: Any,
    *,
    iteration_range: tuple[int, int],
    predict_type: str,
    missing: float,
    validate_features: bool,
    strict_shape: bool,
) -> Array:
    """`inplace_predict` for an estimator of any class."""
    if tuple(iteration_range) != (0, 0) or not validate_features:
        raise HornbeamError("iteration_range and validate_features need a Booster as the model.")
    if predict_type not in ("value", "margin"):
        raise HornbeamError(f"predict_type must be 'value' or 'margin', not {predict_type!r}.")
    model = fitted_model(estimator)
    dataset = model.read(part, None if np.isnan(missing) else missing, margin)
    values = model.margins(dataset) if predict_type == "margin" else model.predict(dataset)
    return values if strict_shape else squeezed(values)
