"""The members that are tried at each effort. They differ, so that their errors differ too."""

import math
from typing import Any, NamedTuple

import numpy as np

from hornbeam._auto.boosting import LearningRateSchedule
from hornbeam._auto.kernel_regression import KernelConfig
from hornbeam._auto.losses import Softmax, Tweedie
from hornbeam._auto.targets import WeightedTarget

_FIRST_RATE, _LAST_RATE = 0.05, 0.25
_ROUNDS_TO_DOUBLE = 40
_FEW_OUTPUTS = 4  # With more, rounds cost more, and so there are fewer.
_ROWS_A_BIN = 40
_SMALL_AND_LARGE = (5000, 10_000)  # In rows.


class ForestConfig(NamedTuple):
    """The hyperparameters of one forest of the ensemble."""

    name: str
    params: dict[str, Any]  # `lambda` and `min_child_weight` count rows.
    rate_factor: float = 1  # It multiplies the learning rate.
    most_bins: int = 256

    def parameters(self, target: WeightedTarget) -> dict[str, Any]:
        """The training parameters, scaled to this target and its number of rows."""
        bins = min(int(np.clip(len(target) // _ROWS_A_BIN, 64, 256)), self.most_bins)
        params = self.params | {"max_bin": bins}
        for name in ("lambda", "min_child_weight"):
            params[name] *= target.curvature
        return params | ({"multi_strategy": "multi_output_tree"} if target.outputs > 1 else {})

    def schedule(self, target: WeightedTarget, effort: "Effort") -> LearningRateSchedule:
        """The learning-rate schedule. It starts higher for more rows, to bound the rounds."""
        # The engine doubles the Hessians of these two losses.
        is_damped = isinstance(target.loss, Softmax) or target.loss == Tweedie(1)
        slowdown = float(np.interp(len(target), _SMALL_AND_LARGE, effort.slowdowns))
        factor = self.rate_factor * (2 if is_damped else 1) / slowdown
        first = min(_FIRST_RATE * (len(target) / 1000) ** 0.2, _LAST_RATE)
        rounds = effort.most_rounds * np.clip(math.sqrt(_FEW_OUTPUTS / target.outputs), 0.25, 1)
        return LearningRateSchedule(
            factor * first,
            factor * _LAST_RATE,
            _ROUNDS_TO_DOUBLE * slowdown,
            round(rounds * slowdown),
        )


class Effort(NamedTuple):
    """How much a fit tries."""

    folds: int
    most_rows: float  # That the folds read in all, with few outputs. The refits read half.
    refits: int  # Of each chosen forest on all rows. It predicts by their mean.
    slowdowns: tuple[float, float]  # Of the learning rate, for small tables and for large ones.
    most_rounds: int  # Before that slowdown.
    most_formulas: int
    kernels: tuple[KernelConfig, ...]
    forests: tuple[ForestConfig, ...]  # Beyond those that every fit tries.

    def rows_for(self, target: WeightedTarget) -> float:
        """`most_rows`, or fewer where many outputs make each row cost more."""
        return self.most_rows * min(1, _FEW_OUTPUTS / target.outputs)

    def count_refits(self, target: WeightedTarget) -> int:
        return int(np.clip(self.rows_for(target) / 2 / len(target), 1, self.refits))


_SAMPLED = {"subsample": 0.85, "colsample_bytree": 0.8, "min_child_weight": 3}
_RANDOM = {"extra_trees": True, "min_child_weight": 1, "lambda": 10}

FIRST = ForestConfig("trees", _SAMPLED | {"max_depth": 6, "lambda": 5})
AFTER_ADDITIVE = ForestConfig("trees after additive", _SAMPLED | {"max_depth": 4, "lambda": 30})
RANDOM_THRESHOLDS = ForestConfig("extra trees", _RANDOM | {"max_depth": 6}, rate_factor=1.5)
WITH_CROSSES = ForestConfig(
    "trees with crosses",
    _SAMPLED | {"max_depth": 6, "lambda": 30, "colsample_bynode": 0.4},
    rate_factor=0.6,
    most_bins=64,
)
_DEEP = ForestConfig(
    "deep extra trees", _RANDOM | {"max_depth": 10, "colsample_bynode": 0.6}, 1.5, most_bins=128
)
_SHALLOW = ForestConfig("shallow extra trees", _RANDOM | {"max_depth": 3, "subsample": 0.8}, 2)
_LEAF_WISE = ForestConfig(
    "leaf-wise trees",
    _SAMPLED
    | {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 48}
    | {"lambda": 2, "colsample_bynode": 0.3},
)

EFFORTS = {
    "default": Effort(
        folds=5,
        most_rows=150_000,
        refits=2,
        slowdowns=(1.4, 1),
        most_rounds=400,
        most_formulas=16,
        kernels=(
            KernelConfig(False, steps=20, most_exact=5000, sampled_centres=0),
            KernelConfig(True, steps=20, most_exact=2500, sampled_centres=0),
        ),
        forests=(),
    ),
    "best": Effort(
        folds=16,
        most_rows=1_000_000,
        refits=6,
        slowdowns=(2, 2),
        most_rounds=750,
        most_formulas=32,
        kernels=(
            KernelConfig(False, steps=40, most_exact=6000, sampled_centres=2000),
            KernelConfig(True, steps=40, most_exact=6000, sampled_centres=2000),
        ),
        forests=(_DEEP, _SHALLOW, _LEAF_WISE),
    ),
}
