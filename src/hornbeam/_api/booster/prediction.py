"""The part of a `Booster` that predicts."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from hornbeam._api.booster.raw_rows import as_array
from hornbeam._api.dmatrix import DMatrix, dataset_of
from hornbeam._api.positional import also_by_position
from hornbeam._engine import (
    ALL_ROUNDS,
    F32,
    Dataset,
    Device,
    HornbeamError,
    Learner,
    Model,
    SameTensor,
    device_holding,
    on_host,
    placed_like,
    squeezed,
)
from hornbeam._tabular.inputs import conform, read_for_model


def validated(learner: Learner, dataset: Dataset, by_name: bool) -> Dataset:
    """The dataset in the model's columns, checked. The learner must be pinned to one model."""
    predictor = learner.predictor
    return predictor.validate(learner.device, conform(dataset, predictor.model, by_name), by_name)


def predictions_from(
    learner: Learner,
    margins: SameTensor,
    output_margin: bool,
    strict_shape: bool,
    device: Device | None = None,
) -> SameTensor:
    """Turn margins, which it may overwrite, into the values and the shape that the user gets."""
    if not output_margin:
        objective = learner.predictor.objective
        margins = cast(SameTensor, objective.predict(device or learner.device, margins))
    return margins if strict_shape else squeezed(margins)


def _leaves_by_round(model: Model, leaves: F32, rounds: int) -> F32:
    shape = (rounds, 1 if model.has_vector_leaves else model.outputs, model.parallel_trees)
    if np.prod(shape) != leaves.shape[1]:
        raise HornbeamError("strict_shape needs rounds that all have as many trees.")
    return leaves.reshape(len(leaves), *shape)


def _as_column(data: Any) -> Any:
    """A flat array or list as one column, and anything else as it is."""
    if isinstance(data, list | tuple):
        return np.reshape(data, (-1, 1)) if all(map(np.isscalar, data)) else data
    is_flat = isinstance(data, np.ndarray) and data.ndim == 1 and data.dtype.names is None
    return data[:, None] if is_flat else data


