"""Random forests: one round of many trees, each on its own sample."""

from typing import Any

from hornbeam._api.estimators.classifier import XGBClassifier
from hornbeam._api.estimators.model import XGBModel
from hornbeam._api.estimators.parameters import with_all_parameters
from hornbeam._api.estimators.regressor import XGBRegressor
from hornbeam._engine import NotBuiltError, warn


class _RandomForest(XGBModel):
    """The defaults and the single round that make a boosted model a random forest."""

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
        """The number of rounds, which for a random forest is 1."""
        return 1

    def _fill_params(self, saved: dict[str, Any], n_estimators: int) -> None:
        trees = saved.pop("num_parallel_tree", 1)
        super()._fill_params(saved, trees)

    def _fit(self, *arguments: Any) -> Any:
        if self.early_stopping_rounds:
            raise NotBuiltError(
                "A random forest is one round, so early_stopping_rounds cannot apply to it."
            )
        if self.num_parallel_tree not in (None, super().get_num_boosting_rounds()):
            warn("A random forest has n_estimators trees, so num_parallel_tree is not used.")
        return super()._fit(*arguments)


@with_all_parameters
class XGBRFRegressor(_RandomForest, XGBRegressor):
    """A random forest that predicts a number: one round of trees, each on its own sample.

    A parameter that is None has its default.

    Args:
        n_estimators: The number of trees. Default: 100.
        num_parallel_tree: Not used, since `n_estimators` sets it.
        early_stopping_rounds: Must be None, since there is only one round.

    Examples:
        >>> import hornbeam as xgb
        >>> X, y = [[1.0], [2.0], [3.0]] * 10, [10.0, 20.0, 30.0] * 10
        >>> xgb.XGBRFRegressor(n_estimators=5).fit(X, y).predict([[1.0], [3.0]]).round()
        array([10., 30.], dtype=float32)
    """


@with_all_parameters
class XGBRFClassifier(_RandomForest, XGBClassifier):
    """A random forest that predicts a class: one round of trees, each on its own sample.

    Labels are as in `XGBClassifier`. A parameter that is None has its default.

    Args:
        n_estimators: The number of trees; with more than two classes, for each. Default: 100.
        num_parallel_tree: Not used, since `n_estimators` sets it.
        early_stopping_rounds: Must be None, since there is only one round.

    Examples:
        >>> import hornbeam as xgb
        >>> X, y = [[1.0], [2.0], [8.0], [9.0]] * 10, ["low", "low", "high", "high"] * 10
        >>> xgb.XGBRFClassifier(n_estimators=5).fit(X, y).predict([[1.5], [8.5]]).tolist()
        ['low', 'high']
    """
