"""The kinds of forest that are blended. They differ, so that their errors differ too."""

import math
from typing import Any, NamedTuple

import numpy as np

from hornbeam._auto.cross_validation import LearningRateSchedule
from hornbeam._auto.targets import WeightedTarget

_MOST_ROUNDS = 400
_FIRST_RATE, _LAST_RATE = 0.05, 0.25
_FEW_CLASSES = 4  # With more, rounds cost more, and so there are fewer.
_ROWS_A_BIN = 40


class ForestConfig(NamedTuple):
    """The hyperparameters of one member of the ensemble."""

    params: dict[str, Any]  # `lambda` and `min_child_weight` count rows.
    rate_factor: float = 1  # It multiplies the learning rate.
    after_additive: bool = False  # Whether it starts from the additive model's margins.
    with_crosses: bool = False

    def parameters(self, target: WeightedTarget) -> dict[str, Any]:
        """The training parameters, scaled to this target and its number of rows."""
        bins = int(np.clip(len(target.weights) // _ROWS_A_BIN, 64, 256))
        params = self.params | {"max_bin": bins}
        for name in ("lambda", "min_child_weight"):
            params[name] *= target.curvature
        return params | ({"multi_strategy": "multi_output_tree"} if target.outputs > 1 else {})

    def schedule(self, target: WeightedTarget) -> LearningRateSchedule:
        """The learning-rate schedule. It starts higher for more rows, to bound the rounds."""
        # Softmax's Hessians are doubled.
        factor = self.rate_factor * (2 if target.outputs > 1 else 1)
        first = min(_FIRST_RATE * (len(target.weights) / 1000) ** 0.2, _LAST_RATE)
        rounds = _MOST_ROUNDS * min(1, math.sqrt(_FEW_CLASSES / target.outputs))
        return LearningRateSchedule(
            factor * first, factor * _LAST_RATE, max(round(rounds), _MOST_ROUNDS // 4)
        )


_SAMPLED = {"subsample": 0.85, "colsample_bytree": 0.8, "min_child_weight": 3}
PORTFOLIO = [
    ForestConfig(
        {"extra_trees": True, "max_depth": 6, "min_child_weight": 1, "lambda": 10}, rate_factor=1.5
    ),
    ForestConfig(_SAMPLED | {"max_depth": 6, "lambda": 5}),
    ForestConfig(_SAMPLED | {"max_depth": 4, "lambda": 30}, after_additive=True),
    ForestConfig(_SAMPLED | {"max_depth": 5, "lambda": 30}, with_crosses=True),
]
