"""Row by row: gradients, predictions from margins, and the errors that metrics average."""

import numpy as np

from hornbeam._engine.arrays import F32, F64, Array
from hornbeam._engine.cuda_runtime.grids import grid_stride
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.maths import elementary
from hornbeam._engine.maths.links import Link, apply_link
from hornbeam._engine.maths.losses import Loss, derivatives, softmax_derivatives
from hornbeam._engine.maths.row_errors import RowMetric, row_error
from hornbeam._engine.maths.survival import AftDistribution, aft_terms


@gpu_kernel
def loss_gradients(loss: Loss, margins: F32, labels: F32, weights: F32, out: F32) -> None:
    for row in grid_stride(len(labels)):
        grad, hess = derivatives(loss, np.float64(margins[row]), np.float64(labels[row]))
        weight = np.float64(weights[row])
        out[0, row], out[1, row] = grad * weight, hess * weight


@gpu_kernel
def softmax_gradients(probabilities: F32, labels: F32, weights: F32, out: F32) -> None:
    for row in grid_stride(len(labels)):
        weight = np.float64(weights[row])
        for output in range(len(out)):
            probability = np.float64(probabilities[row, output])
            grad, hess = softmax_derivatives(probability, labels[row] == output)
            out[output, 0, row], out[output, 1, row] = grad * weight, hess * weight


@gpu_kernel
def weighted_aft_terms(
    noise: AftDistribution, margins: F32, ranges: F32, weights: F32, out: F64
) -> None:
    for row in grid_stride(len(margins)):
        lower, upper = np.float64(ranges[0, row]), np.float64(ranges[1, row])
        terms = aft_terms(noise, np.float64(margins[row]), lower, upper)
        for plane in range(3):
            out[plane, row] = terms[plane] * np.float64(weights[row])


@gpu_kernel
def link_in_place(link: Link, flat: Array) -> None:
    for index in grid_stride(len(flat)):
        flat[index] = apply_link(link, np.float64(flat[index]))


@gpu_kernel
def softmax_in_place(margins: F32) -> None:
    for index in grid_stride(len(margins)):
        row = margins[index]
        peak, total = row[0], np.float64(0)
        for output in range(len(row)):
            peak = max(peak, row[output])
        for output in range(len(row)):
            row[output] = elementary.exp(np.float64(row[output] - peak))
            total += row[output]
        for output in range(len(row)):
            row[output] /= total


@gpu_kernel
def sort_rows(values: F32) -> None:
    for index in grid_stride(len(values)):
        row = values[index]
        for end in range(1, len(row)):
            value, place = row[end], end
            while place and row[place - 1] > value:
                row[place] = row[place - 1]
                place -= 1
            row[place] = value


@gpu_kernel
def argmax(values: F32, out: F32) -> None:
    for row in grid_stride(len(values)):
        best = 0
        for output in range(values.shape[1]):
            best = output if values[row, output] > values[row, best] else best
        out[row, 0] = best


@gpu_kernel
def weighted_errors(
    metric: RowMetric, predictions: F32, labels: F32, weights: F32, out: F64
) -> None:
    for row in grid_stride(len(labels)):
        error = row_error(metric, predictions[row], np.float64(labels[row]))
        out[row] = error * np.float64(weights[row]) if weights[row] else 0.0
