"""Objects that `train` calls around each round."""

import math
import os
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.metrics import is_maximized
from hornbeam._engine.runtime.files import write_atomically
from hornbeam.core import Booster

__all__ = [
    "EarlyStopping",
    "EvaluationMonitor",
    "LearningRateScheduler",
    "TrainingCallback",
    "TrainingCheckPoint",
]

_Log: TypeAlias = dict[str, dict[str, list[float]]]


def _require_positive(**counts: int) -> None:
    for name, count in counts.items():
        if count < 1:
            raise HornbeamError(f"{name} must be 1 or more, not {count}.")


class TrainingCallback:
    """The base of all callbacks. `epoch` counts the rounds of this run from 0."""

    EvalsLog: TypeAlias = _Log

    def __init__(self) -> None:
        pass

    def before_training(self, model: Booster) -> Booster:
        return model

    def after_training(self, model: Booster) -> Booster:
        """Return the model that `train` is to return."""
        return model

    def before_iteration(self, model: Booster, epoch: int, evals_log: _Log) -> bool:
        """Return True to stop."""
        return False

    def after_iteration(self, model: Booster, epoch: int, evals_log: _Log) -> bool:
        """Return True to stop. `evals_log[data][metric]` lists the scores so far."""
        return False


class EarlyStopping(TrainingCallback):
    """Stop once a metric has not improved by more than `min_delta` for `rounds` rounds.

    It watches the last metric on the last evaluation set unless others are named. With
    `save_best`, the model that is returned ends at the best round.
    """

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
        self._best: tuple[int, float] | None = None

    def before_training(self, model: Booster) -> Booster:
        self._best = None
        return model

    def _watched(self, evals_log: _Log) -> tuple[str, float]:
        if not evals_log:
            raise HornbeamError("Early stopping needs a metric on validation data: pass evals.")
        data = self.data or list(evals_log)[-1]
        if data not in evals_log:
            raise HornbeamError(f"data_name {data!r} is not among the evals, {list(evals_log)}.")
        scores = evals_log[data]
        metric = self.metric_name or list(scores)[-1]
        if metric not in scores:
            raise HornbeamError(f"metric_name {metric!r} is not among the metrics, {list(scores)}.")
        return metric, scores[metric][-1]

    def after_iteration(self, model: Booster, epoch: int, evals_log: _Log) -> bool:
        metric, score = self._watched(evals_log)
        sign = 1 if (is_maximized(metric) if self.maximize is None else self.maximize) else -1
        iteration = model.num_boosted_rounds() - 1
        if (
            self._best is None
            or sign * (score - self._best[1]) > self._min_delta
            or (math.isnan(self._best[1]) and not math.isnan(score))
        ):
            self._best = model.best_iteration, model.best_score = iteration, score
        return iteration - self._best[0] >= self.rounds

    def after_training(self, model: Booster) -> Booster:
        if self.save_best and self._best is not None:
            model = model[: self._best[0] + 1]
            model.best_iteration, model.best_score = self._best
        return model


def _print(line: str) -> None:
    print(line, end="", flush=True)


class EvaluationMonitor(TrainingCallback):
    """Print the scores every `period` rounds, and after the last one.

    Only the worker of that `rank` prints, and a lone process has rank 0. `show_stdv` concerns
    scores that have a spread, which those of `train` do not.
    """

    def __init__(
        self,
        rank: int = 0,
        period: int = 1,
        show_stdv: bool = False,
        logger: Callable[[str], None] = _print,
    ) -> None:
        _require_positive(period=period)
        self.printer_rank, self.period, self.show_stdv = rank, period, show_stdv
        self._logger = logger
        self._unprinted: str | None = None

    def after_iteration(self, model: Booster, epoch: int, evals_log: _Log) -> bool:
        if evals_log and self.printer_rank == 0:
            scores = (
                f"\t{data}-{metric}:{values[-1]:.5f}"
                for data, metrics in evals_log.items()
                for metric, values in metrics.items()
            )
            self._unprinted = f"[{epoch}]{''.join(scores)}\n"
            if epoch % self.period == 0:
                self._flush()
        return False

    def after_training(self, model: Booster) -> Booster:
        self._flush()
        return model

    def _flush(self) -> None:
        if self._unprinted is not None:
            self._logger(self._unprinted)
            self._unprinted = None


class LearningRateScheduler(TrainingCallback):
    """Set `eta` from a function of the epoch, or from a list with a rate for each.

    As in XGBoost, an epoch's rate is set when that epoch ends, so the first round uses `eta`.
    """

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        if not callable(learning_rates) and not hasattr(learning_rates, "__len__"):
            raise TypeError(f"learning_rates must be a function or a list, not {learning_rates!r}.")
        self.learning_rates = learning_rates

    def after_iteration(self, model: Booster, epoch: int, evals_log: _Log) -> bool:
        rates = self.learning_rates
        if not callable(rates) and epoch >= len(rates):
            raise HornbeamError(f"learning_rates has {len(rates)} rates, but training goes on.")
        model.set_param("eta", rates(epoch) if callable(rates) else rates[epoch])
        return False


class TrainingCheckPoint(TrainingCallback):
    """Save the model every `interval` rounds, as `directory/name_<round>.ubj` or `.pkl`."""

    default_format = "ubj"

    def __init__(
        self,
        directory: str | os.PathLike[str],
        name: str = "model",
        as_pickle: bool = False,
        interval: int = 100,
    ) -> None:
        _require_positive(interval=interval)
        self._directory, self._name = Path(directory), name
        self._as_pickle, self._interval = as_pickle, interval

    def before_training(self, model: Booster) -> Booster:
        self._directory.mkdir(parents=True, exist_ok=True)
        return model

    def after_iteration(self, model: Booster, epoch: int, evals_log: _Log) -> bool:
        if epoch and epoch % self._interval == 0:
            stem = f"{self._name}_{model.num_boosted_rounds() - 1}"
            if self._as_pickle:
                write_atomically(self._directory / f"{stem}.pkl", pickle.dumps(model))
            else:
                model.save_model(self._directory / f"{stem}.{self.default_format}")
        return False
