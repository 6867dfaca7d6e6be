"""The parameters that are part of the model, and keeping the two consistent."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam._engine.backend import Device
from hornbeam._engine.boost import offsets
from hornbeam._engine.boost.gblinear import initial_weights
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.inference.predictor import Predictor
from hornbeam._engine.inference.validation import MISSING, ZEROS, drops_zeros
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives import OBJECTIVES, make_objective
from hornbeam._engine.objectives.base import ObjectiveFunction
from hornbeam._engine.params import Params, resolve
from hornbeam._engine.params.reading import Given
from hornbeam._engine.params.table import MOST_OUTPUTS

_NEUTRAL_BASE_SCORE = 0.5  # XGBoost's, where no built-in loss has estimated one.
_MODEL_PARAMS = (
    "objective",
    "num_class",
    "num_target",
    "boost_from_average",
    "zero_as_missing",
    "is_linear",
)


def _objective_settings(params: Params) -> dict[str, Any]:
    return {name: getattr(params, name) for name in OBJECTIVES[params.objective].own_params.names}


def changes_model(before: Params, after: Params) -> bool:
    """Whether a change of parameters touches any that the model holds."""
    return (
        after.base_score is not None
        or any(getattr(before, name) != getattr(after, name) for name in _MODEL_PARAMS)
        or _objective_settings(before) != _objective_settings(after)
    )


def without_base_score(given: Given) -> tuple[Given, Params]:
    """The parameters once the model has taken `base_score` from them."""
    others = {name: value for name, value in given.items() if name != "base_score"}
    return others, resolve(others)


def has_neutral_base_score(model: Model) -> bool:
    """Whether `base_score` is still what it is when it is neither given nor estimated."""
    return set(model.base_score) == {_NEUTRAL_BASE_SCORE}


def given_with(model: Model, given: Given) -> Given:
    """The parameters of a booster once it has loaded this model."""
    stated = model.settings | {
        "booster": model.booster,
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


def _for_each_output(model: Model, base_score: Sequence[float]) -> tuple[float, ...]:
    """In float32, as a file holds them, so that a saved model goes on as the live one would."""
    if len(base_score) not in (1, model.outputs):
        raise HornbeamError(f"base_score has {len(base_score)} values for {model.outputs} outputs.")
    return tuple(np.array(base_score, np.float32).tolist()) * (model.outputs // len(base_score))


def with_base_score(
    device: Device, model: Model, objective: ObjectiveFunction, base_score: Sequence[float]
) -> Model:
    """The model with this base score. Raises if the objective cannot take it."""
    model = replace(model, base_score=_for_each_output(model, base_score))
    margins = objective.margin_of(device, model.base_score)
    if objective.params.is_linear and not model.round_count:
        model.linear = initial_weights(model.num_features or 0, margins)
    return model


def configured(device: Device, model: Model, params: Params, label_columns: int) -> Model:
    """A model that has no rounds, with the objective and the outputs that the parameters give."""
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
    kept = model.base_score if model.base_score_is_given else (_NEUTRAL_BASE_SCORE,)
    model.base_score_is_given |= params.base_score is not None or not params.boost_from_average
    return with_base_score(device, model, objective, params.base_score or kept)


def reconfigured(device: Device, predictor: Predictor, params: Params) -> Model:
    """A predictor's trained model under new parameters. Raises if they do not fit it."""
    model, before, objective = predictor.model, predictor.objective, make_objective(params)
    outputs = max(params.num_class, params.num_target, objective.count_outputs(model.num_target))
    if outputs != model.outputs or max(1, params.num_class) != max(1, model.num_class):
        raise HornbeamError(
            f"The model has {model.outputs} output(s) and num_class={model.num_class}. "
            "Its objective, num_class, num_target and levels must keep to those."
        )
    if params.is_linear != bool(model.linear):
        raise HornbeamError(
            f"booster={params.booster!r} is not the kind that the model was trained with."
        )
    if params.zero_as_missing != drops_zeros(model):
        raise HornbeamError(
            f"The model was trained with zero_as_missing={drops_zeros(model)}, and must keep it."
        )
    model = replace(model, objective=params.objective, settings=_objective_settings(params))
    if not model.settings.get("lambdarank_unbiased"):
        model.position_bias = None  # A file would not keep it either.
    if params.base_score is not None:
        model.base_score_is_given = True
        if model.offset_intercept is None:
            return with_base_score(device, model, objective, params.base_score)
        # With an offset it sets the intercept, unless it only repeats what the model states.
        base_score = _for_each_output(model, params.base_score)
        if base_score != model.base_score:
            model = offsets.with_intercept(model, objective.margin_of(device, base_score).tolist())
    if type(objective).margin_of is not type(before).margin_of:
        # A new link must not move the margin that the trees were fitted to.
        margin = before.margin_of(device, model.base_score)
        return with_base_score(device, model, objective, objective.base_score_of(device, margin))
    return model
