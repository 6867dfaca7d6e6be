"""The progress bar, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from hornbeam.callback import TrainingCallback


class _Advance(TrainingCallback):
    def __init__(self, bar: Progress, label: str, rounds: int) -> None:
        super().__init__()
        self._bar = bar
        self._task = bar.add_task(label, total=rounds, scores="")

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        scores = [
            f"{data} {metric} {history[-1]:.5g}"
            for data, metrics in evals_log.items()
            for metric, history in metrics.items()
        ]
        self._bar.update(self._task, advance=1, scores="  ".join(scores))
        return False


@contextmanager
def rounds_bar(rounds: int, label: str = "Training") -> Iterator[TrainingCallback]:
    """Show a bar while the block runs, and yield the callback that moves it each round."""
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[scores]}", markup=False),
        console=Console(stderr=True, soft_wrap=True),
        redirect_stdout=False,
    ) as bar:
        yield _Advance(bar, label, rounds)
