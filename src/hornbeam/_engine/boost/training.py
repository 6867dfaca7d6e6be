"""The stages before the first round on a dataset."""

from dataclasses import replace

import numpy as np

from hornbeam._engine.backend import Device, require_device_support
from hornbeam._engine.boost import model_params, offsets
from hornbeam._engine.boost.base import GradientBooster
from hornbeam._engine.boost.dart import Dart
from hornbeam._engine.boost.gblinear import GBLinear
from hornbeam._engine.boost.gbtree import GBTree, TreeBooster
from hornbeam._engine.boost.gradients import CustomObjective
from hornbeam._engine.boost.update import TreeUpdater
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.inference.predictor import ALL_ROUNDS, Predictor
from hornbeam._engine.inference.validation import notes_on_zeros
from hornbeam._engine.model.forest import Model, Round
from hornbeam._engine.params import Params, resolve
from hornbeam._engine.params.reading import Given, check_for_training


def check_params(given: Given, dataset: Dataset) -> list[str]:
    """Raise if the parameters contradict each other, and say which settings have no effect."""
    unused, params = check_for_training(given), resolve(given)
    if "feature_weights" in dataset.fields and not params.has_column_sampling:
        unused.append("feature_weights is not used unless a colsample_ parameter is below 1.")
    return unused


def make_booster(
    device: Device, dataset: Dataset, params: Params, outputs: int, to_update: list[Round] | None
) -> GradientBooster:
    """The strategy that the parameters ask for, with its buffers and any binned features."""
    require_device_support(params, dataset)
    dataset.require_weight("The training data", device.cluster)
    if params.is_linear:
        return GBLinear(device, dataset, params, outputs)
    trees: TreeBooster
    if to_update is None:
        trees = GBTree(device, dataset, params, outputs)
    else:
        trees = TreeUpdater(device, dataset, params, outputs, to_update)
    return Dart(trees) if params.has_dropout else trees


def initial_model(
    booster: GradientBooster,
    predictor: Predictor,
    custom: CustomObjective | None,
    has_learned: bool,
) -> Model:
    """The predictor's model with its intercept: itself, if it has one already."""
    device, dataset, model = booster.device, booster.dataset, predictor.model
    objective = booster.gradients.objective
    if custom is None:
        booster.gradients.check_labels(model)
    if not has_learned:
        model = replace(model, notes=model.notes | notes_on_zeros(device, model, dataset))
    has_offset = bool(model.offset_columns) and dataset.base_margin is not None
    if has_offset and model.offset_intercept is None and not booster.params.is_update:
        intercept = _offset_intercept(booster, predictor, custom, has_learned)
        neutral = objective.base_score_of(device, np.zeros(model.outputs, np.float32))
        model = model_params.with_base_score(device, model, objective, neutral)
        return offsets.with_intercept(model, intercept)
    if has_learned or custom is not None or model.base_score_is_given:
        return model
    scores = objective.estimate_base_score(device, dataset)
    return model_params.with_base_score(device, model, objective, scores)


def _offset_intercept(
    booster: GradientBooster,
    predictor: Predictor,
    custom: CustomObjective | None,
    has_learned: bool,
) -> list[float]:
    """The intercept to go with an offset: fitted, unless a new model was told otherwise."""
    device, dataset, model = booster.device, booster.dataset, predictor.model
    if not booster.params.boost_from_average and model_params.has_neutral_base_score(model):
        return [0.0] * model.outputs
    if model.base_score_is_given and not has_learned:
        return [float(each) for each in predictor.objective.margin_of(device, model.base_score)]
    if has_learned:
        margins = predictor.margins(device, dataset, predictor.resolve(ALL_ROUNDS))
    else:
        margins = predictor.base_margins(device, dataset)
    return offsets.fit_intercept(device, dataset, booster.gradients, model, margins, custom)
