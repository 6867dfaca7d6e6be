"""`XGBRegressor`."""

from typing import Any

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from hornbeam._api.estimators.functions import SklObjective
from hornbeam._api.estimators.model import XGBModel
from hornbeam._api.estimators.parameters import with_all_parameters


class XGBRegressorMixIn(RegressorMixin):  # type: ignore[misc]
    """The mixin that marks an estimator as a regressor, which takes one target or several.

    Examples:
        >>> import hornbeam as xgb
        >>> isinstance(xgb.XGBRFRegressor(), xgb.sklearn.XGBRegressorMixIn)
        True
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@with_all_parameters
class XGBRegressor(XGBRegressorMixIn, XGBModel):
    """Gradient-boosted trees that predict a number, or one for each column of `y`.

    A parameter that is None has its default.

    Examples:
        >>> import hornbeam as xgb
        >>> X, y = [[1.0], [2.0], [3.0]] * 10, [10.0, 20.0, 30.0] * 10
        >>> xgb.XGBRegressor(n_estimators=50).fit(X, y).predict([[1.0], [3.0]]).round()
        array([10., 30.], dtype=float32)
    """

    def __init__(self, *, objective: SklObjective = "reg:squarederror", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)
