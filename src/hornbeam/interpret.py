"""Explaining a model's predictions."""

import math
from collections.abc import Callable
from typing import Any

from hornbeam._api.fitted import BoosterModel, FittedModel, fitted_model
from hornbeam._engine import Array, Dataset, HornbeamError, squeezed, within
from hornbeam.core import Booster, DMatrix

__all__ = ["shap_values"]


def shap_values(
    model: Any,
    X: Any,
    *,
    X_background: Any = None,
    output_margin: bool = False,
    iteration_range: tuple[int, int] | None = None,
    missing: float | None = None,
    validate_features: bool = True,
    base_margin: Any = None,
) -> tuple[Array, Array]:
    """Each feature's SHAP value for each row, and the bias. Together they add up to the margin.

    Args:
        model: A booster, or a fitted estimator, automatic ones included. It may be inside
            scikit-learn's `Pipeline`, `FrozenEstimator` or a search over parameters. A pipeline
            transforms `X` and `X_background`, and the values are for the features that it makes.
        X: A table that holds the model's columns, an array, a sparse matrix or a `DMatrix`.
        X_background: Rows to compare with, in any form that `X` may have, for interventional
            values. All are used, each by its weight if they are a `DMatrix`. Their offsets play no
            part. By default, the values are path-dependent: the trees' own covers stand for the
            training rows. An automatic estimator takes no background.
        output_margin: Both values mean the same, as in XGBoost: SHAP values explain the margin.
        iteration_range: The rounds to explain. By default, those that `model.predict` uses.
        missing: A value in `X` and `X_background` that stands for a missing one. By default, the
            estimator's.
        validate_features: Whether columns go by their names. Otherwise, they go by position.
        base_margin: What each row's trees add to, in place of the intercept or the offset.

    Returns:
        The values, as rows by the model's features, and the bias of each row, which includes any
        offset. A model with several outputs adds an axis for them after the rows.

    Examples:
        >>> import hornbeam as xgb
        >>> X = [[0.0, 1.0], [1.0, 1.0]] * 5
        >>> model = xgb.XGBRegressor().fit(X, [2, 6] * 5)
        >>> values, bias = xgb.interpret.shap_values(model, X[:2])
        >>> values.round(1).tolist(), bias.round(1).tolist()
        ([[-2.0, 0.0], [2.0, 0.0]], [4.0, 4.0])

        Against the first row alone, the bias is that row's prediction:

        >>> values, bias = xgb.interpret.shap_values(model, X[:2], X_background=X[:1])
        >>> values.round(1).tolist(), bias.round(1).tolist()
        ([[0.0, 0.0], [4.0, 0.0]], [2.0, 2.0])
    """
    if hasattr(model, "fit") and not hasattr(model, "_fitted_model"):
        model, X, X_background = _unwrapped(model, X, X_background, missing)
    if missing is not None and (isinstance(X, DMatrix) or isinstance(X_background, DMatrix)):
        raise HornbeamError("missing cannot change a DMatrix. Pass it when you make that.")
    if base_margin is not None and isinstance(X, DMatrix):
        raise HornbeamError("base_margin cannot change a DMatrix. Pass it when you make that.")
    fitted, read = _with_reader(model, iteration_range, missing, validate_features)
    dataset, background = read(X, base_margin), None
    if X_background is not None:
        with within("X_background"):
            background = read(X_background, None)
    values = squeezed(fitted.shap_values(dataset, background))
    return values[..., :-1], values[..., -1]


def _unwrapped(wrapper: Any, X: Any, background: Any, missing: float | None) -> tuple[Any, ...]:
    """The estimator inside scikit-learn's wrappers, and both tables as it gets them."""
    from hornbeam._api.wrappers import unwrap  # A booster needs no scikit-learn.

    model = unwrap(wrapper)
    if model.adjustment:
        raise HornbeamError(
            "SHAP values explain trees, not the calibration or the transformed target of this "
            f"{type(wrapper).__name__}. Pass the fitted estimator or pipeline inside it."
        )
    has_matrix = isinstance(X, DMatrix) or isinstance(background, DMatrix)
    if model.transformers and (has_matrix or missing is not None):
        raise HornbeamError("A Pipeline's steps read the rows, so it takes no DMatrix or missing.")
    if background is not None:
        background = model.estimator_input(background)
    return model.estimator, model.estimator_input(X), background


def _with_reader(
    model: Any, iteration_range: tuple[int, int] | None, missing: float | None, by_name: bool
) -> tuple[FittedModel, Callable[[Any, Any], Dataset]]:
    """The model as it predicts, and a function from rows and their base margins to its input."""
    fitted = fitted_model(model)
    if fitted.booster is None:
        if iteration_range is not None or not by_name:
            raise HornbeamError(
                f"{type(model).__name__} takes neither iteration_range nor validate_features."
            )
        return fitted, lambda data, margin: fitted.read(data, missing, margin)
    if isinstance(model, Booster):  # Its own `predict` takes all rounds, and only NaN.
        rounds, missing = iteration_range or (0, 0), math.nan if missing is None else missing
    else:
        rounds = model._get_iteration_range(iteration_range)
    own = BoosterModel(fitted.booster, fitted.schema, rounds)

    def read(data: Any, margin: Any) -> Dataset:
        features = data if isinstance(model, Booster) else model._features(data)
        return own.read(features, missing, margin, by_name)

    return own, read
