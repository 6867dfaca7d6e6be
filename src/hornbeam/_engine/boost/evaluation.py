"""The built-in metrics that the parameters ask for."""

import math

from hornbeam._engine.arrays import Tensor, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import warn
from hornbeam._engine.metrics import parse_metric
from hornbeam._engine.metrics.base import MetricInput
from hornbeam._engine.objectives.base import ObjectiveFunction
from hornbeam._engine.params import Params


def evaluate(
    device: Device, params: Params, objective: ObjectiveFunction, dataset: Dataset, margins: Tensor
) -> list[tuple[str, float]]:
    default = () if params.disable_default_eval_metric else (objective.default_metric,)
    scores = []
    for name in params.eval_metric or default:
        dataset.require_weight("The evaluation data", device.cluster)
        metric, argument, is_strict = parse_metric(name)
        link = objective.probabilities if metric.needs_probabilities else objective.transform
        predictions = link(device, margins.copy())
        predictions = on_host(predictions) if metric.needs_host else predictions
        score = metric.score(
            MetricInput(device, predictions, dataset, params, name, argument, is_strict)
        )
        if not math.isfinite(score):
            cause = "the data, or each of its groups, holds only one class"
            if not name.startswith("auc"):
                cause = "a label or a prediction is outside its domain, or training has diverged"
            warn(f"{name} is {score}, because {cause}.")
        scores.append((name, score))
    return scores
