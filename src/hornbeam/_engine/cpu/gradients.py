"""Row by row: gradients, predictions from margins, and the errors that metrics average.

Margins and predictions are rows by outputs. Gradients are (outputs, 2, rows), so that each
output's gradients, and then its Hessians, are one contiguous plane.
"""

import numpy as np

from hornbeam._engine.arrays import F32, F64, Array
from hornbeam._engine.maths import elementary
from hornbeam._engine.maths.links import Link, apply_link
from hornbeam._engine.maths.losses import Loss, derivatives, softmax_derivatives
from hornbeam._engine.maths.row_errors import RowMetric, row_error
from hornbeam._engine.maths.survival import AftDistribution, aft_terms
from hornbeam._engine.runtime.intrinsics import call_address, stack_copy
from hornbeam._engine.runtime.jit import interleaved, subroutine
from hornbeam._engine.runtime.parallel import parallel, span

_SOFTMAX_ROWS = 256  # Their probabilities stay in the cache from one class to the next.


@parallel
@interleaved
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
    """Fill the two planes of `out` with one output's weighted gradients and Hessians."""
    start, stop = span(task, tasks, len(labels))
    margins, labels, weights = margins[start:stop], labels[start:stop], weights[start:stop]
    grads, hessians = out[0, start:stop], out[1, start:stop]
    for row in range(len(labels)):
        grad, hess = derivatives(loss, np.float64(margins[row]), np.float64(labels[row]))
        grads[row] = grad * weights[row]
        hessians[row] = hess * weights[row]


@parallel
def user_loss_gradients(
    task: int,
    worker: int,
    tasks: int,
    address: int,
    margins: F32,
    labels: F32,
    weights: F32,
    out: F32,
) -> None:
    """Like `loss_gradients`, by the loop that `compiled_loss.py` has compiled at `address`."""
    start, stop = span(task, tasks, len(labels))
    arrays = (
        margins[start:].ctypes.data,
        labels[start:].ctypes.data,
        weights[start:].ctypes.data,
        out[0, start:].ctypes.data,
        out[1, start:].ctypes.data,
    )
    if call_address(address, stack_copy(arrays), stop - start, 0):
        raise RuntimeError


@parallel
def softmax_gradients(
    task: int, worker: int, tasks: int, probabilities: F32, labels: F32, weights: F32, out: F32
) -> None:
    start, stop = span(task, tasks, len(labels))
    for first in range(start, stop, _SOFTMAX_ROWS):
        rows = slice(first, min(first + _SOFTMAX_ROWS, stop))
        block, classes, scales = probabilities[rows], labels[rows], weights[rows]
        for output in range(len(out)):
            grads, hessians = out[output, 0, rows], out[output, 1, rows]
            for row in range(len(classes)):  # Apart, so that the next loop vectorises.
                grads[row] = block[row, output]
            for row in range(len(classes)):
                grad, hess = softmax_derivatives(np.float64(grads[row]), classes[row] == output)
                grads[row] = grad * scales[row]
                hessians[row] = hess * scales[row]


@parallel
def weighted_aft_terms(
    task: int,
    worker: int,
    tasks: int,
    noise: AftDistribution,
    margins: F32,
    ranges: F32,
    weights: F32,
    out: F64,
) -> None:
    """Fill three planes: each row's loss, gradient and Hessian, times its weight."""
    start, stop = span(task, tasks, len(margins))
    for row in range(start, stop):
        lower, upper = np.float64(ranges[0, row]), np.float64(ranges[1, row])
        terms = aft_terms(noise, np.float64(margins[row]), lower, upper)
        for plane in range(3):
            out[plane, row] = terms[plane] * weights[row]


@parallel
@interleaved
def link_in_place(task: int, worker: int, tasks: int, link: Link, flat: Array) -> None:
    start, stop = span(task, tasks, len(flat))
    values = flat[start:stop]
    for index in range(len(values)):
        values[index] = apply_link(link, np.float64(values[index]))


@subroutine
@interleaved
def _exp_in_place(values: F32) -> None:
    for index in range(len(values)):
        values[index] = elementary.exp(np.float64(values[index]))


@parallel
def softmax_in_place(task: int, worker: int, tasks: int, flat: F32, classes: int) -> None:
    """Softmax of each row, in three passes so that the exponentials are one vectorised loop."""
    start, stop = span(task, tasks, len(flat) // classes)
    values = flat[start * classes : stop * classes]
    for first in range(0, len(values), classes):
        row = values[first : first + classes]
        peak = row[0]
        for index in range(classes):
            peak = max(peak, row[index])
        for index in range(classes):
            row[index] -= peak
    _exp_in_place(values)
    for first in range(0, len(values), classes):
        row = values[first : first + classes]
        total = 0.0
        for index in range(classes):
            total += row[index]
        for index in range(classes):
            row[index] /= total


@parallel
@interleaved
def weighted_errors(
    task: int,
    worker: int,
    tasks: int,
    metric: RowMetric,
    predictions: F32,
    labels: F32,
    weights: F32,
    out: F64,
) -> None:
    """Each row's error times its weight. Weight 0 gives 0, even if the error is not finite."""
    start, stop = span(task, tasks, len(labels))
    predictions, labels, weights = predictions[start:stop], labels[start:stop], weights[start:stop]
    errors = out[start:stop]
    for row in range(len(labels)):
        error = row_error(metric, predictions[row], np.float64(labels[row]))
        errors[row] = error * weights[row] if weights[row] else 0.0
