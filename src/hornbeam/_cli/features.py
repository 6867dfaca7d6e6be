"""Reading, from any file, the features that a model takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hornbeam._engine.errors import HornbeamError, warn
from hornbeam._tables import SparseTable, Table

_TEXT_REMEDY = "Text and date features are not supported yet: leave each out with --ignore COL."


@dataclass(frozen=True)
class Features:
    """A model's inputs: found by name if it has names, or else by position."""

    names: list[str] | None
    width: int
    missing: str | None
    libsvm: bool  # Whether it was trained on a libsvm file.

    @classmethod
    def of(
        cls, table: Table | SparseTable, left_out: Sequence[str], missing: str | None
    ) -> "Features":
        """Every column of a training file but those left out."""
        if isinstance(table, SparseTable):
            return cls(None, table.matrix.shape[1], missing, libsvm=True)
        names = [table.header.names[index] for index in table.columns_except(left_out)]
        if not names:
            raise HornbeamError(f"'{table.source}' has no columns left to use as features.")
        return cls(names, len(names), missing, libsvm=False)

    def read(
        self, table: Table | SparseTable, ignore: Sequence[str] = (), training: bool = False
    ) -> Any:
        """A dense or CSR matrix of the model's width, with NaN for the missing value."""
        if isinstance(table, SparseTable):
            refuse_column_flags(table, ignore=ignore)
            self._check_indices(table)
            return table.numbers(self.missing, self.width)
        if self.names is None:
            return table.numbers(self._by_position(table, ignore), self.missing)
        columns = table.header.find(self.names)
        table.header.require(ignore)
        for name in ignore:
            if set(table.header.matches(name)) & set(columns):
                raise HornbeamError(f"cannot ignore {name!r}: the model needs that column.")
        return table.numbers(columns, self.missing, _TEXT_REMEDY if training else "")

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


def refuse_column_flags(table: SparseTable, **flags: object) -> None:
    for flag, value in flags.items():
        if value:
            raise HornbeamError(
                f"--{flag} names a column, but '{table.source}' is a libsvm file, which has no "
                "names: its label comes first, and all the rest are features."
            )
