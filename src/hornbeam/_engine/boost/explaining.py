"""What each feature adds to a margin. The last column is the rest: the margin that is expected."""

from collections.abc import Iterator

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.boost.predictor import Predictor, Range
from hornbeam._engine.cpu import predict, shap
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.cpu.staging import BLOCK
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Matrix
from hornbeam._engine.data.pages import runs_of
from hornbeam._engine.data.reshaping import as_scipy, row_range, values_of
from hornbeam._engine.model.forest import joined_nodes, trees_of
from hornbeam._engine.runtime.pacing import stretches
from hornbeam._engine.runtime.team import size


def _in_stretches(device: Device, dataset: Dataset) -> Iterator[tuple[slice, Matrix]]:
    for run, source in runs_of(dataset.features):
        matrix = values_of(source)
        for own in stretches(run.stop - run.start, BLOCK * size(device.team)):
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
    model, expected = predictor.model, predictor.start(dataset).astype(np.float64)
    shape = (model.outputs, (model.num_features or 0) + 1)
    out = np.zeros((dataset.rows, *shape), np.float32)
    squares = np.zeros((dataset.rows * pairs, *shape, shape[1] * pairs), np.float32)
    if model.linear:
        values = as_scipy(dataset.require_values("gblinear")).tocoo()
        out[values.row, :, values.col] = values.data[:, None] * model.linear.weights[values.col]
        expected += model.linear.weights[-1]
    else:
        walker = predictor.walker(dataset, rounds)
        plan = walker.plan
        covers = shap.covers_of(plan, joined_nodes(trees_of(model.rounds[slice(*rounds)]))["cover"])
        for own, rows in _in_stretches(device, dataset):
            if exact:
                shap.explain(device.team, rows, plan, covers.shares, out[own], squares[own])
            else:
                sink = predict.Steps(out[own], covers.parents, covers.means)
                walker.walk(device.team, rows, sink)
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
