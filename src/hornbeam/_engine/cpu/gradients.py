"""Row by row: gradients, predictions from margins, and the losses that metrics average.

Margins and predictions are rows by outputs. Gradients are (outputs, 2, rows), so that each
output's gradients, and then its Hessians, are one contiguous plane.
"""

import numpy as np

from hornbeam._engine.arrays import F32, F64
from hornbeam._engine.maths import elementary
from hornbeam._engine.maths.losses import (
    Loss,
    RowMetric,
    derivatives,
    row_loss,
    softmax_derivatives,
)
from hornbeam._engine.runtime.jit import kernel
from hornbeam._engine.runtime.team import parallel, span


@parallel
def loss_gradients(
    task: int,
    worker: int,
    tasks: int,
    loss: Loss,
    margins: F32,
    labels: F32,
    weights: F32,
    out: F32,
) -> None:
    """For a model with one output, whose margins come flat."""
    start, stop = span(task, tasks, len(labels))
    margins, labels, weights = margins[start:stop], labels[start:stop], weights[start:stop]
    grads, hessians = out[0, 0, start:stop], out[0, 1, start:stop]
    for row in range(len(labels)):
        grad, hess = derivatives(loss, np.float64(margins[row]), np.float64(labels[row]))
        grads[row] = grad * weights[row]
        hessians[row] = hess * weights[row]


@parallel
def softmax_gradients(
    task: int, worker: int, tasks: int, chances: F32, labels: F32, weights: F32, out: F32
) -> None:
    start, stop = span(task, tasks, len(labels))
    chances, labels, weights = chances[start:stop], labels[start:stop], weights[start:stop]
    for output in range(len(out)):
        grads, hessians = out[output, 0, start:stop], out[output, 1, start:stop]
        for row in range(len(labels)):
            chance = np.float64(chances[row, output])
            grad, hess = softmax_derivatives(chance, labels[row] == output)
            grads[row] = grad * weights[row]
            hessians[row] = hess * weights[row]


@parallel
def sigmoid_in_place(task: int, worker: int, tasks: int, flat: F32) -> None:
    start, stop = span(task, tasks, len(flat))
    values = flat[start:stop]
    for index in range(len(values)):
        values[index] = elementary.sigmoid(np.float64(values[index]))


@parallel
def softmax_in_place(task: int, worker: int, tasks: int, flat: F32, classes: int) -> None:
    """In three passes, so that the exponentials are one long loop that vectorises."""
    start, stop = span(task, tasks, len(flat) // classes)
    values = flat[start * classes : stop * classes]
    for first in range(0, len(values), classes):
        row = values[first : first + classes]
        peak = row[0]
        for index in range(classes):
            peak = max(peak, row[index])
        for index in range(classes):
            row[index] -= peak
    for index in range(len(values)):
        values[index] = elementary.exp(np.float64(values[index]))
    for first in range(0, len(values), classes):
        row = values[first : first + classes]
        total = 0.0
        for index in range(classes):
            total += row[index]
        for index in range(classes):
            row[index] /= total


@parallel
def weighted_losses(
    task: int,
    worker: int,
    tasks: int,
    metric: RowMetric,
    predictions: F32,
    labels: F32,
    weights: F32,
    out: F64,
) -> None:
    """Fill two planes: each row's loss times its weight, and its weight."""
    start, stop = span(task, tasks, len(labels))
    predictions, labels, weights = predictions[start:stop], labels[start:stop], weights[start:stop]
    losses, counted = out[0, start:stop], out[1, start:stop]
    for row in range(len(labels)):
        losses[row] = row_loss(metric, predictions[row], np.float64(labels[row])) * weights[row]
        counted[row] = weights[row]


@kernel
def log(value: float) -> float:
    """For intercepts, which must not depend on the system's maths library either."""
    return elementary.log(value)
