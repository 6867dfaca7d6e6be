"""Early stopping."""

import math
import re

from hornbeam._api.callbacks.base import (
    CallbackModel,
    EvalHistory,
    TrainingCallback,
    mean_of,
    require_one_model,
    require_positive,
)
from hornbeam._api.fitted import is_linear
from hornbeam._api.positional import also_by_position
from hornbeam._engine import HornbeamError, is_maximized

# XGBoost lacks these metrics, and minimises a user's own of the same name, so users negate them.
_ONLY_IF_BUILT_IN = ("gini", "ks", "lift")


def _is_higher_better(metric: str, model: CallbackModel) -> bool:
    """Whether to maximise a metric. A custom one goes by its first word, as in `auc_top`."""
    first_word = re.split("[^a-z]", metric, maxsplit=1)[0]
    if first_word in _ONLY_IF_BUILT_IN:
        booster = model.cvfolds[0].bst if hasattr(model, "cvfolds") else model
        return metric in booster._learner.params.eval_metric
    return is_maximized(metric) or is_maximized(first_word) or first_word == "precision"


class EarlyStopping(TrainingCallback):
    """A callback that stops training once a metric has stopped improving.

    It sets the model's `best_iteration` and `best_score`. Each run starts afresh, so one object
    can serve several.

    Args:
        rounds: How many rounds without an improvement end the training.
        metric_name: The metric to watch. By default, the last one.
        data_name: The evaluation set to watch. By default, the last one.
        maximize: Whether a higher score is better. By default, the metric's name decides.
        save_best: Whether the model that is returned ends at the best round.
        min_delta: The gain over the best score that an improvement must exceed.

    Attributes:
        current_rounds: The number of rounds since the last improvement.
        stopping_history: Every watched score, by the data's name and then by metric.
        best_scores: Those that were the best so far, in the same layout.

    Examples:
        >>> import hornbeam as xgb
        >>> X = [[0.0], [1.0]] * 10
        >>> train, valid = xgb.DMatrix(X, [0, 4] * 10), xgb.DMatrix(X, [1, 3] * 10)
        >>> stop = xgb.callback.EarlyStopping(rounds=3, save_best=True)
        >>> booster = xgb.train(
        ...     {}, train, 100, evals=[(valid, "valid")], callbacks=[stop], verbose_eval=False
        ... )
        >>> booster.best_iteration, booster.num_boosted_rounds()
        (1, 2)
    """

    @also_by_position
    def __init__(
        self,
        *,
        rounds: int,
        metric_name: str | None = None,
        data_name: str | None = None,
        maximize: bool | None = None,
        save_best: bool = False,
        min_delta: float = 0.0,
    ) -> None:
        require_positive(rounds=rounds)
        if not min_delta >= 0:
            raise HornbeamError(f"min_delta must be 0 or more, not {min_delta}.")
        self.rounds, self.metric_name, self.data = rounds, metric_name, data_name
        self.maximize, self.save_best = maximize, save_best
        self._min_delta = min_delta
        self._start(0)

    def _start(self, starting_round: int) -> None:
        self.starting_round = starting_round
        self.current_rounds = 0
        self.stopping_history: EvalHistory = {}
        self.best_scores: EvalHistory = {}

    def before_training(self, model: CallbackModel) -> CallbackModel:
        if self.save_best:
            require_one_model(model, "save_best")
            if is_linear(model):
                raise HornbeamError("save_best needs trees: gblinear keeps only its last round.")
        self._start(model.num_boosted_rounds())
        return model

    def _watched(self, evals_log: EvalHistory) -> tuple[str, str]:
        """The names of the evaluation set and the metric that decide when to stop."""
        if not evals_log:
            raise HornbeamError(
                "Early stopping needs a metric on validation data: pass evals, or eval_set to fit."
            )
        data = self.data or list(evals_log)[-1]
        if data not in evals_log:
            raise HornbeamError(f"data_name {data!r} is not among the evals, {list(evals_log)}.")
        metrics = list(evals_log[data])
        metric = self.metric_name or metrics[-1]
        if metric not in metrics:
            raise HornbeamError(f"metric_name {metric!r} is not among the metrics, {metrics}.")
        return data, metric

    def _improves(self, model: CallbackModel, metric: str, score: float, best: float) -> bool:
        if math.isnan(best):
            return not math.isnan(score)
        maximize = _is_higher_better(metric, model) if self.maximize is None else self.maximize
        return (score - best if maximize else best - score) > self._min_delta

    def after_iteration(self, model: CallbackModel, epoch: int, evals_log: EvalHistory) -> bool:
        data, metric = self._watched(evals_log)
        score = evals_log[data][metric][-1]
        self.stopping_history.setdefault(data, {}).setdefault(metric, []).append(score)
        bests = self.best_scores.setdefault(data, {}).setdefault(metric, [])
        self.current_rounds += 1
        if not bests or self._improves(model, metric, mean_of(score), mean_of(bests[-1])):
            bests.append(score)
            self.current_rounds = 0
            model.best_iteration, model.best_score = model.num_boosted_rounds() - 1, mean_of(score)
        return self.current_rounds >= self.rounds

    def after_training(self, model: CallbackModel) -> CallbackModel:
        if self.save_best and self.best_scores:
            best = model.best_iteration, model.best_score
            model = model[: model.best_iteration + 1]
            model.best_iteration, model.best_score = best
        return model
