"""Linear models: their margins, and coordinate descent on their weights.

A missing value counts as 0. One task sums a whole column, in the order of its rows, so the sums
do not depend on the threads.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64
from hornbeam._engine.data.layouts import Dense, Matrix, Sparse, SparseColumns
from hornbeam._engine.runtime.intrinsics import unsigned
from hornbeam._engine.runtime.jit import case, generic, kernel, subroutine
from hornbeam._engine.runtime.parallel import parallel, span


class CoordinateDescent(NamedTuple):
    """The state of one output's descent. The penalties are scaled by the rows' total weight."""

    columns: SparseColumns
    grads: F64
    hessians: F64
    weights: F32
    lambda_: float
    alpha: float


@subroutine
def _best_step(descent: CoordinateDescent, feature: int) -> float:
    """The Newton step for one weight. Under an L1 penalty it stops at 0 before it crosses."""
    starts, rows, values = descent.columns
    grad = hess = 0.0
    for place in range(starts[feature], starts[feature + 1]):
        row, value = unsigned(rows[unsigned(place)]), np.float64(values[unsigned(place)])
        grad += descent.grads[row] * value
        hess += descent.hessians[row] * value * value
    if not hess > 0:
        return 0.0
    weight = np.float64(descent.weights[feature])
    grad, hess = grad + descent.lambda_ * weight, hess + descent.lambda_
    if weight - grad / hess >= 0:
        return float(max(-(grad + descent.alpha) / hess, -weight))
    return float(min(-(grad - descent.alpha) / hess, -weight))


@parallel
def find_steps(task: int, worker: int, tasks: int, descent: CoordinateDescent, steps: F64) -> None:
    """The step that each weight would take next."""
    start, stop = span(task, tasks, len(steps))
    for feature in range(start, stop):
        steps[feature] = _best_step(descent, feature)


@kernel
def take_steps(descent: CoordinateDescent, features: I64, eta: float) -> None:
    """Move the weights one after another, keeping the gradients up to date."""
    starts, rows, values = descent.columns
    for feature in features:
        step = eta * _best_step(descent, feature)
        descent.weights[feature] += step
        for place in range(starts[feature], starts[feature + 1]):
            row = unsigned(rows[unsigned(place)])
            descent.grads[row] += descent.hessians[row] * values[unsigned(place)] * step


@generic
def _dot(matrix: Matrix, row: int, weights: F32) -> float:
    raise NotImplementedError


@case(_dot, Dense)
def _dense_dot(matrix: Dense, row: int, weights: F32) -> float:
    total, values = 0.0, matrix.values[row]
    for feature in range(len(values)):
        value = np.float64(values[feature])
        total += value * weights[feature] if value == value else 0.0
    return total


@case(_dot, Sparse)
def _sparse_dot(matrix: Sparse, row: int, weights: F32) -> float:
    total = 0.0
    for place in range(matrix.starts[row], matrix.starts[row + 1]):
        total += np.float64(matrix.values[place]) * weights[matrix.features[place]]
    return total


@parallel
def add_products(
    task: int, worker: int, tasks: int, matrix: Matrix, planes: F32, margins: F32
) -> None:
    """Add the linear model to the margins. `planes` has each output's weights, then its bias."""
    start, stop = span(task, tasks, len(margins))
    for row in range(start, stop):
        for output in range(len(planes)):
            weights = planes[output]
            margins[row, output] += weights[len(weights) - 1] + _dot(matrix, row, weights)
