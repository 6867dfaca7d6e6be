"""Objects that `train` and `cv` call around each round."""

import math
import os
import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from hornbeam._api.booster import Evals, Metric
from hornbeam._api.fitted import is_linear
from hornbeam._api.positional import also_by_position
from hornbeam._engine import F32, HornbeamError, is_maximized, write_atomically
from hornbeam.core import Booster, DMatrix

__all__ = [
    "CallbackContainer",
    "EarlyStopping",
    "EvaluationMonitor",
    "LearningRateScheduler",
    "ProgressBar",
    "TrainingCallback",
    "TrainingCheckPoint",
]

_Model: TypeAlias = Any  # A Booster, or under `cv` an object that holds one for each fold.
_Score: TypeAlias = float | tuple[float, float]  # Under `cv`, a mean and its standard deviation.
_Log: TypeAlias = dict[str, dict[str, list[Any]]]


def _require_positive(**counts: int) -> None:
    for name, count in counts.items():
        if count < 1:
            raise HornbeamError(f"{name} must be 1 or more, not {count}.")


def _require_one_model(model: _Model, what: str) -> None:
    if not isinstance(model, Booster):
        raise HornbeamError(f"{what} needs one model, but cv trains one for each fold. Use train.")


def _mean(score: _Score) -> float:
    return score[0] if isinstance(score, tuple) else score


class TrainingCallback:
    """The base of all callbacks. `epoch` counts the rounds of this run from 0.

    Under `cv`, `model.cvfolds` lists the folds, and each score is a (mean, deviation) pair.
    """

    EvalsLog: TypeAlias = _Log

    def __init__(self) -> None:
        pass

    def before_training(self, model: _Model) -> _Model:
        """Return the model to train."""
        return model

    def after_training(self, model: _Model) -> _Model:
        """Return the model that `train` is to return."""
        return model

    def before_iteration(self, model: _Model, epoch: int, evals_log: _Log) -> bool:
        """Return True to stop."""
        return False

    def after_iteration(self, model: _Model, epoch: int, evals_log: _Log) -> bool:
        """Return True to stop. `evals_log[data][metric]` lists the scores so far."""
        return False


class CallbackContainer:
    """Scores the model after each round, keeps the scores in `history`, and calls the callbacks.

    `metric` is a custom metric, which gets margins where `output_margin` is set.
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
        self.history: _Log = {}
        self.aggregated_cv: list[tuple[str, float, float]] | None = None

    def before_training(self, model: _Model) -> _Model:
        return self._pass_along(model, "before_training")

    def after_training(self, model: _Model) -> _Model:
        return self._pass_along(model, "after_training")

    def _pass_along(self, model: _Model, method: str) -> _Model:
        for callback in self.callbacks:
            model = getattr(callback, method)(model)
            if not (hasattr(model, "cvfolds") if self.is_cv else isinstance(model, Booster)):
                raise TypeError(
                    f"{type(callback).__name__}.{method} must return the model, not {model!r}."
                )
        return model

    def before_iteration(
        self, model: _Model, epoch: int, dtrain: DMatrix, evals: Evals | None
    ) -> bool:
        """Whether to stop before this round."""
        return any(each.before_iteration(model, epoch, self.history) for each in self.callbacks)

    def after_iteration(
        self, model: _Model, epoch: int, dtrain: DMatrix, evals: Evals | None
    ) -> bool:
        """Whether to stop after this round."""
        scores = self._across_folds(model) if self.is_cv else self._scores(model, evals or ())
        for (data, metric), score in scores.items():
            self.history.setdefault(data, {}).setdefault(metric, []).append(score)
        # Every callback sees the last round, even if an earlier one has asked to stop.
        stops = [each.after_iteration(model, epoch, self.history) for each in self.callbacks]
        return any(stops)

    def _scores(self, booster: Booster, evals: Evals) -> dict[tuple[str, str], float]:
        """The built-in metrics on all the data, then the custom ones: XGBoost's order."""
        if not evals:
            return {}
        custom: set[str] = set()

        def noting(predictions: F32, matrix: DMatrix) -> list[tuple[str, float]]:
            found = self.metric(predictions, matrix) if self.metric else []
            pairs = found if isinstance(found, list) else [found]
            custom.update(name for name, _ in pairs)
            return pairs

        scores = booster._scores(evals, self.metric and noting, self._output_margin)
        # A custom metric replaces a built-in one of its name.
        named = {(data, metric): value for data, metric, value in scores}
        return dict(sorted(named.items(), key=lambda item: item[0][1] in custom))

    def _across_folds(self, model: _Model) -> dict[tuple[str, str], tuple[float, float]]:
        folds = [self._scores(fold.bst, fold.watchlist) for fold in model.cvfolds]
        values = {key: [fold[key] for fold in folds] for key in folds[0]}
        scores = {key: (float(np.mean(row)), float(np.std(row))) for key, row in values.items()}
        self.aggregated_cv = [("-".join(key), *score) for key, score in scores.items()]
        return scores


