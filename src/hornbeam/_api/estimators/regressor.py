"""`XGBRegressor`."""

from typing import Any

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from hornbeam._api.estimators.functions import SklObjective
from hornbeam._api.estimators.model import XGBModel
from hornbeam._api.estimators.parameters import showing_inherited


class XGBRegressorMixIn(RegressorMixin):  # type: ignore[misc]
    """Marks a regressor that takes one target or several."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@showing_inherited
class XGBRegressor(XGBRegressorMixIn, XGBModel):
    """Predicts a number, or one for each column of `y`. `XGBModel` describes the parameters."""

    def __init__(self, *, objective: SklObjective = "reg:squarederror", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)
