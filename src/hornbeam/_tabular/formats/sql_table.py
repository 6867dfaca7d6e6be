"""The table of a CSV or Parquet file, whose cells DuckDB fetches."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from hornbeam._engine import F64, Array, warn
from hornbeam._tabular.formats import sql
from hornbeam._tabular.formats.column_types import ColumnType
from hornbeam._tabular.formats.folders import partition_of
from hornbeam._tabular.formats.table import Table
from hornbeam._tabular.spellings import missing_markers

_NUMERIC_TYPE = re.compile(r"boolean|float|double|decimal|u?(integer|(tiny|small|big|huge)int)")
_WIDE_TYPES = {"decimal", "hugeint", "uhugeint"}  # NumPy has no type for all their digits.
_LIST_TYPES = {"list", "array"}
_COMPOUND_TYPES = {*_LIST_TYPES, "struct", "map", "union", "blob", "interval"}
# Below this many rows, Python parses a column sooner than DuckDB plans its cast.
_FEWEST_ROWS_CAST = 1000


@dataclass(frozen=True, kw_only=True)
class SqlTable(Table):
    """Rows that a query selects."""

    database: sql.Database
    relation: str  # What follows FROM in a query of the rows.
    sql_types: list[str]
    parquet: Path | None = None  # The file, if it is in that format.

    @property
    def is_text(self) -> bool:
        return self.parquet is None

    def is_typed_as_text(self, column: int) -> bool:
        is_key = self.header.names[column] in partition_of(self.source)
        return not self.is_text and self.sql_types[column] == "varchar" and not is_key

    def with_elements(self, names: Iterable[str]) -> Self:
        """Also adds the named partition keys of the file's path, such as `year` for `year=2024`."""
        table, names, keys = self, list(names), partition_of(self.source)
        for key, value in keys.items():
            if key.casefold() in map(str.casefold, names) and not table.header.matches(key):
                cell = "NULL::VARCHAR" if value is None else sql.literal(value)
                table = table._with_column(key, cell)
        return Table.with_elements(table, names)

    def _spells_numbers(self, column: int) -> bool:
        return self.is_text or self.sql_types[column] in _WIDE_TYPES

    def _stored(self, column: int) -> Array:
        if _NUMERIC_TYPE.fullmatch(self.sql_types[column]) and not self._spells_numbers(column):
            return self._fetch([sql.column(column)])[0]
        return self._texts([(column, ColumnType("text"))])[0]

    def _compound_type(self, column: int) -> str | None:
        name = self.sql_types[column]
        return "list" if name in _LIST_TYPES else name if name in _COMPOUND_TYPES else None

    def _with_element(self, name: str, column: int, position: int) -> Self:
        element = f"{sql.column(column)}[{position + 1}]"  # SQL counts from 1.
        return self._with_column(name, element)

    def _with_column(self, name: str, expression: str) -> Self:
        types = self.database.types(f"(SELECT {expression} FROM {self.relation})")
        added = f"{expression} AS {sql.column(len(self.sql_types))}"
        relation = f"(SELECT *, {added} FROM {self.relation})"
        header = self.header.with_name(name)
        return replace(self, header=header, relation=relation, sql_types=self.sql_types + types)

    def _numbers(self, wanted: Sequence[tuple[int, ColumnType]]) -> list[F64 | None]:
        casts = {}
        for at, (index, each) in enumerate(wanted):
            if _NUMERIC_TYPE.fullmatch(self.sql_types[index]):
                casts[at] = f"coalesce({sql.column(index)}::DOUBLE, 'nan'::DOUBLE)"
            elif self.sql_types[index] == "varchar" and self.rows >= _FEWEST_ROWS_CAST:
                mark = self.decimal.with_hint(each.decimal).assumed
                casts[at] = _plain_number(sql.column(index), mark, each.missing)
        fetched = zip(casts, self._fetch(list(casts.values())), strict=True)
        found = {at: np.asarray(each) for at, each in fetched if not np.ma.is_masked(each)}
        return [found.get(at) for at in range(len(wanted))]

    def _texts(self, wanted: Sequence[tuple[int, ColumnType]]) -> list[Array]:
        cast = "" if self.is_text else "::VARCHAR"  # Even an idle cast takes time to plan.
        found = self._fetch([sql.column(index) + cast for index, _ in wanted])
        for (index, each), cells in zip(wanted, found, strict=True):
            if each.knows_empty_text and self.is_text and np.ma.is_masked(cells):
                warn(
                    f"the empty cells in column {self.header.names[index]!r} of '{self.source}' "
                    "count as missing, but the model also knows '' as a category. Parquet tells "
                    "them apart."
                )
        return found

    def _fetch(self, expressions: list[str]) -> list[Array]:
        return self.database.columns(expressions, self.relation) if expressions else []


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
