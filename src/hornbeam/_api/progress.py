"""Progress bars, on standard error."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

Log = Mapping[str, Mapping[str, list[Any]]]


def new_bar(count: ProgressColumn, *more: ProgressColumn) -> Progress:
    """A bar with a label, the `count`, the time and any `more` columns."""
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
