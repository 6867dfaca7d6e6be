"""Scoring predictions by the built-in metrics, and the constant to compare them with."""

import math
from dataclasses import replace

import numpy as np

from hornbeam._engine.arrays import F32, Tensor, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.boost.gradients import Gradients
from hornbeam._engine.boost.offsets import fit_intercept
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import warn
from hornbeam._engine.maths.links import Exp
from hornbeam._engine.metrics import parse_metric
from hornbeam._engine.metrics.base import MetricInput
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives.base import ObjectiveFunction
from hornbeam._engine.params import Params

_WHY_UNDEFINED = {
    **dict.fromkeys(("auc", "aucpr"), "the data, or each of its groups, holds only one class"),
    "ks": "the data holds only one class",
    "gini": "all of the labels are equal",
    "lift": "all of the labels are 0",
}


def evaluate(
    device: Device, params: Params, objective: ObjectiveFunction, dataset: Dataset, margins: Tensor
) -> list[tuple[str, float]]:
    """The name and the value of each metric that the parameters ask for."""
    default = () if params.disable_default_eval_metric else (objective.default_metric,)
    scores = []
    for name in params.eval_metric or default:
        metric = parse_metric(name).metric
        link = objective.probabilities if metric.needs_probabilities else objective.transform
        exposure = exposure_of(device, objective, dataset) if metric.needs_exposure else None
        predictions = link(device, margins.copy())
        score = score_predictions(device, params, dataset, name, predictions, exposure)
        if not math.isfinite(score):
            cause = "a label or a prediction is outside its domain, or training has diverged"
            warn(f"{name} is {score}, because {_WHY_UNDEFINED.get(name.partition('@')[0], cause)}.")
        scores.append((name, score))
    return scores


def score_predictions(
    device: Device,
    params: Params,
    dataset: Dataset,
    name: str,
    predictions: Tensor,
    exposure: F32 | None,
) -> float:
    """One metric of rows by outputs, which have been through the link. NaN if it has no value."""
    dataset.require_weight("The evaluation data", device.cluster)
    metric, argument, is_strict = parse_metric(name)
    predictions = on_host(predictions) if metric.needs_host else predictions
    return metric.score(
        MetricInput(device, predictions, dataset, params, name, argument, is_strict, exposure)
    )


def exposure_of(device: Device, objective: ObjectiveFunction, dataset: Dataset) -> F32 | None:
    """Each row's exposure. Under a log link with one output, its base margin is the logarithm."""
    offsets = dataset.base_margin
    if offsets is None or offsets.shape[1] > 1 or objective.margin_scale != "log prediction":
        return None
    return dataset.derived("exposure", lambda: device.link(Exp(), offsets[:, 0].copy()))


def constant_margins(device: Device, params: Params, dataset: Dataset, outputs: int) -> F32:
    """The margins of the best model that uses no feature: an intercept, plus any base margins."""
    gradients = Gradients(device, dataset, replace(params, scale_pos_weight=1.0), outputs)
    objective, offsets = gradients.objective, dataset.base_margin
    if offsets is None:
        start = objective.margin_of(device, objective.estimate_base_score(device, dataset))
        return np.full((dataset.rows, outputs), start)
    shape = (
        Model(num_class=outputs) if objective.task == "multiclass" else Model(num_target=outputs)
    )
    intercept = fit_intercept(device, dataset, gradients, shape, offsets, None)
    return offsets + np.array(intercept, np.float32)
