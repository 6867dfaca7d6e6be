"""Prediction, contributions and input validation, from a model alone."""

from hornbeam._engine.inference.linear import LinearPredictor
from hornbeam._engine.inference.predictor import Predictor
from hornbeam._engine.inference.trees import TreePredictor
from hornbeam._engine.inference.validation import InputValidator
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives import make_objective
from hornbeam._engine.params import resolve


def make_predictor(model: Model, previous: Predictor | None = None) -> Predictor:
    """The predictor for a model. `previous` is that of an earlier one with the same features."""
    if previous and previous.model.settings is model.settings:
        objective = previous.objective
    else:
        stated = {"objective": model.objective, "num_class": model.num_class}
        objective = make_objective(resolve(model.settings | stated))
    kind = LinearPredictor if model.linear else TreePredictor
    return kind(model, objective, previous.validator if previous else InputValidator())
