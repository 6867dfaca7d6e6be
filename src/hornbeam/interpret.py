"""Explaining a model's predictions."""

import math
from typing import Any

from hornbeam._api.fitted import BoosterModel, fitted_model
from hornbeam._engine import F32, HornbeamError, not_built, squeezed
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
) -> tuple[F32, F32]:
    """Each feature's SHAP value for each row, and the bias. Together they add up to the margin.

    Args:
        model: A booster, or a fitted estimator, automatic ones included.
        X: A table that holds the model's columns, an array, or a `DMatrix`.
        X_background: Refused, as in XGBoost: the trees' own covers are the background.
        output_margin: Both values mean the same, as in XGBoost: SHAP values explain the margin.
        iteration_range: The rounds to explain. By default, those that `model.predict` uses.
        missing: A value in `X` that stands for a missing one. By default, the estimator's.
        validate_features: Whether columns go by their names. Otherwise, they go by position.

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
    """
    if X_background is not None:
        raise not_built("X_background", "shap.TreeExplainer takes background data.")
    if isinstance(X, DMatrix) and missing is not None:
        raise HornbeamError("missing cannot change a DMatrix. Pass it when you make that.")
    fitted = fitted_model(model)
    if fitted.booster is None:
        if iteration_range is not None or not validate_features:
            raise HornbeamError(
                f"{type(model).__name__} takes neither iteration_range nor validate_features."
            )
        dataset = fitted.read(X, missing)
    else:
        if isinstance(model, Booster):  # Its own `predict` takes all rounds, and only NaN.
            rounds, missing = iteration_range or (0, 0), math.nan if missing is None else missing
        else:
            rounds, X = model._get_iteration_range(iteration_range), model._features(X)
        fitted = BoosterModel(fitted.booster, fitted.schema, rounds)
        dataset = fitted.read(X, missing, by_name=validate_features)
    values = squeezed(fitted.shap_values(dataset))
    return values[..., :-1], values[..., -1]
