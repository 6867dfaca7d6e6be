"""The parameters that belong to the model: how it follows them, and they follow it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam._engine.backend import Device
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.inference.validation import MISSING, ZEROS, drops_zeros
from hornbeam._engine.model.forest import Linear, Model
from hornbeam._engine.objectives import make_objective
from hornbeam._engine.objectives.base import ObjectiveFunction
from hornbeam._engine.params import Params, resolve
from hornbeam._engine.params.objectives import OBJECTIVE_PARAMS
from hornbeam._engine.params.reading import Given
from hornbeam._engine.params.table import MOST_OUTPUTS

_NEUTRAL_BASE_SCORE = 0.5  # XGBoost's, where no built-in loss has estimated one.
_SHAPE = ("objective", "num_class", "num_target", "boost_from_average", "zero_as_missing")
_MOST_LINEAR_WEIGHTS = 2**31


def _objective_settings(params: Params) -> dict[str, Any]:
    return {name: getattr(params, name) for name in OBJECTIVE_PARAMS[params.objective].names}


def reaches_model(before: Params, after: Params) -> bool:
    return (
        any(getattr(before, name) != getattr(after, name) for name in _SHAPE)
        or _objective_settings(before) != _objective_settings(after)
        or (before.booster == "gblinear") != (after.booster == "gblinear")
    )


def given_with(model: Model, given: Given) -> Given:
    """The parameters of a booster once it has loaded this model."""
    stated = model.settings | {
        "booster": "gblinear" if model.linear else "gbtree",
        "num_class": model.num_class,
        "num_target": model.num_target,
        "zero_as_missing": drops_zeros(model),
        "num_parallel_tree": model.parallel_trees,
        "multi_strategy": "multi_output_tree" if model.has_vector_leaves else "one_output_per_tree",
    }
    usual = resolve({"objective": model.objective})
    kept = {name: value for name, value in given.items() if name not in (*stated, "base_score")}
    unusual = {name: value for name, value in stated.items() if value != getattr(usual, name)}
    return kept | unusual | {"objective": model.objective}


def with_base_score(
    device: Device, model: Model, objective: ObjectiveFunction, given: Sequence[float]
) -> Model:
    if len(given) not in (1, model.outputs):
        raise HornbeamError(f"base_score has {len(given)} values for {model.outputs} outputs.")
    # As a model file will hold them, so that a saved model goes on as the live one would.
    scores = tuple(np.array(given, np.float32).tolist()) * (model.outputs // len(given))
    margins = objective.margin_of(device, scores)
    model = replace(model, base_score=scores)
    if model.linear and not model.linear.rounds:
        # XGBoost starts all of a linear model's outputs from the first base score.
        weights = model.linear.weights.copy()
        weights[-1] = margins - margins[0]
        model.linear = Linear(weights, 0)
    return model


def shaped(device: Device, model: Model, params: Params, label_columns: int) -> Model:
    """A model that has no rounds, fitted to the parameters."""
    objective = make_objective(params)
    needed = objective.count_outputs(label_columns)
    if min(needed, params.num_target) > 1 and needed != params.num_target:
        raise HornbeamError(
            f"num_target is {params.num_target}, but {params.objective} has {needed} outputs here."
        )
    targets = max(needed, params.num_target)
    if targets > MOST_OUTPUTS:
        raise HornbeamError(f"There are {targets:,} targets; the limit is {MOST_OUTPUTS:,}.")
    if min(targets, params.num_class) > 1:
        raise HornbeamError(f"num_class={params.num_class} cannot go with {targets} targets.")
    model = replace(model, objective=params.objective, settings=_objective_settings(params))
    model.num_class, model.num_target, model.linear = params.num_class, targets, None
    if params.zero_as_missing != drops_zeros(model):
        others = {name: note for name, note in model.notes.items() if name != ZEROS}
        model.notes = others | ({ZEROS: MISSING} if params.zero_as_missing else {})
    if params.booster == "gblinear":
        shape = ((model.num_features or 0) + 1, model.outputs)
        if shape[0] * shape[1] > _MOST_LINEAR_WEIGHTS:
            raise HornbeamError(
                f"A linear model may have at most {_MOST_LINEAR_WEIGHTS:,} weights."
            )
        model.linear = Linear(np.zeros(shape, np.float32), 0)
    kept = model.base_score if model.base_score_is_given else (_NEUTRAL_BASE_SCORE,)
    model.base_score_is_given |= params.base_score is not None or not params.boost_from_average
    return with_base_score(device, model, objective, params.base_score or kept)


def reconfigured(device: Device, model: Model, before: ObjectiveFunction, params: Params) -> Model:
    """A trained model under new parameters. Raises if they do not fit it."""
    objective = make_objective(params)
    outputs = max(params.num_class, params.num_target, objective.count_outputs(model.num_target))
    if outputs != model.outputs or max(1, params.num_class) != max(1, model.num_class):
        raise HornbeamError(
            f"The model has {model.outputs} output(s) and num_class={model.num_class}. "
            "Its objective, num_class, num_target and levels must keep to those."
        )
    if (params.booster == "gblinear") != bool(model.linear):
        raise HornbeamError(
            f"booster={params.booster!r} is not the kind that the model was trained with."
        )
    if params.zero_as_missing != drops_zeros(model):
        raise HornbeamError(
            f"The model was trained with zero_as_missing={drops_zeros(model)}, and must keep it."
        )
    model = replace(model, objective=params.objective, settings=_objective_settings(params))
    if params.base_score is not None:
        model.base_score_is_given = True
        return with_base_score(device, model, objective, params.base_score)
    if type(objective).margin_of is not type(before).margin_of:
        # A new link must not move the margin that the trees were fitted to.
        margin = before.margin_of(device, model.base_score)
        return with_base_score(device, model, objective, objective.base_score_of(device, margin))
    return model
