"""The built-in objectives, by name."""

from hornbeam._engine.objectives import elementwise, multiclass, quantile, ranking, survival
from hornbeam._engine.objectives.base import Objective
from hornbeam._engine.params import Params

OBJECTIVES: dict[str, type[Objective]] = {
    "reg:squarederror": elementwise.SquaredError,
    "reg:squaredlogerror": elementwise.SquaredLogError,
    "reg:logistic": elementwise.LogisticRegression,
    "reg:pseudohubererror": elementwise.PseudoHuberError,
    "reg:absoluteerror": quantile.AbsoluteError,
    "reg:quantileerror": quantile.QuantileError,
    "reg:expectileerror": quantile.ExpectileError,
    "reg:gamma": elementwise.Gamma,
    "reg:tweedie": elementwise.Tweedie,
    "count:poisson": elementwise.Poisson,
    "binary:logistic": elementwise.Logistic,
    "binary:logitraw": elementwise.RawLogistic,
    "binary:hinge": elementwise.Hinge,
    "multi:softmax": multiclass.SoftMax,
    "multi:softprob": multiclass.SoftProb,
    "survival:cox": survival.Cox,
    "survival:aft": survival.AcceleratedFailureTime,
    "rank:ndcg": ranking.Ndcg,
    "rank:map": ranking.MeanAveragePrecision,
    "rank:pairwise": ranking.Pairwise,
}


def objective_of(params: Params) -> Objective:
    return OBJECTIVES[params.objective](params)
