"""The training loop."""

import operator
from collections.abc import Sequence

from hornbeam._booster import BEST_ATTRIBUTES, Evals, Metric, ModelSource, Objective
from hornbeam._dmatrix import dataset_of
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.params import ParamsLike
from hornbeam.callback import EarlyStopping, EvaluationMonitor, TrainingCallback
from hornbeam.core import Booster, DMatrix

__all__ = ["train"]


def train(
    params: ParamsLike,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    *,
    evals: Evals | None = None,
    obj: Objective | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: TrainingCallback.EvalsLog | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: Booster | ModelSource | None = None,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Metric | None = None,
) -> Booster:
    """Train a model, or continue a copy of `xgb_model`, for up to `num_boost_round` rounds.

    Args:
        params: Parameters by XGBoost's names, as a dict or a list of pairs.
        dtrain: The training data.
        num_boost_round: How many rounds to add. A round is one tree for each output.
        evals: (matrix, name) pairs to score after each round.
        obj: `obj(margins, dtrain)` gives each row's gradient and Hessian, weights included.
        maximize: Whether early stopping seeks a high score. Inferred for XGBoost's metrics.
        early_stopping_rounds: Stop once the last metric on the last of `evals` has not improved
            for this many rounds. The model keeps every round, and records `best_iteration`.
        evals_result: A dict that receives every score, by data name and then by metric.
        verbose_eval: Whether to print the scores, or every how many rounds.
        xgb_model: A booster, a model file or its bytes, to continue from.
        callbacks: Objects to call around each round.
        custom_metric: `custom_metric(predictions, matrix)` gives a (name, value) pair or a list
            of them. It gets margins instead of predictions where `obj` is set.
    """
    dataset_of(dtrain, "dtrain")
    if operator.index(num_boost_round) < 0:
        raise HornbeamError(f"num_boost_round must not be negative, but it is {num_boost_round}.")
    evals = _checked_evals(evals)
    callbacks = _checked_callbacks(callbacks)
    if early_stopping_rounds:
        callbacks.append(EarlyStopping(rounds=early_stopping_rounds, maximize=maximize))
    if verbose_eval:
        callbacks.insert(0, EvaluationMonitor(period=int(verbose_eval)))

    booster = Booster(params, [dtrain], model_file=xgb_model)
    if num_boost_round:
        booster.set_attr(**dict.fromkeys(BEST_ATTRIBUTES))  # They spoke of an earlier run.
    for callback in callbacks:
        booster = _returned(callback.before_training(booster), "before_training")
    log: TrainingCallback.EvalsLog = {}
    for epoch in range(num_boost_round):
        if any(callback.before_iteration(booster, epoch, log) for callback in callbacks):
            break
        booster.update(dtrain, epoch, obj)
        for name, metric, value in booster._scores(evals, custom_metric, obj is not None):
            log.setdefault(name, {}).setdefault(metric, []).append(value)
        # Every callback sees the last round, even if an earlier one has asked to stop.
        stops = [callback.after_iteration(booster, epoch, log) for callback in callbacks]
        if any(stops):
            break
    for callback in callbacks:
        booster = _returned(callback.after_training(booster), "after_training")
    if evals_result is not None:
        evals_result.update(log)
    return booster.reset()


def _checked_evals(evals: Evals | None) -> Evals:
    pairs = list(evals or ())
    for pair in pairs:
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], str)):
            raise TypeError("evals must be a list of (DMatrix, name) pairs.")
        dataset_of(pair[0], "The first item of each pair in evals")
    names = [name for _, name in pairs]
    if len(set(names)) < len(names):
        raise HornbeamError(f"The names in evals must differ, but they are {names}.")
    return pairs


def _checked_callbacks(callbacks: Sequence[TrainingCallback] | None) -> list[TrainingCallback]:
    checked = list(callbacks or ())
    for callback in checked:
        if not isinstance(callback, TrainingCallback):
            raise TypeError(
                f"A callback must be an instance of TrainingCallback, not {callback!r}."
            )
    return checked


def _returned(booster: object, method: str) -> Booster:
    if not isinstance(booster, Booster):
        raise TypeError(f"A callback's {method} must return the model, not {booster!r}.")
    return booster
