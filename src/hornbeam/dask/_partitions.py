"""A collection as a list of partitions, and a run of its rows as pieces of those."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np

from hornbeam._engine import I64, read_query_ids, starts_from

_MARKS = 64


class Partitions(NamedTuple):
    """Delayed objects or futures, in the order of their rows."""

    parts: list[Any]

    @classmethod
    def of(cls, collection: Any, what: str) -> "Partitions":
        if isinstance(collection, Partitions):
            return collection
        if not hasattr(collection, "to_delayed"):
            raise TypeError(
                f"{what} must be a Dask array, frame or series, not {type(collection).__name__}."
            )
        if not hasattr(collection, "chunks"):
            return cls(collection.to_delayed())
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return cls(list(whole_rows.to_delayed().flat))

    def map(self, function: Callable[..., Any], *others: "Partitions") -> "Partitions":
        call = dask.delayed(function)
        return Partitions(list(map(call, self.parts, *(each.parts for each in others))))


class Piece(NamedTuple):
    partition: int
    start: int
    stop: int

    def of(self, part: Any) -> Any:
        if (self.start, self.stop) == (0, part.shape[0]):
            return part
        rows = part.tocsr() if hasattr(part, "tocsr") else getattr(part, "iloc", part)
        return rows[self.start : self.stop]


def pieces_of(sizes: Sequence[int], start: int, stop: int) -> list[Piece]:
    """For a run without rows, an empty piece, which still shows the columns."""
    starts = starts_from(np.array(sizes)).tolist()
    pieces = [
        Piece(number, max(start - first, 0), min(stop - first, size))
        for number, (first, size) in enumerate(zip(starts, sizes, strict=False))
        if max(start, first) < min(stop, first + size)
    ]
    return pieces or [Piece(int(np.argmax(np.array(sizes) > 0)), 0, 0)]


def joined(pieces: Sequence[Piece], parts: Sequence[Any]) -> Any:
    """For labels and the like. `parts` has the partition of each piece."""
    arrays = [piece.of(part) for piece, part in zip(pieces, parts, strict=True)]
    return np.concatenate([each.toarray() if hasattr(each, "toarray") else each for each in arrays])


def shape_of(part: Any) -> tuple[int, ...]:
    return tuple(part.shape)


class Queries(NamedTuple):
    """Enough of one partition's query identifiers to cut it between two queries."""

    ends: tuple[Any, Any]  # The first identifier and the last.
    changes: int
    marks: I64  # Some of the rows at which it changes, with the count of changes up to each.

    @classmethod
    def of(cls, part: Any) -> "Queries | None":
        ids = np.asarray(part).reshape(-1)
        changes = read_query_ids(ids, len(ids))[1:-1]
        marks = np.column_stack([changes, np.arange(len(changes)) + 1])
        step = 1 + len(marks) // _MARKS
        return cls((ids[0], ids[-1]), len(changes), marks[::step]) if len(ids) else None


def query_marks(sizes: Sequence[int], partitions: Sequence[Queries | None]) -> I64:
    """Rows at which a query begins, and the end, each with the number of queries before it."""
    marks, rows, queries, last = [], 0, 0, None
    for size, own in zip(sizes, partitions, strict=True):
        if own is None:
            continue
        if last is None or own.ends[0] != last:
            marks.append(np.array([[rows, queries]]))
            queries += 1
        marks.append(own.marks + np.array([rows, queries - 1]))
        rows, queries, last = rows + size, queries + own.changes, own.ends[1]
    return np.concatenate([*marks, [[rows, queries]]])
