"""The registry of built-in objectives."""

from hornbeam._engine.objectives import (
    binary,
    multiclass,
    quantile,
    ranking,
    regression,
    survival,
    tweedie,
)
from hornbeam._engine.objectives.base import ObjectiveFunction, TaskName
from hornbeam._engine.params import Params, parse_value
from hornbeam._engine.params.objectives import OBJECTIVE_PARAMS

OBJECTIVES: dict[str, type[ObjectiveFunction]] = {}


def register(*objectives: type[ObjectiveFunction]) -> None:
    """Make objectives known, by name, to training, the parameters and model files."""
    for objective in objectives:
        OBJECTIVES[objective.name] = objective
        OBJECTIVE_PARAMS[objective.name] = objective.own_params


register(
    regression.SquaredError,
    regression.SquaredLogError,
    binary.LogisticRegression,
    regression.PseudoHuberError,
    quantile.AbsoluteError,
    quantile.QuantileError,
    quantile.ExpectileError,
    tweedie.Gamma,
    tweedie.Tweedie,
    tweedie.Poisson,
    binary.Logistic,
    binary.RawLogistic,
    binary.Hinge,
    multiclass.SoftMax,
    multiclass.SoftProb,
    survival.Cox,
    survival.AcceleratedFailureTime,
    ranking.Ndcg,
    ranking.MeanAveragePrecision,
    ranking.Pairwise,
)

DEFAULT_OBJECTIVES: dict[TaskName, str] = {
    "regression": regression.SquaredError.name,
    "binary": binary.Logistic.name,
    "multiclass": multiclass.SoftProb.name,
    "ranking": ranking.Ndcg.name,
    "survival": survival.AcceleratedFailureTime.name,
}


def objective_info(name: str) -> type[ObjectiveFunction]:
    """The class of the objective with this name, whose attributes describe it."""
    return OBJECTIVES[parse_value("objective", name)]


def make_objective(params: Params) -> ObjectiveFunction:
    """The objective that the parameters name, with its settings from them."""
    return OBJECTIVES[params.objective](params)
