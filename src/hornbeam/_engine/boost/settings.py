"""The parameters that belong to the model: how it follows them, and they follow it."""

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam._engine import params as parameters
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.errors import HornbeamError, warn
from hornbeam._engine.metrics import metric_named
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives import FORMER_NAMES, objective_class, objective_of
from hornbeam._engine.params import Params, ParamsLike

MODEL_PARAMS = ("objective", "num_class", "scale_pos_weight", "base_score")


def read_params(given: ParamsLike, current: Params) -> dict[str, Any]:
    """Checked values by field. Warns of whatever will not be used."""
    values, unknown = parameters.parse(given)
    if "eval_metric" in values:  # As in XGBoost, metrics add up.
        values["eval_metric"] = tuple(dict.fromkeys(current.eval_metric + values["eval_metric"]))
        for name in values["eval_metric"]:
            metric_named(name)
    after = replace(current, **values)
    warnings = (
        [parameters.describe_unknown(unknown)] if unknown and after.validate_parameters else []
    )
    if (name := values.get("objective")) is not None:
        if name in FORMER_NAMES:
            values["objective"] = FORMER_NAMES[name]
            warnings.append(f"The objective {name!r} is now called {values['objective']!r}.")
        objective_class(values["objective"])
    if values.get("scale_pos_weight", 1) != 1 and after.num_class > 1:
        warnings.append("scale_pos_weight is not used with several classes. Weight the rows.")
    for message in warnings if after.verbosity else []:
        warn(message)
    return values


def as_float32_tuple(values: Any) -> tuple[float, ...]:
    """As a model file will hold them, so that a saved model goes on as the live one would."""
    return tuple(np.array(values, np.float32).tolist())


def apply_settings(device: Device, model: Model, values: dict[str, Any]) -> Model:
    """The model under new values of `MODEL_PARAMS`. Raises if they do not fit together."""
    is_started = model.num_features is not None
    num_class = values.get("num_class", model.num_class)
    if is_started and max(1, num_class) != model.outputs:
        raise HornbeamError(
            f"num_class is {num_class}, but the model was trained with {model.num_class}."
        )
    implied = "multi:softmax" if num_class > 1 and not is_started else model.objective
    (scale_pos_weight,) = as_float32_tuple([values.get("scale_pos_weight", model.scale_pos_weight)])
    changed = replace(
        model,
        objective=values.get("objective", implied),
        num_class=num_class,
        scale_pos_weight=scale_pos_weight,
    )
    objective = objective_of(changed)
    if "base_score" in values:
        given, outputs = as_float32_tuple(values["base_score"]), changed.outputs
        if len(given) not in (1, outputs):
            raise HornbeamError(f"base_score has {len(given)} values for {outputs} outputs.")
        changed.base_score, changed.base_score_is_given = given * (outputs // len(given)), True
        objective.margin_of(given)
    elif model.base_score is not None:
        # A new link must not move the margin that the trees were fitted to.
        margin = objective_of(model).margin_of(model.base_score)
        if type(objective).margin_of is not type(objective_of(model)).margin_of:
            changed.base_score = as_float32_tuple(objective.base_score_of(device, margin))
    return changed
