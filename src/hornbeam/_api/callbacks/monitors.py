"""The callbacks that show a run's progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from hornbeam._api.callbacks.base import (
    CallbackModel,
    EvalHistory,
    EvalScore,
    TrainingCallback,
    mean_of,
    require_positive,
)
from hornbeam._collective import current_cluster
from hornbeam._extras import needing_extras


class EvaluationMonitor(TrainingCallback):
    """A callback that prints the scores every few rounds, and after the last one.

    Args:
        rank: The worker that prints. A lone process, or a Dask client, has rank 0.
        period: The number of rounds from one line to the next.
        show_stdv: Whether to add the standard deviation across the folds of `cv`.
        logger: A function that takes each line. By default, lines go to standard output.

    Examples:
        >>> import hornbeam as xgb
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 10, [0, 2] * 10)
        >>> monitor = xgb.callback.EvaluationMonitor(period=2)
        >>> booster = xgb.train(
        ...     {"eta": 0.5, "lambda": 0}, data, 3,
        ...     evals=[(data, "train")], callbacks=[monitor], verbose_eval=False,
        ... )
        [0] train-rmse:0.50000
        [2] train-rmse:0.12500
    """

    def __init__(
        self,
        rank: int = 0,
        period: int = 1,
        show_stdv: bool = False,
        logger: Callable[[str], None] | None = None,
    ) -> None:
        require_positive(period=period)
        self.printer_rank, self.period, self.show_stdv = rank, period, show_stdv
        self._logger = logger
        self._unprinted: str | None = None

    def after_iteration(self, model: CallbackModel, epoch: int, evals_log: EvalHistory) -> bool:
        if evals_log and self.printer_rank == current_cluster().rank:
            scores = (
                f"\t{data}-{metric}:{self._format(values[-1])}"
                for data, metrics in evals_log.items()
                for metric, values in metrics.items()
            )
            self._unprinted = f"[{epoch}]{''.join(scores)}\n"
            if epoch % self.period == 0:
                self._flush()
        return False

    def after_training(self, model: CallbackModel) -> CallbackModel:
        self._flush()
        return model

    def _format(self, score: EvalScore) -> str:
        spread = f"+{score[1]:.5f}" if self.show_stdv and isinstance(score, tuple) else ""
        return f"{mean_of(score):.5f}{spread}"

    def _flush(self) -> None:
        line, self._unprinted = self._unprinted, None
        if line and self._logger is not None:
            self._logger(line)
        elif line:
            print(line, end="", flush=True)


class ProgressBar(TrainingCallback):
    """A callback that shows the rounds, the time and the latest scores as a progress bar.

    The bar goes to standard error, or into a notebook. It takes the place of the line that
    `verbose_eval=True` prints for each round. In a collective group, only rank 0 shows it.

    Args:
        label: The text before the bar.

    Examples:
        >>> import hornbeam as xgb
        >>> model = xgb.XGBRegressor(callbacks=[xgb.callback.ProgressBar("Prices")])
        >>> model = model.fit([[0.0], [1.0]] * 10, [0, 1] * 10)
    """

    def __init__(self, label: str = "Training") -> None:
        self.label = label
        self._advance: Callable[[EvalHistory], None] | None = None

    @contextmanager
    def _shown(self, rounds: int) -> Iterator[Self]:
        """Show the bar until the block ends. Any number of runs within it advance the same bar."""
        if self._advance is not None:
            yield self
            return
        with needing_extras("ProgressBar"):
            from hornbeam._api.progress import rounds_shown

        try:
            with rounds_shown(self.label, rounds) as self._advance:
                yield self
        finally:
            self._advance = None

    def after_iteration(self, model: CallbackModel, epoch: int, evals_log: EvalHistory) -> bool:
        if self._advance is not None:
            self._advance(evals_log)
        return False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_advance": None}
