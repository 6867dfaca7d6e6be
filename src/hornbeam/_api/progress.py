"""Progress bars, on standard error or in a notebook."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

Log = Mapping[str, Mapping[str, list[Any]]]


class _NotebookDisplay(Live):
    """A bar as a notebook's output, which is updated in place. Rich's own needs ipywidgets."""

    def __init__(self, bar: Progress) -> None:
        from IPython.display import DisplayHandle

        # A console that is not quiet would add a blank output to the cell.
        super().__init__(console=Console(quiet=True), redirect_stdout=False, redirect_stderr=False)
        self._bar, self._output = bar, DisplayHandle()

    def start(self, refresh: bool = False) -> None:
        self._output.display(self._bar)
        super().start(refresh)

    def refresh(self) -> None:
        self._output.update(self._bar)

    def stop(self) -> None:
        super().stop()
        self.refresh()


def new_bar(count: ProgressColumn, *more: ProgressColumn) -> Progress:
    """A bar with a label, the `count`, the time and any `more` columns."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        count,
        TimeElapsedColumn(),
        *more,
        console=Console(stderr=True, soft_wrap=True),
        redirect_stdout=False,
    )
    if bar.console.is_jupyter:
        bar.live = _NotebookDisplay(bar)
    return bar


@contextmanager
def steps_shown() -> Iterator[Callable[[str, int, int], None]]:
    """Show a bar while the block runs, and yield what sets its label, steps done and total."""
    with new_bar(MofNCompleteColumn()) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda label, done, total: bar.update(
            task, description=label, completed=done, total=total
        )
        bar.update(task, description="Fitted", completed=bar.tasks[0].total)


@contextmanager
def rounds_shown(label: str, rounds: int) -> Iterator[Callable[[Log], None]]:
    """Show a bar while the block runs, and yield what moves it by one round."""
    with new_bar(MofNCompleteColumn(), TextColumn("{task.fields[scores]}", markup=False)) as bar:
        task = bar.add_task(label, total=rounds, scores="")

        def advance(log: Log) -> None:
            scores = [
                f"{data} {metric} {np.ravel(history[-1])[0]:.5g}"  # Under `cv`, the mean.
                for data, metrics in log.items()
                for metric, history in metrics.items()
            ]
            bar.update(task, advance=1, scores="  ".join(scores))

        yield advance


class _Download:
    """A progress bar with the interface that Pooch calls."""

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


@contextmanager
def download_bar() -> Iterator[_Download]:
    """Show a bar while the block runs, and yield the object that Pooch moves it by."""
    with new_bar(DownloadColumn()) as bar:
        yield _Download(bar)
