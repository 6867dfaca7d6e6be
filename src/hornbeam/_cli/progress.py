"""The command line's progress bars."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from rich.progress import DownloadColumn, MofNCompleteColumn, Progress

from hornbeam._api.progress import new_bar
from hornbeam.callback import ProgressBar

T = TypeVar("T")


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


def rounds_bar(rounds: int, label: str = "Training") -> AbstractContextManager[ProgressBar]:
    """Show a bar while the block runs, and yield the callback that moves it each round."""
    return ProgressBar(label)._shown(rounds)


def counted(items: Sequence[T], label: str) -> Iterator[T]:
    """Yield the items, with a bar that counts them."""
    with new_bar(MofNCompleteColumn()) as bar:
        yield from bar.track(items, description=label)
