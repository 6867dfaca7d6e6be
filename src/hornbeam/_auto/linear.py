"""Penalised linear models, for any loss."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from hornbeam._auto.targets import WeightedTarget
from hornbeam._engine import F64


def fit_linear(
    design: Any, target: WeightedTarget, start: F64, penalty: float, iterations: int
) -> F64:
    """The coefficients, as terms by outputs, of a ridge model that adds to the margins `start`.

    `design` is a dense or sparse array whose last term is the bias, which is not penalised.
    `penalty` is in units of the negative log likelihood.
    """
    penalties = np.full((design.shape[1], 1), penalty * target.dispersion(start))
    penalties[-1] = 0
    weights, total = target.weights[:, None], float(target.weights.sum())
    # In these units the Hessian's diagonal is near 1, so few iterations are needed.
    diagonal = target.curvature * ((design**2).T @ weights) + penalties
    units = np.sqrt(total / np.maximum(diagonal, 1e-12 * total))

    def objective(scaled: F64) -> tuple[float, F64]:
        coefficients = scaled.reshape(-1, target.outputs) * units
        margins, pull = start + design @ coefficients, penalties * coefficients
        gradient = pull - design.T @ (target.residuals(margins) * weights)
        loss = target.score(margins) + float((pull * coefficients).sum()) / (2 * total)
        return loss, (gradient * units).ravel() / total

    origin, options = np.zeros(len(units) * target.outputs), {"maxiter": iterations, "gtol": 1e-7}
    best = minimize(objective, origin, jac=True, method="L-BFGS-B", options=options).x
    return np.asarray(best.reshape(-1, target.outputs) * units)
