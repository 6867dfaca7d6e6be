"""The seam for training on several workers, each of which holds a run of the rows."""

import operator
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.errors import HornbeamError

T = TypeVar("T")


def _shown(value: object) -> str:
    return textwrap.shorten(repr(value), 300, placeholder="...")


class Cluster:
    """Combines values across workers. Alone, there is nothing to combine.

    Workers make the same calls in the same order, and decide everything from the results, so
    they grow the same tree without exchanging it. Their runs of rows follow their ranks.
    """

    rank, size = 0, 1
    first_row = 0
    """The number, among all workers' training rows, of this worker's first one."""

    def sum(self, values: I64) -> None:
        """Replace each element with its sum over the workers."""

    def max(self, values: I64) -> None:
        """Replace each element with its maximum over the workers."""

    def sum_selected(self, values: I64, selection: I64) -> None:
        """Like `sum`, for `values[selection]` alone."""

    def combine(self, value: T, merge: Callable[[T, T], T]) -> T:
        """All workers' values merged into one. Neither order nor grouping may matter to `merge`."""
        return value

    def exchange(self, parts: Sequence[T]) -> list[T]:
        """Give each worker its part, and return what each had for this one."""
        return list(parts)

    def refuse(self, what: str) -> None:
        """Raise, unless this is a lone process: `what` needs all of the rows in one place."""

    def gather(self, value: T) -> list[T]:
        """Every worker's value, by rank."""
        by_rank = self.combine({self.rank: value}, operator.or_)
        return [by_rank[rank] for rank in range(self.size)]

    def broadcast(self, value: T, root: int = 0) -> T:
        """The root's value."""
        return self.combine({root: value} if self.rank == root else {}, operator.or_)[root]

    def require_same(self, what: str, values: dict[str, Any] | None) -> None:
        """Raise unless all workers have equal values, but for those that pass None."""
        by_rank = [(at, each) for at, each in enumerate(self.gather(values)) if each is not None]
        for (one, ours), (other, theirs) in pairwise(by_rank):
            for name, value in ours.items():
                if theirs[name] != value:
                    raise HornbeamError(
                        f"The ranks differ in {what}: {name} is {_shown(value)} on rank {one}, "
                        f"but {_shown(theirs[name])} on rank {other}."
                    )

    def count(self, own: int) -> int:
        return self.combine(own, operator.add)

    def any(self, own: object) -> bool:
        return self.combine(bool(own), operator.or_)


ALONE = Cluster()


class Communicator(Cluster, ABC):
    """A cluster over anything that can carry a message from one worker to another."""

    def __init__(self, rank: int, size: int) -> None:
        self.rank, self.size, self._step = rank, size, 0

    @abstractmethod
    def send(self, rank: int, step: int, value: Any) -> None:
        """It does not wait, and need not copy: neither worker may change the value afterwards."""

    @abstractmethod
    def receive(self, rank: int, step: int) -> Any:
        """Wait for what that worker sent at that step."""

    def sum(self, values: I64) -> None:
        values[...] = self.combine(values.copy(), np.add)

    def max(self, values: I64) -> None:
        values[...] = self.combine(values.copy(), np.maximum)

    def sum_selected(self, values: I64, selection: I64) -> None:
        values[selection] = self.combine(values[selection], np.add)

    def combine(self, value: T, merge: Callable[[T, T], T]) -> T:
        """Recursive doubling. Workers past the last power of two go through a partner below it."""
        step = self._step = self._step + 1
        rank, paired = self.rank, 1 << self.size.bit_length() - 1
        if rank >= paired:
            self.send(rank - paired, step, value)
            return self.receive(rank - paired, step)  # type: ignore[no-any-return]
        has_guest = rank + paired < self.size
        if has_guest:
            value = merge(value, self.receive(rank + paired, step))
        for bit in range(paired.bit_length() - 1):
            self.send(rank ^ 1 << bit, step, value)
            value = merge(value, self.receive(rank ^ 1 << bit, step))
        if has_guest:
            self.send(rank + paired, step, value)
        return value

    def exchange(self, parts: Sequence[T]) -> list[T]:
        step = self._step = self._step + 1
        for rank, part in enumerate(parts):
            if rank != self.rank:
                self.send(rank, step, part)
        return [
            part if rank == self.rank else self.receive(rank, step)
            for rank, part in enumerate(parts)
        ]

    def refuse(self, what: str) -> None:
        raise HornbeamError(
            f"{what} needs all of the rows in one place, so it cannot run on a cluster."
        )
