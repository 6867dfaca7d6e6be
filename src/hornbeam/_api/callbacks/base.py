"""The base class of callbacks, and the checks that they share."""

from typing import Any, TypeAlias

from hornbeam._engine import HornbeamError
from hornbeam.core import Booster

CallbackModel: TypeAlias = Any  # A Booster, or under `cv` an object that holds one for each fold.
EvalScore: TypeAlias = float | tuple[float, float]  # Under `cv`, a mean and its standard deviation.
EvalHistory: TypeAlias = dict[str, dict[str, list[Any]]]


def require_positive(**counts: int) -> None:
    """Raise unless each keyword's value is 1 or more."""
    for name, count in counts.items():
        if count < 1:
            raise HornbeamError(f"{name} must be 1 or more, not {count}.")


def require_one_model(model: CallbackModel, what: str) -> None:
    """Raise if the model is the folds of `cv`."""
    if not isinstance(model, Booster):
        raise HornbeamError(f"{what} needs one model, but cv trains one for each fold. Use train.")


def mean_of(score: EvalScore) -> float:
    """The score itself, or under `cv` its mean across the folds."""
    return score[0] if isinstance(score, tuple) else score


class TrainingCallback:
    """The base class of callbacks: objects that `train`, `cv` and `fit` call around each round.

    Override any of the four methods. Under `cv`, `model.cvfolds` lists the folds, and each score
    is a (mean, standard deviation) pair.

    Examples:
        >>> import hornbeam as xgb
        >>> class StopAfterThree(xgb.callback.TrainingCallback):
        ...     def after_iteration(self, model, epoch, evals_log):
        ...         return epoch == 2
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 10, [0, 1] * 10)
        >>> xgb.train({}, data, 100, callbacks=[StopAfterThree()]).num_boosted_rounds()
        3
    """

    EvalsLog: TypeAlias = EvalHistory

    def __init__(self) -> None:
        pass

    def before_training(self, model: CallbackModel) -> CallbackModel:
        """Run once, before the first round.

        Args:
            model: The booster, which has rounds already if training is continued.

        Returns:
            The model to train: usually `model` itself.
        """
        return model

    def after_training(self, model: CallbackModel) -> CallbackModel:
        """Run once, after the last round.

        Args:
            model: The trained booster.

        Returns:
            The model that `train` is to return: usually `model` itself.
        """
        return model

    def before_iteration(self, model: CallbackModel, epoch: int, evals_log: EvalHistory) -> bool:
        """Run before each round.

        Args:
            model: The booster so far.
            epoch: The round's number in this run, counting from 0.
            evals_log: The scores so far: `evals_log[data][metric]` has one for each round.

        Returns:
            True to stop training without this round.
        """
        return False

    def after_iteration(self, model: CallbackModel, epoch: int, evals_log: EvalHistory) -> bool:
        """Run after each round, once that has been evaluated.

        Args:
            model: The booster, with this round.
            epoch: The round's number in this run, counting from 0.
            evals_log: The scores so far: `evals_log[data][metric]` has one for each round.

        Returns:
            True to stop training.
        """
        return False
