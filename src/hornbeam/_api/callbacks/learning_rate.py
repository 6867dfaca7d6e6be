"""Learning-rate schedules."""

from collections.abc import Callable, Sequence

from hornbeam._api.callbacks.base import CallbackModel, EvalHistory, TrainingCallback
from hornbeam._engine import HornbeamIndexError


class LearningRateScheduler(TrainingCallback):
    """A callback that changes the learning rate, `eta`, from round to round.

    As in XGBoost, a round's rate is set when that round ends, so the first round uses `eta`.

    Args:
        learning_rates: A function from the round's number to its rate, or a list with a rate for
            each round.

    Examples:
        >>> import hornbeam as xgb
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 10, [0, 2] * 10)
        >>> decay = xgb.callback.LearningRateScheduler(lambda epoch: 0.5 ** (epoch + 2))
        >>> booster = xgb.train({"eta": 0.5, "lambda": 0}, data, 2, callbacks=[decay])
        >>> booster.predict(data)[:2]
        array([0.375, 1.625], dtype=float32)
    """

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        if not callable(learning_rates) and not hasattr(learning_rates, "__len__"):
            raise TypeError(f"learning_rates must be a function or a list, not {learning_rates!r}.")
        self.learning_rates = learning_rates

    def after_iteration(self, model: CallbackModel, epoch: int, evals_log: EvalHistory) -> bool:
        rates = self.learning_rates
        if not callable(rates) and epoch >= len(rates):
            raise HornbeamIndexError(
                f"learning_rates has {len(rates)} rates, but training goes on."
            )
        model.set_param("eta", rates(epoch) if callable(rates) else rates[epoch])
        return False