class PredictionMixin:
    """`Booster`'s methods to predict."""

    _learner: Learner

    @also_by_position
    def predict(
        self,
        data: DMatrix,
        *,
        output_margin: bool = False,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        strict_shape: bool = False,
    ) -> F32:
        """Predict for the rows of a matrix, or explain those predictions.

        Args:
            data: The rows to score.
            output_margin: Whether to return margins, before the objective's link.
            pred_leaf: Whether to return the number of each row's leaf in each tree.
            pred_contribs: Whether to return SHAP values, with the expected margin as a last column.
            approx_contribs: With `pred_contribs`, credit only the splits on the row's own path.
            pred_interactions: Whether to return SHAP interaction values, a square for each row.
            validate_features: Whether to match the columns to the model's by their names.
            training: Whether to leave out the trees that the next round's dropout will.
            iteration_range: The first round to use, and the one after the last. An end of 0 means
                all rounds, even after early stopping.
            strict_shape: Whether to keep the axis of the outputs where there is only one. Leaves
                then come as rows by rounds by outputs by parallel trees.

        Returns:
            A float32 array with a value for each row, or rows by outputs. Leaves are rows by trees.
            SHAP values add a last axis of features + 1, and interaction values add it twice.
        """
        if sum(map(bool, (output_margin, pred_leaf, pred_contribs, pred_interactions))) > 1:
            raise HornbeamError(
                "Ask for one of output_margin, pred_leaf, pred_contribs and pred_interactions."
            )
        if approx_contribs and not (pred_contribs or pred_interactions):
            raise HornbeamError("approx_contribs needs pred_contribs or pred_interactions.")
        learner = self._learner.pinned()
        dataset = validated(learner, dataset_of(data, "data"), validate_features)
        if not (pred_leaf or pred_contribs or pred_interactions):
            margins = learner.margins(dataset, iteration_range, training=training)
            return on_host(predictions_from(learner, margins, output_margin, strict_shape))
        predictor, device = learner.predictor, learner.device
        rounds = predictor.resolve(iteration_range)
        if pred_leaf:
            values = predictor.leaves(device, dataset, rounds).astype(np.float32)
            if strict_shape:
                values = _leaves_by_round(predictor.model, values, rounds[1] - rounds[0])
        else:
            values = predictor.contributions(
                device, dataset, rounds, exact=not approx_contribs, pairs=bool(pred_interactions)
            )
        return values if strict_shape else squeezed(values)

    def staged_predict(
        self,
        data: DMatrix,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        strict_shape: bool = False,
    ) -> Iterator[F32]:
        """Predict after one round, after two, and so on, walking each tree only once.

        The stages are those of the model as it is at this call. Any thread may read them.

        Args:
            data: The rows to score.
            output_margin: Whether to yield margins, before the objective's link.
            validate_features: Whether to match the columns to the model's by their names.
            strict_shape: Whether to keep the axis of the outputs where there is only one.

        Yields:
            A new array for each round, shaped as `predict` shapes it.
        """
        learner = self._learner.pinned()
        dataset = validated(learner, dataset_of(data, "data"), validate_features)
        stages = learner.predictor.staged_margins(lambda: learner.device, dataset)
        return (predictions_from(learner, each, output_margin, strict_shape) for each in stages)

    def inplace_predict(
        self,
        data: Any,  # No star: `also_by_position` would add to the time of a one-row call.
        iteration_range: tuple[int, int] = ALL_ROUNDS,
        predict_type: str = "value",
        missing: float = np.nan,
        validate_features: bool = True,
        base_margin: Any = None,
        strict_shape: bool = False,
    ) -> F32:
        """Predict straight from an array, a sparse matrix, a frame or records, with no `DMatrix`.

        Args:
            data: The rows to score, as rows by features; or one row as a dict from column names to
                raw values, or a list of such dicts. A model with one feature also takes a flat
                array or list. An array on a GPU is scored there.
            iteration_range: The first round to use, and the one after the last. An end of 0 means
                all rounds, even after early stopping.
            predict_type: `"value"` for predictions, or `"margin"` for margins.
            missing: A value that stands for a missing one, as NaN does.
            validate_features: Whether to match a frame's columns to the model's by their names.
            base_margin: What each row's trees add to, in place of the intercept. None uses the
                intercept, or a frame's offset column if the model was trained with one.
            strict_shape: Whether to keep the axis of the outputs where there is only one.

        Returns:
            A float32 array with a value for each row, or rows by outputs. It is on the GPU if
            `data` is.
        """
        if predict_type not in ("value", "margin"):
            raise HornbeamError(f"predict_type must be 'value' or 'margin', not {predict_type!r}.")
        predictor, as_margins = self._learner.state.predictor, predict_type == "margin"
        if predictor and type(data) is not np.ndarray:
            array = as_array(predictor, data, missing, validate_features)
            if array is not None:
                data, missing = array, np.nan
        if base_margin is None and predictor:
            values = predictor.predict_small_batch(data, iteration_range, missing, as_margins)
            if values is not None:
                return values[:, None] if strict_shape and values.ndim == 1 else values
        learner = self._learner.pinned()
        predictor, model, nthread = learner.predictor, learner.model, learner.params.nthread
        rows = _as_column(data) if model.num_features == 1 else data
        dataset = read_for_model(rows, model, missing, base_margin, validate_features, nthread)
        device, by_name = learner.device, validate_features and dataset.names is not None
        dataset = predictor.validate(device, dataset, by_name)
        if predictor.runs_on_gpu:
            device = device_holding(dataset, device)
        margins = predictor.margins(device, dataset, predictor.resolve(iteration_range))
        on_device = predictions_from(learner, margins, as_margins, strict_shape, device)
        return cast(F32, placed_like(data, on_device))
