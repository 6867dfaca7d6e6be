"""When each group of parameters has an effect. One that is set outside its use gets a warning."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hornbeam._engine.params.objectives import SECTIONS


class Use(NamedTuple):
    words: str  # They complete "It is used with ...".
    holds: Callable[[Any], bool]  # Takes a `Params`.


def _with_objectives_of(name: str, metric: str = "") -> Use:
    objectives = [objective for objective, section in SECTIONS.items() if name in section.names]
    return Use(
        ", ".join(f"`{each}`" for each in objectives)
        + (f", or the metric `{metric}`" * bool(metric)),
        lambda params: (
            params.objective in objectives
            or any(each.partition("@")[0].rstrip("-") == metric for each in params.eval_metric)
        ),
    )


ALWAYS = Use("any model", lambda _: True)
TREES = Use("trees", lambda params: params.booster != "gblinear")
BINS = Use(
    "`hist` and `approx`", lambda params: TREES.holds(params) and params.tree_method != "exact"
)
STEPS = Use(
    "trees, or `count:poisson`",
    lambda params: TREES.holds(params) or params.objective == "count:poisson",
)
REFRESH = Use("the `refresh` updater", lambda params: "refresh" in params.updater)
LINEAR = Use("`gblinear`", lambda params: params.booster == "gblinear")
TOP_FEATURES = Use(
    "the `greedy` and `thrifty` selectors",
    lambda params: LINEAR.holds(params) and params.feature_selector in ("greedy", "thrifty"),
)
WEIGHTED = _with_objectives_of("scale_pos_weight")
HUBER = _with_objectives_of("huber_slope", "mphe")
QUANTILES = _with_objectives_of("quantile_alpha", "quantile")
EXPECTILES = _with_objectives_of("expectile_alpha", "expectile")
TWEEDIE = _with_objectives_of("tweedie_variance_power", "tweedie-nloglik")
AFT = _with_objectives_of("aft_loss_distribution", "aft-nloglik")
RANKING = _with_objectives_of("lambdarank_pair_method")
NDCG = _with_objectives_of("ndcg_exp_gain", "ndcg")
