"""A CSV or Parquet file's rows as a table, whose columns are read on demand."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from hornbeam._engine import F64, Array, HornbeamError, warn
from hornbeam._tabular.formats import sql
from hornbeam._tabular.formats.cells import CellError, columns_error, missing_markers
from hornbeam._tabular.formats.column_types import ColumnType, TypedColumn, from_numbers, from_text
from hornbeam._tabular.formats.header import Header
from hornbeam._tabular.formats.numbers import DecimalMark

_NUMERIC_TYPE = re.compile(r"boolean|float|double|decimal|u?(integer|(tiny|small|big|huge)int)")
_COMPOUND_TYPES = {"list", "array", "struct", "map", "union", "blob", "interval"}
# Below this many rows, Python parses a column sooner than DuckDB plans its cast.
_FEWEST_ROWS_CAST = 1000


@dataclass(frozen=True)
class Table:
    """All or some of a file's rows. Columns are given by position, which `header.find` looks up."""

    database: sql.Database
    relation: str  # What follows FROM in a query of the rows.
    sql_types: list[str]
    header: Header
    rows: int
    decimal: DecimalMark
    parquet: Path | None = None  # The file, if it is in that format.

    @property
    def source(self) -> str:
        return self.header.source

    def read(self, wanted: Sequence[tuple[int, ColumnType]]) -> list[TypedColumn]:
        """Read each column as its type, or raise one error that lists all that do not fit."""
        self._refuse_compound_types([index for index, each in wanted if each.name != "empty"])
        found: dict[int, TypedColumn | CellError | None] = {
            at: TypedColumn(np.full(self.rows, np.nan), each)
            for at, (_, each) in enumerate(wanted)
            if each.name == "empty"
        }
        for at, values in self._cast_to_numbers(wanted).items():
            found[at] = _attempt(from_numbers, values, wanted[at][1])
        rest = [at for at in range(len(wanted)) if found.get(at) is None]
        texts = self._fetch([f"{sql.column(wanted[at][0])}::VARCHAR" for at in rest])
        for at in rest:
            found[at] = self._parse(texts.pop(0), *wanted[at])
        columns = [found[at] for at in range(len(wanted))]
        names = [self.header.names[index] for index, _ in wanted]
        errors = {
            name: x for name, x in zip(names, columns, strict=True) if isinstance(x, CellError)
        }
        if errors:
            raise columns_error(self.source, errors)
        return cast(list[TypedColumn], columns)

    def numbers(self, columns: Sequence[int], missing: str | None = None) -> F64:
        """Columns that must hold numbers, as a matrix with NaN where a value is missing."""
        found = self.read([(index, ColumnType("number", missing)) for index in columns])
        return np.array([each.values for each in found]).T

    def text(self, column: int, missing: str | None = None) -> Array:
        """One column's strings, with the empty one where a value is missing."""
        return self.read([(column, ColumnType("text", missing))])[0].strings()

    def _parse(
        self, cells: Array, index: int, wanted: ColumnType
    ) -> TypedColumn | CellError | None:
        """A column from its cells as text, which are masked where they are null."""
        is_null = np.ma.getmaskarray(cells)
        if wanted.knows_empty_text and self.parquet is None and is_null.any():
            warn(
                f"the empty cells in column {self.header.names[index]!r} of '{self.source}' count "
                "as missing, but the model also knows '' as a category. Parquet tells them apart."
            )
        raw = np.asarray(cells)
        raw[is_null] = None
        return _attempt(from_text, raw, wanted, self.decimal)

    def _fetch(self, expressions: list[str]) -> list[Array]:
        return self.database.columns(expressions, self.relation) if expressions else []

    def _cast_to_numbers(self, wanted: Sequence[tuple[int, ColumnType]]) -> dict[int, F64]:
        """The fast path: by their places in `wanted`, the columns that are all plain numbers."""
        casts = {}
        for at, (index, each) in enumerate(wanted):
            if each.name in ("text", "date", "empty"):
                continue
            if _NUMERIC_TYPE.fullmatch(self.sql_types[index]):
                casts[at] = f"coalesce({sql.column(index)}::DOUBLE, 'nan'::DOUBLE)"
            elif self.sql_types[index] == "varchar" and self.rows >= _FEWEST_ROWS_CAST:
                casts[at] = _plain_number(sql.column(index), self.decimal.assumed, each.missing)
        fetched = zip(casts, self._fetch(list(casts.values())), strict=True)
        return {at: np.asarray(each) for at, each in fetched if not np.ma.is_masked(each)}

    def _refuse_compound_types(self, columns: list[int]) -> None:
        found = [
            f"column {self.header.names[index]!r} has the type {self.sql_types[index]}"
            for index in columns
            if self.sql_types[index] in _COMPOUND_TYPES
        ]
        if found:
            raise HornbeamError(
                f"in '{self.source}', {'; '.join(found)}. That is neither numbers, text nor dates. "
                "Leave such a column out with --ignore."
            )


def _attempt(
    convert: Callable[..., TypedColumn | None], *arguments: object
) -> TypedColumn | CellError | None:
    try:
        return convert(*arguments)
    except CellError as error:
        return error


def _plain_number(cell: str, mark: str | None, missing: str | None) -> str:
    """`parse_plain` in SQL: a cell's value, NaN if it is missing, or NULL if it is other text."""
    is_other = f"contains({cell}, '_')"
    if mark != ".":
        is_other += f" OR contains({cell}, '.')"
    text = f"replace({cell}, ',', '.')" if mark == "," else cell
    markers = ", ".join(map(sql.literal, sorted(missing_markers(missing))))
    return (
        f"coalesce(CASE WHEN {is_other} THEN NULL ELSE try_cast({text} AS DOUBLE) END, "
        f"CASE WHEN coalesce(upper(trim({cell})), '') IN ({markers}) THEN 'nan'::DOUBLE END)"
    )
