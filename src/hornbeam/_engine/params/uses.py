"""When each group of parameters has an effect. One that is set outside its use gets a warning."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hornbeam._engine.params.objectives import objectives_with


class Use(NamedTuple):
    """The settings under which a parameter has an effect: either of two conditions."""

    scope: str = ""  # `applies`, in words.
    applies: Callable[[Any], bool] = lambda params: False
    objective_parameter: str = ""  # It is also used by the objectives that own this one.

    @property
    def words(self) -> str:
        """The words that complete "It is for ..."."""
        objectives = ", ".join(f"`{name}`" for name in objectives_with(self.objective_parameter))
        return ", or ".join(part for part in (objectives, self.scope) if part)

    def holds(self, params: Any) -> bool:
        """Whether the parameter has an effect under these `Params`."""
        return self.applies(params) or params.objective in objectives_with(self.objective_parameter)


def _shared_with_metric(parameter: str, *metrics: str) -> Use:
    def is_evaluated(params: Any) -> bool:
        return any(name.partition("@")[0].rstrip("-") in metrics for name in params.eval_metric)

    names = " or ".join(f"`{metric}`" for metric in metrics)
    return Use(f"the metric {names}", is_evaluated, parameter)


ALWAYS = Use("any model", lambda params: True)
LINEAR = Use("`gblinear`", lambda params: params.is_linear)
TREES = Use("trees", lambda params: not params.is_linear)
BINS = Use(
    "`hist` and `approx`", lambda params: not params.is_linear and params.tree_method != "exact"
)
STEPS = TREES._replace(objective_parameter="max_delta_step")
REFRESH = Use("the `refresh` updater", lambda params: "refresh" in params.updater)
TOP_FEATURES = Use(
    "the `greedy` and `thrifty` selectors",
    lambda params: params.is_linear and params.feature_selector in ("greedy", "thrifty"),
)
WEIGHTED = Use(objective_parameter="scale_pos_weight")
RANKING = Use(objective_parameter="lambdarank_pair_method")
HUBER = _shared_with_metric("huber_slope", "mphe")
QUANTILES = _shared_with_metric("quantile_alpha", "quantile")
EXPECTILES = _shared_with_metric("expectile_alpha", "expectile")
TWEEDIE = _shared_with_metric("tweedie_variance_power", "tweedie-nloglik", "tweedie-deviance")
AFT = _shared_with_metric("aft_loss_distribution", "aft-nloglik")
NDCG = _shared_with_metric("ndcg_exp_gain", "ndcg")