def _is_higher_better(metric: str) -> bool:
    """A custom metric goes by its first word: `auc_top` rises, and `prediction_error` falls."""
    first_word = re.split("[^a-z]", metric, maxsplit=1)[0]
    return is_maximized(metric) or is_maximized(first_word) or first_word == "precision"


class EarlyStopping(TrainingCallback):
    """Stop once a metric has not improved by more than `min_delta` for `rounds` rounds.

    It watches the last metric on the last evaluation set unless others are named. With
    `save_best`, the model that is returned ends at the best round. Each run starts afresh, so one
    object can serve several.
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
        _require_positive(rounds=rounds)
        if not min_delta >= 0:
            raise HornbeamError(f"min_delta must be 0 or more, not {min_delta}.")
        self.rounds, self.metric_name, self.data = rounds, metric_name, data_name
        self.maximize, self.save_best = maximize, save_best
        self._min_delta = min_delta
        self._start(0)

    def _start(self, starting_round: int) -> None:
        self.starting_round = starting_round
        self.current_rounds = 0  # Since the last improvement.
        self.stopping_history: _Log = {}  # Every watched score.
        self.best_scores: _Log = {}  # Those that were the best so far.

    def before_training(self, model: _Model) -> _Model:
        if self.save_best:
            _require_one_model(model, "save_best")
            if is_linear(model):
                raise HornbeamError("save_best needs trees: gblinear keeps only its last round.")
        self._start(model.num_boosted_rounds())
        return model

    def _watched(self, evals_log: _Log) -> tuple[str, str]:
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

    def _improves(self, metric: str, score: float, best: float) -> bool:
        if math.isnan(best):
            return not math.isnan(score)
        maximize = _is_higher_better(metric) if self.maximize is None else self.maximize
        return (score - best if maximize else best - score) > self._min_delta

    def after_iteration(self, model: _Model, epoch: int, evals_log: _Log) -> bool:
        data, metric = self._watched(evals_log)
        score = evals_log[data][metric][-1]
        self.stopping_history.setdefault(data, {}).setdefault(metric, []).append(score)
        bests = self.best_scores.setdefault(data, {}).setdefault(metric, [])
        self.current_rounds += 1
        if not bests or self._improves(metric, _mean(score), _mean(bests[-1])):
            bests.append(score)
            self.current_rounds = 0
            model.best_iteration, model.best_score = model.num_boosted_rounds() - 1, _mean(score)
        return self.current_rounds >= self.rounds

    def after_training(self, model: _Model) -> _Model:
        if self.save_best and self.best_scores:
            best = model.best_iteration, model.best_score
            model = model[: model.best_iteration + 1]
            model.best_iteration, model.best_score = best
        return model


class EvaluationMonitor(TrainingCallback):
    """Print the scores every `period` rounds, and after the last one.

    Only the worker of that `rank` prints, and a lone process has rank 0. `show_stdv` adds the
    spread across the folds of `cv`. `logger` takes each line in place of standard output.
    """

    def __init__(
        self,
        rank: int = 0,
        period: int = 1,
        show_stdv: bool = False,
        logger: Callable[[str], None] | None = None,
    ) -> None:
        _require_positive(period=period)
        self.printer_rank, self.period, self.show_stdv = rank, period, show_stdv
        self._logger = logger
        self._unprinted: str | None = None

    def after_iteration(self, model: _Model, epoch: int, evals_log: _Log) -> bool:
        if evals_log and self.printer_rank == 0:
            scores = (
                f"\t{data}-{metric}:{self._format(values[-1])}"
                for data, metrics in evals_log.items()
                for metric, values in metrics.items()
            )
            self._unprinted = f"[{epoch}]{''.join(scores)}\n"
            if epoch % self.period == 0:
                self._flush()
        return False

    def after_training(self, model: _Model) -> _Model:
        self._flush()
        return model

    def _format(self, score: _Score) -> str:
        spread = f"+{score[1]:.5f}" if self.show_stdv and isinstance(score, tuple) else ""
        return f"{_mean(score):.5f}{spread}"

    def _flush(self) -> None:
        line, self._unprinted = self._unprinted, None
        if line and self._logger is not None:
            self._logger(line)
        elif line:
            print(line, end="", flush=True)


class ProgressBar(TrainingCallback):
    """Show the rounds, the time and the latest scores on standard error, or in a notebook.

    It takes the place of the line that `verbose_eval=True` prints for each round.
    """

    def __init__(self, label: str = "Training") -> None:
        self.label = label
        self._advance: Callable[[_Log], None] | None = None

    @contextmanager
    def _shown(self, rounds: int) -> Iterator[Self]:
        """Within one block, any number of runs move the same bar."""
        if self._advance is not None:
            yield self
            return
        from hornbeam._api.progress import rounds_shown

        try:
            with rounds_shown(self.label, rounds) as self._advance:
                yield self
        finally:
            self._advance = None

    def after_iteration(self, model: _Model, epoch: int, evals_log: _Log) -> bool:
        if self._advance is not None:
            self._advance(evals_log)
        return False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_advance": None}


class LearningRateScheduler(TrainingCallback):
    """Set `eta` from a function of the epoch, or from a list with a rate for each.

    As in XGBoost, an epoch's rate is set when that epoch ends, so the first round uses `eta`.
    """

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        if not callable(learning_rates) and not hasattr(learning_rates, "__len__"):
            raise TypeError(f"learning_rates must be a function or a list, not {learning_rates!r}.")
        self.learning_rates = learning_rates

    def after_iteration(self, model: _Model, epoch: int, evals_log: _Log) -> bool:
        rates = self.learning_rates
        if not callable(rates) and epoch >= len(rates):
            raise HornbeamError(f"learning_rates has {len(rates)} rates, but training goes on.")
        model.set_param("eta", rates(epoch) if callable(rates) else rates[epoch])
        return False


class TrainingCheckPoint(TrainingCallback):
    """Save the model every `interval` rounds, as `directory/name_<round>.ubj` or `.pkl`.

    Rounds count from 0, so `model_100.ubj` holds 101 of them.
    """

    default_format = "ubj"

    def __init__(
        self,
        directory: str | os.PathLike[str],
        name: str = "model",
        as_pickle: bool = False,
        interval: int = 100,
    ) -> None:
        _require_positive(interval=interval)
        # XGBoost's names for these, which its pickled estimators hold.
        self._path, self._name = os.fspath(directory), name
        self._as_pickle, self._iterations = as_pickle, interval

    def before_training(self, model: _Model) -> _Model:
        _require_one_model(model, "TrainingCheckPoint")
        Path(self._path).expanduser().mkdir(parents=True, exist_ok=True)
        return model

    def after_iteration(self, model: _Model, epoch: int, evals_log: _Log) -> bool:
        if epoch and epoch % self._iterations == 0:
            stem = Path(self._path, f"{self._name}_{model.num_boosted_rounds() - 1}")
            if self._as_pickle:
                write_atomically(f"{stem}.pkl", pickle.dumps(model))
            else:
                model.save_model(f"{stem}.{self.default_format}")
        return False
