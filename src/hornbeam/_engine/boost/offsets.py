"""The intercept of a model that is trained with an offset.

In XGBoost a base margin takes the place of `base_score`, so an intercept cannot be kept there. It
is folded into the leaves of one round instead, or into a linear model's bias, and any reader that
adds the trees to the offset gets it. `Model.offset_intercept` records where it is.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hornbeam._engine.arrays import F32, F64, Tensor, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.boost.gradients import CustomObjective, Gradients
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.model.forest import LEAF, Model, OffsetIntercept, Round, Tree
from hornbeam._engine.objectives.rowwise import weighted_mean

_MOST_STEPS, _MOST_HALVINGS = 100, 8
_TOLERANCE = 1e-12  # Of the Newton decrement, against its first value.
_LEAST_SCALE = 2.0**-60  # Dropout may shrink a tree without end, and its leaves hold value / scale.


def fit_intercept(
    device: Device,
    dataset: Dataset,
    gradients: Gradients,
    model: Model,
    margins: Tensor,
    custom: CustomObjective | None,
) -> list[float]:
    """The constants that minimise the loss when they are added to these margins."""
    objective, margins = gradients.objective, on_host(margins)
    start = np.zeros(model.outputs, np.float32)
    if custom is None:
        exact = objective.exact_intercept(device, dataset, margins)
        if exact is not None:
            return exact
        start = objective.margin_of(device, objective.estimate_base_score(device, dataset))
        start -= [weighted_mean(device, column.copy(), dataset.weights) for column in margins.T]

    def derivatives_at(intercept: F32) -> F64:
        gradients.compute(model, device.put(margins + intercept), custom)
        planes = gradients.planes.reshape(2 * model.outputs, dataset.rows)
        return device.totals(planes).reshape(-1, 2).T

    return [float(value) for value in _newton(derivatives_at, start)]


def _newton(derivatives_at: Callable[[F32], F64], point: F32) -> F32:
    """Newton's method with a diagonal Hessian. Only derivatives are known, and not the loss.

    A step is halved until it shrinks the gradient. It may at most double the point's size, so that
    no exponential overflows.
    """
    (grad, hess), first_decrement = derivatives_at(point), 0.0
    for _ in range(_MOST_STEPS):
        inverse = np.divide(1, hess, out=np.zeros_like(hess), where=hess > 0)
        decrement = math.fsum(grad * grad * inverse)
        first_decrement = first_decrement or decrement
        if decrement <= _TOLERANCE * first_decrement:
            break
        step = -grad * inverse
        step /= max(1.0, (abs(step) / (1 + abs(point))).max())
        for halvings in range(_MOST_HALVINGS):
            trial = (point + step / 2**halvings).astype(np.float32)
            grad, hess = derivatives_at(trial)
            if math.fsum(grad * grad * inverse) < decrement:
                break
        else:
            break
        point = trial
    return point


def with_intercept(model: Model, values: Sequence[float]) -> Model:
    """The model with this intercept in place of any that it had. A first goes in the next round."""
    earlier = model.offset_intercept
    place = earlier.round if earlier else len(model.rounds)
    intercept = OffsetIntercept(place, tuple(np.array(values, np.float32).tolist()))
    if intercept == earlier:
        return model
    return folded(replace(unfolded(model), offset_intercept=intercept))


def folds_into_next_round(model: Model) -> bool:
    """Whether the model has an intercept that its next round is to hold."""
    return model.offset_intercept is not None and model.offset_intercept.round == len(model.rounds)


def plus_intercept(device: Device, model: Model, margins: Tensor) -> Tensor:
    """Margins from unfolded trees, with the intercept added if the model has come to its round."""
    intercept = model.offset_intercept
    if intercept is None or intercept.round > len(model.rounds):
        return margins
    return device.put(on_host(margins) + np.array(intercept.values, np.float32))


def folded(model: Model) -> Model:
    """The model with its intercept added to its leaves or its bias."""
    return _shifted_model(model, 1.0)


def unfolded(model: Model) -> Model:
    """The inverse of `folded`."""
    return _shifted_model(model, -1.0)


def without_intercept(model: Model, trees: Round) -> Round:
    """The round that holds the model's intercept, with that taken out."""
    assert model.offset_intercept is not None
    return _shifted_round(trees, -np.array(model.offset_intercept.values))


def _shifted_model(model: Model, sign: float) -> Model:
    if model.offset_intercept is None:
        return model
    place, shifts = model.offset_intercept.round, sign * np.array(model.offset_intercept.values)
    if model.linear:
        weights = model.linear.weights.copy()
        weights[-1] = _added(weights[-1], shifts)
        return replace(model, linear=model.linear._replace(weights=weights))
    rounds = list(model.rounds)
    if place < len(rounds):
        rounds[place] = _shifted_round(rounds[place], shifts)
    return replace(model, rounds=rounds)


def _shifted_round(trees: Round, shifts: F64) -> Round:
    """The trees, with each output's shift added to the leaves of the first tree for it."""
    firsts = {tree.output: tree for tree in reversed(trees)}
    return tuple(
        _shifted_tree(tree, shifts) if firsts[tree.output] is tree else tree for tree in trees
    )


def _shifted_tree(tree: Tree, shifts: F64) -> Tree:
    scale, is_leaf = max(tree.scale, _LEAST_SCALE), tree.nodes["left"] == LEAF
    if tree.vectors is not None:
        vectors = tree.vectors.copy()
        vectors[is_leaf] = _added(vectors[is_leaf], shifts / scale)
        return tree._replace(vectors=vectors, scale=scale)
    nodes = tree.nodes.copy()
    values = _added(nodes["value"][is_leaf], shifts[tree.output] / scale)
    nodes["value"][is_leaf] = nodes["weight"][is_leaf] = values
    return tree._replace(nodes=nodes, scale=scale)


def _added(values: F32, shifts: F64) -> F32:
    with np.errstate(over="ignore"):
        sums = values + shifts.astype(np.float32)
    if not np.isfinite(sums).all():
        raise HornbeamError("The intercept is too large for float32. Scale down the offset.")
    return sums
