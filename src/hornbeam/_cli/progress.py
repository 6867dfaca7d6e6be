"""Progress bars, on standard error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from hornbeam.callback import TrainingCallback

T = TypeVar("T")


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


class _Download:
    """What Pooch asks of a bar."""

    def __init__(self, bar: Progress) -> None:
        self.total = 0
        self._bar = bar
        self._task = bar.add_task("Downloading", visible=False)

    def update(self, size: int) -> None:
        self._bar.update(self._task, advance=size, total=self.total or None, visible=True)

    def reset(self) -> None:
        self._bar.update(self._task, completed=0)

    def close(self) -> None:
        self._bar.stop_task(self._task)


def _bar(count: ProgressColumn, *more: ProgressColumn) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        count,
        TimeElapsedColumn(),
        *more,
        console=Console(stderr=True, soft_wrap=True),
        redirect_stdout=False,
    )


@contextmanager
def download_bar() -> Iterator[_Download]:
    with _bar(DownloadColumn()) as bar:
        yield _Download(bar)


@contextmanager
def rounds_bar(rounds: int, label: str = "Training") -> Iterator[TrainingCallback]:
    """Show a bar while the block runs, and yield the callback that moves it each round."""
    with _bar(MofNCompleteColumn(), TextColumn("{task.fields[scores]}", markup=False)) as bar:
        yield _Advance(bar, label, rounds)


def counted(items: Sequence[T], label: str) -> Iterator[T]:
    with _bar(MofNCompleteColumn()) as bar:
        yield from bar.track(items, description=label)
