"""Random forests: one round of many trees, each on its own sample."""

from typing import Any

from hornbeam._api.estimators.classifier import XGBClassifier
from hornbeam._api.estimators.model import XGBModel
from hornbeam._api.estimators.parameters import showing_inherited
from hornbeam._api.estimators.regressor import XGBRegressor
from hornbeam._engine import HornbeamError, warn


class _Forest(XGBModel):
    def __init__(
        self,
        *,
        learning_rate: float = 1.0,
        subsample: float = 0.8,
        colsample_bynode: float = 0.8,
        reg_lambda: float = 1e-5,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            learning_rate=learning_rate,
            subsample=subsample,
            colsample_bynode=colsample_bynode,
            reg_lambda=reg_lambda,
            **kwargs,
        )

    def get_xgb_params(self) -> dict[str, Any]:
        """The parameters as `train` takes them, with `n_estimators` as `num_parallel_tree`."""
        trees = super().get_num_boosting_rounds()
        return super().get_xgb_params() | {"num_parallel_tree": trees}

    def get_num_boosting_rounds(self) -> int:
        return 1

    def _fit(self, *arguments: Any) -> Any:
        if self.early_stopping_rounds:
            raise HornbeamError(
                "A random forest is one round, so early_stopping_rounds cannot apply to it."
            )
        if self.num_parallel_tree not in (None, super().get_num_boosting_rounds()):
            warn("A random forest has n_estimators trees, so num_parallel_tree is not used.")
        return super()._fit(*arguments)


@showing_inherited
class XGBRFRegressor(_Forest, XGBRegressor):
    """A random forest of `n_estimators` trees. `XGBModel` describes the parameters."""


@showing_inherited
class XGBRFClassifier(_Forest, XGBClassifier):
    """A random forest of `n_estimators` trees a class. `XGBModel` describes the parameters."""
