"""`ChunkSummary`: what training must know of all the chunks before it builds a matrix."""

from dataclasses import dataclass

import numpy as np

from hornbeam._engine import Array, HornbeamError, listed, warn
from hornbeam._tabular.file_columns import FileColumns, Reading
from hornbeam._tabular.labels import class_names

_KEPT_NUMBERS = 1000  # At each end of a numeric target. So many show that it has no classes.


@dataclass(frozen=True)
class TargetCounts:
    """A target's distinct values in order, and how many rows have each."""

    distinct: Array  # Of very many numbers, only the lowest and the highest.
    counts: Array
    are_classes: bool  # Whether the user has said so.

    @classmethod
    def of(cls, values: Array, counts: Array | None, are_classes: bool) -> "TargetCounts":
        """Count the values, each of which stands for one row or for its `counts`."""
        if counts is None:
            distinct, counts = np.unique(values, return_counts=True)
        else:
            distinct, places = np.unique(values, return_inverse=True)
            counts = np.bincount(places, counts)
        if distinct.dtype == object or are_classes:
            return cls(distinct, counts, are_classes)
        middle = slice(_KEPT_NUMBERS, -_KEPT_NUMBERS)
        return cls(np.delete(distinct, middle), np.delete(counts, middle), are_classes)

    def merged(self, other: "TargetCounts", source: str) -> "TargetCounts":
        """The counts of both. `other` is from the file `source`."""
        values = [each.distinct for each in (self, other) if len(each.distinct)] or [self.distinct]
        if len({each.dtype for each in values}) > 1:
            if not self.are_classes:
                raise HornbeamError(
                    f"the target is numbers in some rows and text in others, up to '{source}'. "
                    "If these are classes, pass -p objective=multi:softprob."
                )
            values = [np.array(class_names(each), object) for each in values]
        counts = np.concatenate([self.counts, other.counts])
        return self.of(np.concatenate(values), counts, self.are_classes)


@dataclass(frozen=True)
class ChunkSummary:
    """The columns, size and target values of some chunks: small enough for a worker to send."""

    source: str
    columns: FileColumns
    empty: frozenset[str]  # The features that have no values.
    rows: int  # Those that pass any cut.
    failed: int  # The rows that do not pass it.
    kept: int  # The rows that are not left out for lack of a target.
    fields: frozenset[str]  # The arrays that each chunk has, such as "queries".
    target: TargetCounts
    offsets: dict[str, float]  # Each offset column, as the file spells it, and its largest size.
    shown: frozenset[Reading]  # These two are as `FileColumns.readings` gives them.
    rivals: frozenset[Reading]
    is_uniform: bool = True  # Whether every chunk was read as all of them together would be.

    def merged(self, other: "ChunkSummary") -> "ChunkSummary":
        """The summary of these chunks, and of a later one."""
        columns = self.columns.merged(other.columns, other.source)
        if self.fields != other.fields:
            raise HornbeamError(f"only some lines have a qid or a weight, up to '{other.source}'.")
        largest = map(max, self.offsets.values(), other.offsets.values())
        types = {each.target.distinct.dtype for each in (self, other) if each.kept}
        is_alike = self.columns.reads_like(other.columns) and len(types) <= 1
        return ChunkSummary(
            source=other.source,
            columns=columns,
            empty=self.empty & other.empty,
            rows=self.rows + other.rows,
            failed=self.failed + other.failed,
            kept=self.kept + other.kept,
            fields=self.fields,
            target=self.target.merged(other.target, other.source),
            offsets=dict(zip(self.offsets, largest, strict=True)),
            shown=self.shown | other.shown,
            rivals=self.rivals | other.rivals,
            is_uniform=self.is_uniform and is_alike,
        )

    def require_one_reading(self) -> None:
        """Raise if ambiguous cells were read in one way, and other chunks show the other way."""
        if conflicts := self.rivals & self.shown:
            name, shown = min(conflicts)
            flag = "--date-format" if "%" in shown else "--decimal"
            raise HornbeamError(
                f"up to '{self.source}', some rows of column {name!r} show {flag} '{shown}', but "
                "others leave that open and were read in the other way. If it holds for all, "
                "pass it."
            )

    def warn_of_gaps(self, data: str) -> None:
        """Warn of rows with no target, and of columns with no values, as an export may leave."""
        if self.rows and not self.kept:
            raise HornbeamError(f"the target is missing in every row of '{data}'.")
        if self.kept < self.rows:
            warn(f"'{data}': left out {self.rows - self.kept:,} row(s) whose target is missing.")
        if self.rows > 1 and self.empty:
            empty = [name for name in self.columns.labels if name in self.empty]
            warn(f"'{data}' has no values in column {listed(empty)}.")
