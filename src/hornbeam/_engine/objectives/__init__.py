"""The built-in objectives, by name."""

from hornbeam._engine.errors import HornbeamError, not_built
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives import elementwise, multiclass
from hornbeam._engine.objectives.base import Objective

OBJECTIVES: dict[str, type[Objective]] = {
    "reg:squarederror": elementwise.SquaredError,
    "reg:logistic": elementwise.LogisticRegression,
    "binary:logistic": elementwise.Logistic,
    "binary:logitraw": elementwise.RawLogistic,
    "multi:softmax": multiclass.SoftMax,
    "multi:softprob": multiclass.SoftProb,
}
FORMER_NAMES = {"reg:linear": "reg:squarederror"}

_NOT_BUILT = (
    "binary:hinge",
    "count:poisson",
    "rank:map",
    "rank:ndcg",
    "rank:pairwise",
    "reg:absoluteerror",
    "reg:expectileerror",
    "reg:gamma",
    "reg:pseudohubererror",
    "reg:quantileerror",
    "reg:squaredlogerror",
    "reg:tweedie",
    "survival:aft",
    "survival:cox",
)


def objective_class(name: str) -> type[Objective]:
    if name in _NOT_BUILT:
        raise not_built(f"the objective {name!r}")
    if name not in OBJECTIVES:
        raise HornbeamError(f"Unknown objective {name!r}. Choose from {', '.join(OBJECTIVES)}.")
    return OBJECTIVES[name]


def objective_of(model: Model) -> Objective:
    return objective_class(model.objective)(model)
