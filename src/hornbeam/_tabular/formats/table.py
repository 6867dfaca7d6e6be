"""A table of named columns, read on demand as numbers or as text."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from hornbeam._engine import HornbeamError, warn
from hornbeam._tabular.formats import cells
from hornbeam._tabular.formats.header import Header
from hornbeam._tabular.formats.non_numeric import NonNumericCells, explain

_NUMERIC_TYPE = re.compile(r"boolean|float|double|decimal|u?(integer|(tiny|small|big|huge)int)")
_COMPOUND_TYPES = {"list", "array", "struct", "map", "union", "blob", "interval"}
_FEWEST_SUMMED_ROWS = 5


class Table:
    """Columns are given by position, which `header.find` looks up.

    `missing` is the user's own marker. A word marks a cell of any column, and a number a cell
    that is read as a number, other than by `labels`.
    """

    is_whole = True
    """Or else it is one of several, so that what it lacks may be in another."""

    parquet: Path | None = None

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, header: Header, rows: int, decimal: str | None
    ) -> None:
        self.header = header
        self.source = header.source
        self.rows = rows
        self._view = connection.view(cells.VIEW)
        self._types = [kind.id for kind in self._view.types]
        self._decimal = decimal

    def part(self, connection: duckdb.DuckDBPyConnection, rows: int) -> "Table":
        """What the view now shows of the same file, with the decimal mark found so far."""
        part = Table(connection, self.header, rows, self._decimal)
        part.is_whole = False
        return part

    def columns_except(self, names: Sequence[str]) -> list[int]:
        """Every other named column. One with no name is a row index or a trailing separator."""
        self.header.require(names)
        left_out = {index for name in names for index in self.header.matches(name)}
        others = [index for index in range(len(self._types)) if index not in left_out]
        for index in others:
            if not self.header.names[index] and any(self.text(index)):
                warn(f"'{self.source}': left out column {index + 1}, which has no name.")
        return [index for index in others if self.header.names[index]]

    def describe(self, column: int) -> str:
        """How a message names a column."""
        return f"column {self.header.names[column]!r} of '{self.source}'"

    def numbers(self, columns: Sequence[int], missing: str | None = None) -> NDArray[np.float64]:
        """A matrix with NaN where a value is missing."""
        values, strays = self._parse(columns, missing)
        if strays:
            raise explain(self.source, strays, missing)
        return self._checked(values, columns)

    def numbers_or_text(
        self, columns: Sequence[int], missing: str | None, remedy: str
    ) -> tuple[NDArray[np.float64], dict[int, int]]:
        """Like `numbers`, but columns of text are left as NaN, and listed.

        Each comes with the count of its cells that are numbers. `remedy` ends the refusal of a
        column that is mostly numbers.
        """
        values, strays = self._parse(columns, missing)
        if spoiled := [each for each in strays if not each.is_text]:
            raise explain(self.source, spoiled, missing, remedy)
        values[:, [columns.index(each.index) for each in strays]] = np.nan
        return self._checked(values, columns), {each.index: each.numbers for each in strays}

    def _checked(self, values: NDArray[np.float64], columns: Sequence[int]) -> NDArray[np.float64]:
        for position, index in enumerate(columns):
            if (row := cells.first_too_large(values[:, position])) is not None:
                raise HornbeamError(
                    f"{self.describe(index)} holds {values[row, position]:g} in row {row + 1:,}. "
                    f"{cells.TOO_LARGE}"
                )
        if _ends_in_totals(values):
            warn(f"the last row of '{self.source}' is the sum of the others. Delete a totals row.")
        return values

    def texts(self, columns: Sequence[int], missing: str | None) -> list[NDArray[np.object_]]:
        """Trimmed strings in one Unicode form, with the empty one where a value is missing."""
        for index in columns:
            if self._types[index] in _COMPOUND_TYPES:
                raise HornbeamError(
                    f"{self.describe(index)} has the type {self._types[index]}, which is neither "
                    "numbers, text nor dates. Leave it out with --ignore."
                )
        select = [f"{cells.text(cells.column(index), missing)} AS t{index}" for index in columns]
        fetched = self._view.project(", ".join(select)).fetchnumpy() if select else {}
        return [np.asarray(fetched[f"t{index}"], dtype=object) for index in columns]

    def text(self, column: int, missing: str | None = None) -> NDArray[np.object_]:
        return self.texts([column], missing)[0]

    def labels(self, column: int, missing: str | None = None, mixed: bool = False) -> NDArray[Any]:
        """Numbers if the column holds them, else text. Mostly numbers is refused unless `mixed`."""
        word = missing if cells.missing_number(missing) is None else None
        values, strays = self._parse([column], word)
        if not strays:
            return values[:, 0]
        if not mixed and not strays[0].is_text:
            raise explain(self.source, strays, missing)
        return self.text(column, missing)

    def _parse(
        self, columns: Sequence[int], missing: str | None
    ) -> tuple[NDArray[np.float64], list[NonNumericCells]]:
        values, stray_rows = self._cast(columns, self._decimal, missing)
        if stray_rows and self._decimal is None and self._has_decimal_commas(list(stray_rows)):
            other_values, other_rows = self._cast(columns, ",", missing)
            if sum(map(len, other_rows.values())) < sum(map(len, stray_rows.values())):
                warn(f"'{self.source}': read commas as decimal marks.")
                self._decimal, values, stray_rows = ",", other_values, other_rows
        if not stray_rows:
            return values, []
        present = dict(zip(columns, (~np.isnan(values)).sum(axis=0).tolist(), strict=True))
        return values, self._describe(stray_rows, present, missing)

    def _cast(
        self, columns: Sequence[int], decimal: str | None, missing: str | None
    ) -> tuple[NDArray[np.float64], dict[int, NDArray[np.intp]]]:
        """The numbers, and for each column the rows that hold something else."""
        select = [f"{self._number(index, decimal, missing)} AS n{index}" for index in columns]
        fetched = self._view.project(", ".join(select)).fetchnumpy() if select else {}
        # Column-major, so that each fetched column is freed as its copy is made.
        values = np.empty((self.rows, len(columns)), order="F")
        stray_rows = {}
        for position, index in enumerate(columns):
            column = np.ma.asarray(fetched.pop(f"n{index}"))
            values[:, position] = column.filled(np.nan)
            cells.blank_missing(values[:, position], missing)
            if np.ma.is_masked(column):
                stray_rows[index] = np.flatnonzero(column.mask)
        return values, stray_rows

    def _number(self, index: int, decimal: str | None, missing: str | None) -> str:
        if _NUMERIC_TYPE.fullmatch(self._types[index]):
            return f"coalesce({cells.column(index)}::DOUBLE, 'nan'::DOUBLE)"
        return cells.number(cells.column(index), decimal, missing)

    def _has_decimal_commas(self, columns: list[int]) -> bool:
        proof = " OR ".join(cells.proves_decimal_comma(cells.column(index)) for index in columns)
        return bool(self._view.filter(proof).limit(1).fetchall())

    def _describe(
        self, stray_rows: dict[int, NDArray[np.intp]], present: dict[int, int], missing: str | None
    ) -> list[NonNumericCells]:
        other = "." if self._decimal == "," else ","
        select = []
        for index in stray_rows:
            is_stray = f"({self._number(index, self._decimal, missing)}) IS NULL"
            is_explained = f"({self._number(index, other, missing)}) IS NOT NULL"
            for test in (is_explained, cells.is_formatted_number(cells.column(index))):
                select.append(f"count(*) FILTER ({is_stray} AND {test})")
        [counts] = self._view.aggregate(", ".join(select)).fetchall()
        return [
            NonNumericCells(
                index=index,
                column=self.header.names[index],
                count=len(rows),
                numbers=present[index],
                formatted=formatted,
                row=int(rows[0]) + 1,
                cell=self._cell(index, int(rows[0])),
                decimal=other if explained == len(rows) else None,
            )
            for (index, rows), explained, formatted in zip(
                stray_rows.items(), counts[::2], counts[1::2], strict=True
            )
        ]

    def _cell(self, column: int, row: int) -> str:
        [(cell,)] = self._view.project(cells.trimmed(cells.column(column))).limit(1, row).fetchall()
        return str(cell)


def _ends_in_totals(values: NDArray[np.float64]) -> bool:
    above, last = values[:-1], values[-1]
    filled = np.flatnonzero(~np.isnan(last))
    if len(above) < _FEWEST_SUMMED_ROWS:
        return False
    if not all(np.isclose(np.nansum(above[:, at]), last[at], rtol=1e-4) for at in filled):
        return False
    # Columns that are mostly zeros add up by chance; a real total also outgrows its parts.
    return any((np.nan_to_num(abs(above[:, at])) < abs(last[at])).all() for at in filled)
