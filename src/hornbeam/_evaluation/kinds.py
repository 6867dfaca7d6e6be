"""A model's task, divided as finely as its scores and charts need."""

from enum import Enum

from hornbeam._api.fitted import FittedModel


class ModelKind(Enum):
    """What a model predicts. Each value is the name that users see."""

    BINARY = "Classifier of two classes"
    MULTILABEL = "Classifier of several labels"
    MULTICLASS = "Classifier of several classes"
    REGRESSION = "Regression"
    QUANTILES = "Quantile or expectile regression"
    RANKING = "Ranking"
    SURVIVAL = "Survival"


def kind_of(model: FittedModel) -> ModelKind:
    """The kind of a model, by its objective, its classes and its outputs."""
    match model.objective.task:
        case "multiclass":
            return ModelKind.MULTICLASS
        case "ranking":
            return ModelKind.RANKING
        case "survival":
            return ModelKind.SURVIVAL
    if model.objective.task == "binary" or model.schema.classes is not None:
        return ModelKind.BINARY if model.outputs == 1 else ModelKind.MULTILABEL
    return ModelKind.QUANTILES if model.objective.level_parameter else ModelKind.REGRESSION
