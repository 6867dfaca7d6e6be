"""The kinds of forest that are blended. They differ, so that their errors differ too."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._auto.targets import Target

MOST_ROUNDS = 1000
_AIMED_ROUNDS = 150
_RATE_RANGE = (0.03, 0.2)


class Setting(NamedTuple):
    """`lambda` and `min_child_weight` count rows here, and `eta` multiplies the common rate."""

    params: dict[str, Any]
    after_additive: bool = False  # Whether it starts from the additive model's margins.
    with_crosses: bool = False
    shares_trees: bool = True  # Whether one tree serves all classes.

    def parameters(self, target: Target, rate: float) -> dict[str, Any]:
        params = dict(self.params)
        for name in ("lambda", "min_child_weight"):
            params[name] *= target.curvature
        params["eta"] *= rate
        if target.outputs > 1 and self.shares_trees:
            params |= {"multi_strategy": "multi_output_tree", "eta": 2 * params["eta"]}
        return params


_SAMPLED = {"subsample": 0.85, "colsample_bytree": 0.8, "min_child_weight": 3}
PORTFOLIO = [
    Setting(_SAMPLED | {"max_depth": 6, "lambda": 5, "eta": 1}),
    Setting(
        {"extra_trees": True, "max_depth": 6, "min_child_weight": 1, "lambda": 10, "eta": 1.5},
        shares_trees=False,
    ),
    Setting(_SAMPLED | {"max_depth": 4, "lambda": 30, "eta": 1.2}, after_additive=True),
    Setting(_SAMPLED | {"max_depth": 5, "lambda": 30, "eta": 1}, with_crosses=True),
]


def first_rate(rows: int) -> float:
    """More rows bear more learning, which would take too many small steps."""
    return float(np.clip(0.06 * (rows / 1000) ** 0.2, *_RATE_RANGE))


def later_rate(rate: float, rounds: int) -> float:
    """The rate at which the first forest would have taken the rounds that are aimed at."""
    return float(np.clip(rate * rounds / _AIMED_ROUNDS, *_RATE_RANGE))
