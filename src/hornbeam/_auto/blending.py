"""The weights with which the ensemble blends its members."""

import numpy as np
from scipy.optimize import minimize

from hornbeam._auto.losses import average
from hornbeam._auto.targets import WeightedTarget
from hornbeam._engine import F64

_RIDGE = 5.0  # Toward equal weights that sum to 1, in units of log likelihood.
_MOST_WEIGHT, _LEAST_WEIGHT = 1.5, 0.03


def blend(target: WeightedTarget, start: F64, margins: list[F64]) -> F64:
    """The weights with the least loss out of fold. They need not sum to 1, and so calibrate."""
    steps = np.array(margins) - start
    scale = len(target) / target.dispersion(min(margins, key=target.score))

    def objective(weights: F64, steps: F64) -> tuple[float, F64]:
        blended, away = start + np.einsum("m,mik->ik", weights, steps), weights - 1 / len(weights)
        by_row = np.einsum("mik,ik->im", steps, target.residuals(blended))
        return (
            target.score(blended) * scale + _RIDGE * np.square(away).sum(),
            -average(by_row, target.weights) * scale + 2 * _RIDGE * away,
        )

    weights, kept = np.zeros(len(steps)), np.arange(len(steps))
    while True:
        equal, bounds = np.full(len(kept), 1 / len(kept)), [(0, _MOST_WEIGHT)] * len(kept)
        weights[kept] = minimize(objective, equal, (steps[kept],), jac=True, bounds=bounds).x
        if len(kept) == 1 or weights[kept].min() >= _LEAST_WEIGHT:
            return weights
        weakest = weights[kept].argmin()  # It would cost more to keep than it gives.
        weights[kept[weakest]], kept = 0, np.delete(kept, weakest)
