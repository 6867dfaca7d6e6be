"""The command line's progress bars."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from rich.progress import MofNCompleteColumn

from hornbeam._api.progress import new_bar
from hornbeam.callback import ProgressBar

T = TypeVar("T")


def rounds_bar(rounds: int, label: str = "Training") -> AbstractContextManager[ProgressBar]:
    """Show a bar while the block runs, and yield the callback that moves it each round."""
    return ProgressBar(label)._shown(rounds)


def counted(items: Sequence[T], label: str) -> Iterator[T]:
    """Yield the items, with a bar that counts them."""
    with new_bar(MofNCompleteColumn()) as bar:
        yield from bar.track(items, description=label)
