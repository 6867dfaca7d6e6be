"""Evaluating a model after each round, and calling the callbacks."""

from collections.abc import Sequence

import numpy as np

from hornbeam._api.booster import Evals, Metric
from hornbeam._api.callbacks.base import CallbackModel, EvalHistory, TrainingCallback
from hornbeam.core import Booster, DMatrix


class CallbackContainer:
    """The callbacks of one training run, and the scores that they are shown.

    `train` and `cv` make their own. Use one to write a training loop that takes callbacks.

    Args:
        callbacks: The callbacks, in the order in which to call them.
        metric: A custom metric, as `train` takes for `custom_metric`.
        output_margin: Whether `metric` gets margins in place of predictions.
        is_cv: Whether the model holds the folds of `cv`.

    Attributes:
        callbacks: The callbacks, each once.
        history: Every round's scores, by the data's name and then by metric.
        aggregated_cv: Under `cv`, the last round's (name, mean, standard deviation) triples.

    Examples:
        >>> import hornbeam as xgb
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 10, [0, 1] * 10)
        >>> container = xgb.callback.CallbackContainer([xgb.callback.EvaluationMonitor()])
        >>> booster = container.before_training(xgb.Booster({"eta": 1, "lambda": 0}, [data]))
        >>> booster.update(data, 0)
        >>> container.after_iteration(booster, 0, data, [(data, "train")])
        [0] train-rmse:0.00000
        False
    """

    def __init__(
        self,
        callbacks: Sequence[TrainingCallback],
        metric: Metric | None = None,
        output_margin: bool = True,
        is_cv: bool = False,
    ) -> None:
        self.callbacks = list({id(callback): callback for callback in callbacks}.values())
        for callback in self.callbacks:
            if not isinstance(callback, TrainingCallback):
                raise TypeError(
                    f"A callback must be an instance of TrainingCallback, not {callback!r}."
                )
        if metric is not None and not callable(metric):
            raise TypeError(
                f"A custom metric must be a function, not {metric!r}. "
                "Name built-in metrics in the parameter eval_metric."
            )
        self.metric, self.is_cv, self._output_margin = metric, is_cv, output_margin
        self.history: EvalHistory = {}
        self.aggregated_cv: list[tuple[str, float, float]] | None = None

    def before_training(self, model: CallbackModel) -> CallbackModel:
        """Call each callback's `before_training`.

        Args:
            model: The booster, or under `cv` the object that holds the folds.

        Returns:
            The model that the last callback returned.
        """
        return self._chain(model, "before_training")

    def after_training(self, model: CallbackModel) -> CallbackModel:
        """Call each callback's `after_training`.

        Args:
            model: The booster, or under `cv` the object that holds the folds.

        Returns:
            The model that the last callback returned.
        """
        return self._chain(model, "after_training")

    def _chain(self, model: CallbackModel, method: str) -> CallbackModel:
        """Call that method of each callback, on the model that the one before returned."""
        for callback in self.callbacks:
            model = getattr(callback, method)(model)
            if not (hasattr(model, "cvfolds") if self.is_cv else isinstance(model, Booster)):
                raise TypeError(
                    f"{type(callback).__name__}.{method} must return the model, not {model!r}."
                )
        return model

    def before_iteration(
        self, model: CallbackModel, epoch: int, dtrain: DMatrix, evals: Evals | None
    ) -> bool:
        """Call each callback's `before_iteration`, until one asks to stop.

        Args:
            model: The booster, or under `cv` the object that holds the folds.
            epoch: The round's number in this run, counting from 0.
            dtrain: The training matrix, which is not used.
            evals: The (matrix, name) pairs, which are not used.

        Returns:
            Whether a callback asked to stop.
        """
        return any(each.before_iteration(model, epoch, self.history) for each in self.callbacks)

    def after_iteration(
        self, model: CallbackModel, epoch: int, dtrain: DMatrix, evals: Evals | None
    ) -> bool:
        """Evaluate the model, add its scores to `history`, and call each `after_iteration`.

        Args:
            model: The booster, or under `cv` the object that holds the folds.
            epoch: The round's number in this run, counting from 0.
            dtrain: The training matrix, which is not used.
            evals: The (matrix, name) pairs to evaluate on. Under `cv`, each fold has its own.

        Returns:
            Whether a callback asked to stop.
        """
        scores = self._across_folds(model) if self.is_cv else self._scores(model, evals or ())
        for (data, metric), score in scores.items():
            self.history.setdefault(data, {}).setdefault(metric, []).append(score)
        # Every callback sees the last round, even if an earlier one has asked to stop.
        stops = [each.after_iteration(model, epoch, self.history) for each in self.callbacks]
        return any(stops)

    def _scores(self, booster: Booster, evals: Evals) -> dict[tuple[str, str], float]:
        """Each score by data and metric: the built-in metrics first, as in XGBoost."""
        scores = booster._scores(evals, self.metric, self._output_margin) if evals else []
        custom_names = {score.metric for score in scores if score.is_custom}
        # A custom metric replaces a built-in one of its name.
        named = {(score.data, score.metric): score.value for score in scores}
        return dict(sorted(named.items(), key=lambda item: item[0][1] in custom_names))

    def _across_folds(self, model: CallbackModel) -> dict[tuple[str, str], tuple[float, float]]:
        folds = [self._scores(fold.bst, fold.watchlist) for fold in model.cvfolds]
        values = {key: [fold[key] for fold in folds] for key in folds[0]}
        scores = {key: (float(np.mean(row)), float(np.std(row))) for key, row in values.items()}
        self.aggregated_cv = [("-".join(key), *score) for key, score in scores.items()]
        return scores
