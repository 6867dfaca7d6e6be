"""Reading, from any file, the features that a model takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from hornbeam._cli.columns import Kinds, discover, read_known
from hornbeam._engine import HornbeamError, Mask, warn
from hornbeam._tabular.formats import SparseTable, Table, listed


@dataclass(frozen=True)
class Features:
    """A model's inputs: found by name if it has names, or else by position."""

    names: list[str] | None
    width: int
    missing: str | None
    libsvm: bool  # Whether it was trained on a libsvm file.
    kinds: Kinds = field(default_factory=Kinds)

    @classmethod
    def of(
        cls,
        table: Table | SparseTable,
        left_out: Sequence[str],
        missing: str | None,
        date_format: str | None,
        categories: Sequence[str],
    ) -> tuple["Features", Any]:
        """Every column of a training file but those left out, and their values."""
        if isinstance(table, SparseTable):
            features = cls(None, table.matrix.shape[1], missing, libsvm=True)
            return features, features.read(table, date_format)
        names = [table.header.names[index] for index in table.columns_except(left_out)]
        if not names:
            raise HornbeamError(f"'{table.source}' has no columns left to use as features.")
        columns, coded = table.header.find(names), table.header.find(categories)
        for index in set(coded) - set(columns):
            raise HornbeamError(f"--category names {table.describe(index)}, which is no feature.")
        kinds, values = discover(table, columns, missing, date_format, coded)
        _warn_if_whole(table, names, values)
        return cls(names, len(names), missing, libsvm=False, kinds=kinds), values

    def read(
        self, table: Table | SparseTable, date_format: str | None, ignore: Sequence[str] = ()
    ) -> Any:
        """An array, a frame or a CSR matrix of the model's width, with NaN where it is missing."""
        if isinstance(table, SparseTable):
            refuse_column_flags(table, ignore=ignore, date_format=date_format)
            self._check_indices(table)
            return table.numbers(self.missing, self.width)
        columns = self._by_name(table, ignore) if self.names else self._by_position(table, ignore)
        values = read_known(table, columns, self.kinds, self.missing, date_format)
        _warn_if_whole(table, [table.header.names[index] for index in columns], values)
        return values

    def _by_name(self, table: Table, ignore: Sequence[str]) -> list[int]:
        columns = table.header.find(self.names or [])
        table.header.require(ignore)
        for name in ignore:
            if set(table.header.matches(name)) & set(columns):
                raise HornbeamError(f"cannot ignore {name!r}: the model needs that column.")
        return columns

    def _check_indices(self, table: SparseTable) -> None:
        last = table.matrix.shape[1] - 1
        if last < self.width:
            return
        beyond = f"'{table.source}' has feature indices up to {last}, and the model up to "
        if not self.libsvm:
            raise HornbeamError(f"{beyond}{self.width - 1}. Indices are taken as written, from 0.")
        warn(f"{beyond}{self.width - 1}. Training never saw the others, so they have no effect.")

    def _by_position(self, table: Table, ignore: Sequence[str]) -> list[int]:
        if table.header.looks_like_data():
            raise HornbeamError(
                f"'{table.source}' starts with a row of numbers. Add a line of column names."
            )
        columns = table.columns_except(ignore)
        if len(columns) != self.width:
            raise HornbeamError(
                f"the model has no column names, so it takes {self.width:,} columns by position, "
                f"but '{table.source}' gives {len(columns):,}."
                + (" Leave out the others with --ignore COL." if len(columns) > self.width else "")
            )
        return columns


def filled_columns(values: Any) -> Mask:
    """Which of a table's columns have any value. A libsvm file has no columns to lose."""
    if hasattr(values, "tocsr"):
        return np.zeros(0, np.bool_)
    absent = np.isnan(values) if isinstance(values, np.ndarray) else values.isna().to_numpy()
    return np.asarray(~absent.all(axis=0))


def warn_of_empty_columns(source: str, names: Sequence[object], filled: Mask, rows: int) -> None:
    """A column that an export lost would otherwise change every prediction in silence."""
    if rows > 1 and (empty := list(map(str, compress(names, ~filled)))):
        warn(f"'{source}' has no values in column {listed(empty)}.")


def _warn_if_whole(table: Table, names: list[str], values: Any) -> None:
    if table.is_whole:
        warn_of_empty_columns(table.source, names, filled_columns(values), table.rows)


def refuse_column_flags(table: SparseTable, **flags: object) -> None:
    for flag, value in flags.items():
        if value:
            raise HornbeamError(
                f"--{flag.replace('_', '-')} is for named columns, but '{table.source}' is a "
                "libsvm file: its label comes first, and all the rest are numbers."
            )
