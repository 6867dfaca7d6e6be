"""Dividing partitioned rows among workers, from the partitions' sizes alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine import I64, HornbeamError, read_query_ids, starts_from

_MOST_SPLIT_POINTS = 64  # For each partition. They are sent to the driver.


class RowSlice(NamedTuple):
    """A range of the rows of one partition."""

    partition: int
    start: int
    stop: int

    def take(self, part: Any) -> Any:
        """These rows of the partition's array, sparse matrix, frame or series."""
        if (self.start, self.stop) == (0, part.shape[0]):
            return part
        rows = part.tocsr() if hasattr(part, "tocsr") else getattr(part, "iloc", part)
        return rows[self.start : self.stop]

    def describe(self) -> str:
        """How an error names these rows."""
        if self.start:
            return f"partition {self.partition} from row {self.start:,}"
        return f"partition {self.partition}"


def slices_of(sizes: Sequence[int], start: int, stop: int) -> list[RowSlice]:
    """The slices that hold a range of all rows. An empty range gets one, to show the columns."""
    firsts = starts_from(np.array(sizes))[:-1].tolist()
    slices = [
        RowSlice(partition, max(start - first, 0), min(stop - first, size))
        for partition, (first, size) in enumerate(zip(firsts, sizes, strict=True))
        if max(start, first) < min(stop, first + size)
    ]
    first_with_rows = int(np.argmax(np.array(sizes) > 0))
    return slices or [RowSlice(first_with_rows, 0, 0)]


def concatenate_slices(slices: Sequence[RowSlice], parts: Sequence[Any]) -> Any:
    """A field such as the labels, as one dense array. `parts` has the partition of each slice."""
    arrays = [rows.take(part) for rows, part in zip(slices, parts, strict=True)]
    return np.concatenate([each.toarray() if hasattr(each, "toarray") else each for each in arrays])


class QuerySummary(NamedTuple):
    """Enough of one partition's query ids to split it between two queries."""

    first_id: Any
    last_id: Any
    changes: int  # How often the id changes from one row to the next.
    split_points: I64  # Some of the rows at which it does, each with the changes so far.

    @classmethod
    def of(cls, part: Any) -> "QuerySummary | None":
        """The summary of a partition of `qid`, or None if it has no rows."""
        ids = np.asarray(part).reshape(-1)
        if not len(ids):
            return None
        rows = read_query_ids(ids, len(ids))[1:-1]
        points = np.column_stack([rows, np.arange(len(rows)) + 1])
        return cls(ids[0], ids[-1], len(rows), points[:: 1 + len(rows) // _MOST_SPLIT_POINTS])


class Partitioning:
    """The size of each partition of a matrix's data and fields, which need not line up.

    Args:
        sizes: The rows in each partition, under `data` and under the name of each field.
        queries: The summary of each partition of `qid`, if there is such a field.
    """

    def __init__(self, sizes: dict[str, list[int]], queries: Sequence[QuerySummary | None]) -> None:
        self.sizes, self._rows = sizes, sum(sizes["data"])
        self._split_points = _split_points(sizes["qid"], queries) if queries else None
        for name, own in sizes.items():
            if sum(own) != self._rows and not self._is_by_query(name):
                raise HornbeamError(
                    f"{name} has {sum(own):,} values, but the data has {self._rows:,} rows."
                )

    def slices(self, rank: int, workers: int) -> dict[str, list[RowSlice]]:
        """One worker's slices of each field. Workers get about equal rows, and whole queries."""
        rows = queries = [self._rows * rank // workers, self._rows * (rank + 1) // workers]
        if self._split_points is not None:
            nearest = [abs(self._split_points[:, 0] - row).argmin() for row in rows]
            rows, queries = self._split_points[nearest].T.tolist()
        return {
            name: slices_of(sizes, *(queries if self._is_by_query(name) else rows))
            for name, sizes in self.sizes.items()
        }

    def _is_by_query(self, field: str) -> bool:
        """Whether a field has a value for each query, as a ranker's weights do."""
        if field != "weight" or self._split_points is None:
            return False
        return bool(sum(self.sizes[field]) == self._split_points[-1, 1])


def _split_points(sizes: Sequence[int], summaries: Sequence[QuerySummary | None]) -> I64:
    """Rows at which a query begins, and the end, each with the number of queries before it."""
    points, rows, queries, last_id = [], 0, 0, None
    for size, summary in zip(sizes, summaries, strict=True):
        if summary is None:
            continue
        if last_id is None or summary.first_id != last_id:
            points.append(np.array([[rows, queries]]))
            queries += 1
        points.append(summary.split_points + np.array([rows, queries - 1]))
        rows, queries, last_id = rows + size, queries + summary.changes, summary.last_id
    return np.concatenate([*points, [[rows, queries]]])
