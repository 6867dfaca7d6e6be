"""Explaining a model's predictions."""

from typing import Any

from hornbeam._api.model_info import booster_of
from hornbeam._engine import F32, HornbeamError, not_built
from hornbeam.core import DMatrix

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
        model: A booster, or a fitted estimator.
        X: A `DMatrix`, or data that one takes.
        X_background: Refused, as in XGBoost: the trees' own covers are the background.
        output_margin: Both values mean the same, as in XGBoost: SHAP values explain the margin.
        iteration_range: The rounds to explain. By default, those that `model.predict` uses.
        missing: A value in `X` that stands for a missing one. By default, the estimator's.
        validate_features: Whether the names of the columns must be the model's.

    Returns:
        The values, as rows by features, and the bias of each row. A model with several outputs
        adds an axis for them after the rows.
    """
    if X_background is not None:
        raise not_built("X_background", "shap.TreeExplainer takes background data.")
    booster = booster_of(model, "model")
    if isinstance(X, DMatrix):
        if missing is not None:
            raise HornbeamError("missing cannot change a DMatrix. Pass it when you make that.")
    else:
        X = DMatrix(
            model._features(X) if hasattr(model, "_features") else X,
            missing=getattr(model, "missing", None) if missing is None else missing,
            nthread=getattr(model, "n_jobs", None),
            enable_categorical=getattr(model, "enable_categorical", True),
        )
        validate_features = validate_features and X.feature_names is not None
    if hasattr(model, "_get_iteration_range"):
        iteration_range = model._get_iteration_range(iteration_range)
    shares = booster.predict(
        X,
        pred_contribs=True,
        iteration_range=iteration_range or (0, 0),
        validate_features=validate_features,
    )
    return shares[..., :-1], shares[..., -1]
