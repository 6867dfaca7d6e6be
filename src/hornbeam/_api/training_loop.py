"""The training loop, which `train`, `cv` and training on a cluster share."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

from hornbeam._api.booster import Evals
from hornbeam._api.folds import CVBooster
from hornbeam._engine import ALONE, Cluster, HornbeamError, HornbeamTypeError, training_run
from hornbeam.callback import (
    CallbackContainer,
    EarlyStopping,
    EvaluationMonitor,
    ProgressBar,
    TrainingCallback,
)
from hornbeam.core import Booster, DMatrix

_Model = TypeVar("_Model", Booster, CVBooster)


def run_rounds(
    model: _Model,
    update: Callable[[_Model, int], None],
    rounds: int,
    container: CallbackContainer,
    dtrain: DMatrix,
    evals: Evals | None,
    cluster: Cluster = ALONE,
) -> tuple[_Model, bool]:
    """Train for up to `rounds` rounds. Return the model, and whether it was stopped early.

    Where every worker of a `cluster` runs this loop, all stop as soon as one would.
    """
    is_integer = hasattr(rounds, "__index__")
    if not is_integer or rounds < 0:
        error_class = HornbeamError if is_integer else HornbeamTypeError
        raise error_class(
            f"num_boost_round, or n_estimators, must be an integer from 0 up, not {rounds!r}."
        )
    began, stopped = time.monotonic(), False
    boosters = [model] if isinstance(model, Booster) else [fold.bst for fold in model.cvfolds]
    learners = [booster._learner for booster in boosters]
    # Progress bars give the terminal back even if a round fails.
    with training_run(learners), ExitStack() as bars:
        for callback in container.callbacks:
            if isinstance(callback, ProgressBar) and cluster.rank == 0:
                bars.enter_context(callback._shown(rounds))
        model = container.before_training(model)
        for epoch in range(rounds):
            if stopped := cluster.any(container.before_iteration(model, epoch, dtrain, evals)):
                break
            update(model, epoch)
            stopped = container.after_iteration(model, epoch, dtrain, evals)
            if stopped := cluster.any(stopped or _is_out_of_time(model, time.monotonic() - began)):
                break
        return container.after_training(model), stopped


def _is_out_of_time(model: Booster | CVBooster, seconds: float) -> bool:
    learner = (model if isinstance(model, Booster) else model.cvfolds[0].bst)._learner
    return learner.params.time_limit is not None and seconds >= learner.params.time_limit


def with_default_callbacks(
    callbacks: Sequence[TrainingCallback] | None,
    verbose_eval: bool | int | None,
    show_stdv: bool,
    early_stopping_rounds: int | None,
    maximize: bool | None,
) -> list[TrainingCallback]:
    """The user's callbacks, then those that the arguments ask for."""
    callbacks = list(callbacks or ())
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    if verbose_eval and not (has_bar and verbose_eval is True):
        callbacks.append(EvaluationMonitor(period=int(verbose_eval), show_stdv=show_stdv))
    if early_stopping_rounds:
        callbacks.append(EarlyStopping(rounds=early_stopping_rounds, maximize=maximize))
    return callbacks


def checked_evals_pairs(evals: Any, require_matrix: Callable[[Any, str], object]) -> list[Any]:
    """`evals` as a list of (matrix, name) pairs, whose names differ."""
    pairs = list(evals or ())
    for pair in pairs:
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], str)):
            raise TypeError("evals must be a list of (DMatrix, name) pairs.")
        require_matrix(pair[0], "The first item of each pair in evals")
    names = [name for _, name in pairs]
    if len(set(names)) < len(names):
        raise HornbeamError(f"The names in evals must differ, but they are {names}.")
    return pairs


def wrong_bins_error(name: str) -> HornbeamError:
    """The error for an evaluation matrix that was not binned with the training matrix's cuts."""
    return HornbeamError(
        f"The QuantileDMatrix {name!r} has bins of its own, so its scores would be wrong. "
        "Make it with the training matrix as ref."
    )
