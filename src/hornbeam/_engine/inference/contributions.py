"""What each feature adds to a margin. The last column is the rest: the margin that is expected."""

from collections.abc import Iterator

import numpy as np

from hornbeam._engine.arrays import F32, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Dense, Matrix
from hornbeam._engine.data.pages import runs_of
from hornbeam._engine.data.reshaping import as_scipy, row_range, values_of
from hornbeam._engine.inference.predictor import Predictor, Range
from hornbeam._engine.kernels import shap
from hornbeam._engine.kernels.row_blocks import BLOCK
from hornbeam._engine.model.forest import joined_nodes, trees_of
from hornbeam._engine.runtime.interrupts import interruptible_ranges
from hornbeam._engine.runtime.parallel import size


def _in_stretches(device: Device, dataset: Dataset) -> Iterator[tuple[slice, Matrix]]:
    features = dataset.features
    for run, source in runs_of(
        device.features_of(dataset) if isinstance(features, Dense) else features
    ):
        matrix = source if isinstance(source, Dense) else values_of(source)
        for own in interruptible_ranges(run.stop - run.start, BLOCK * size(device.pool)):
            place = slice(run.start + own.start, run.start + own.stop)
            yield place, row_range(matrix, own.start, own.stop)


def explain(
    device: Device,
    predictor: Predictor,
    dataset: Dataset,
    rounds: Range,
    *,
    exact: bool,
    pairs: bool,
) -> F32:
    """As (rows, outputs, features + 1), with that last axis twice for `pairs`.

    Unless `exact`, a feature is credited with its splits along the row's own path (Saabas, 2014).
    That, like a linear model, has no interactions.
    """
    model, expected = predictor.model, on_host(predictor.start(device, dataset)).astype(np.float64)
    shape = (model.outputs, (model.num_features or 0) + 1)
    out: F32 = device.zeros((dataset.rows, *shape), np.float32)
    squares: F32 = device.zeros((dataset.rows * pairs, *shape, shape[1] * pairs), np.float32)
    if model.linear:
        values = as_scipy(dataset.require_values("gblinear")).tocoo()
        out[values.row, :, values.col] = values.data[:, None] * model.linear.weights[values.col]
        expected += model.linear.weights[-1]
    else:
        walker = predictor.walker(dataset, rounds)
        plan = walker.flat
        covers = shap.node_covers(
            plan, joined_nodes(trees_of(model.rounds[slice(*rounds)]))["cover"]
        )
        for own, rows in _in_stretches(device, dataset):
            if exact:
                device.shap_values(plan, rows, covers, out[own], squares[own])
            else:
                device.approx_contributions(walker, rows, covers, out[own])
        out, squares = on_host((out, squares))
        for lane, means in enumerate(covers.means[plan.roots].T):
            expected += np.bincount(plan.outputs + lane, means, model.outputs)
    out[:, :, -1] = expected
    if not pairs:
        return out
    for square, values in zip(
        squares.reshape(-1, shape[1], shape[1]), out.reshape(-1, shape[1]), strict=True
    ):
        square += square.T.copy()
        square.flat[:: shape[1] + 1] = values - square.sum(axis=1)
    return squares
