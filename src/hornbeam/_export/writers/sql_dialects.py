"""What differs between databases: literals, names, and reading a column as a number or as text."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from hornbeam._engine import Array, HornbeamError
from hornbeam._export.graph import Input, Label
from hornbeam._export.writers.source import spelled, wrapped


class Dialect:
    """DuckDB's SQL, from which the others differ in places."""

    name = "DuckDB"
    double = "DOUBLE"
    greatest, least = "greatest", "least"
    most_columns = 2**31
    ignores_case = True  # In names, quoted or not.
    joins_trees = True  # In place of CASE expressions.
    fence = ""
    """Ends a subquery, so that its expressions are not copied to each place that reads them."""

    collation = ""
    """Makes a comparison of text exact."""

    note = ""

    def identifier(self, name: str) -> str:
        if not name:
            raise HornbeamError("SQL cannot spell a name that is empty.")
        return '"' + _without_nul(name).replace('"', '""') + '"'

    def text(self, text: str) -> str:
        return "'" + _without_nul(text).replace("'", "''") + "'"

    def label(self, label: Label) -> str:
        return self.text(label) if isinstance(label, str) else str(label).upper()

    def near(self, digits: str) -> str:
        """A double that may differ from these digits in its last bit."""
        return digits if "e" in digits else f"{digits}e0"

    def number(self, number: float) -> str:
        """This very double, which may be put beside any operator."""
        if math.isnan(number):
            return f"CAST(NULL AS {self.double})"
        if math.isinf(number):
            return f"CAST('{number}' AS {self.double})"
        literal = self.near(repr(number))
        return f"({literal})" if literal.startswith("-") else literal

    def read(self, column: Input, cell: str) -> str:
        """A cell as text, or as a double with NULL for a missing value."""
        if column.kind == "text":
            return f"CAST({cell} AS TEXT)"
        is_temporal = column.kind in ("date", "time", "duration")
        return self._days(column, cell) if is_temporal else self._number_in(column, cell)

    def float32(self, number: str) -> str:
        """The double that is nearest in float32, by arithmetic that every database has.

        SQLite has no float32, and a cast elsewhere refuses some numbers. A difference from 2^29
        times a double keeps 24 of its bits, and a sum with `shift` keeps those of a subnormal.
        """
        shift, scaled = self.number(1.5 * 2.0 ** (52 - 149)), f"{number} * {2**29}"
        return (
            f"CASE WHEN abs({number}) < 1.1754943e-38 THEN {number} + {shift} - {shift} "
            f"WHEN abs({number}) > 1e39 THEN {number} ELSE {scaled} - ({scaled} - {number}) END"
        )

    def constants(self, name: str, columns: Mapping[str, Array], keys: Sequence[str] = ()) -> str:
        """The definition of a table of text and doubles, in which `keys` tell the rows apart.

        Whole numbers and float32 are exact.
        """
        lists = []
        for heading, values in columns.items():
            if values.dtype == object:
                cells = wrapped(map(self.text, values), ", ", "  ").removesuffix(",")
                lists.append(f"unnest([\n{cells}]) AS {heading}")
            else:
                item_type = "FLOAT" if values.dtype == np.float32 else "DOUBLE"
                lists.append(f"{unnested(_nullable(values), item_type)}::DOUBLE AS {heading}")
        return f"{name} AS MATERIALIZED (SELECT\n" + ",\n".join(lists) + ")"

    def _number_in(self, column: Input, cell: str) -> str:
        return f"nullif(CAST({cell} AS DOUBLE), 'NaN')"

    def _days(self, column: Input, cell: str) -> str:
        return f"epoch({cell}) / 86400e0"


class PostgreSQL(Dialect):
    name = "PostgreSQL"
    double = "float8"
    most_columns = 1600
    ignores_case = False
    joins_trees = False
    fence = "OFFSET 0"
    collation = ' COLLATE "C"'
    note = "-- Run it after SET jit = off, since compiling it takes far longer than running it.\n"

    def text(self, text: str) -> str:
        """A backslash in a plain string would depend on `standard_conforming_strings`."""
        literal = super().text(text)
        return "E" + literal.replace("\\", "\\\\") if "\\" in text else literal

    def near(self, digits: str) -> str:
        return f"{digits}::float8"

    def constants(self, name: str, columns: Mapping[str, Array], keys: Sequence[str] = ()) -> str:
        """Arrays plan far faster than VALUES. DISTINCT tells the planner that keys are unique."""
        arrays = []
        for values in columns.values():
            if values.dtype == object:
                items = ['"' + re.sub(r'["\\]', r"\\\g<0>", each) + '"' for each in values]
                item_type = "text"
            else:
                items, item_type = (
                    _nullable(values),
                    "real" if values.dtype == np.float32 else "float8",
                )
            array = self.text("{\n" + wrapped(items, ",", "").removesuffix(",") + "}")
            arrays.append(f"{array}::{item_type}[]" + ("::float8[]" if item_type == "real" else ""))
        distinct = f"DISTINCT ON ({', '.join(keys)}) " if keys else ""
        rows = f"unnest({', '.join(arrays)}) AS cells ({', '.join(columns)})"
        return f"{name} AS (SELECT {distinct}* FROM {rows})"

    def _number_in(self, column: Input, cell: str) -> str:
        """A boolean has no cast to a double, so each type goes by way of its text."""
        by_type = (
            f"CASE pg_typeof({cell}) WHEN 'boolean'::regtype THEN {cell}::text::boolean::int "
            f"WHEN 'real'::regtype THEN {cell}::text::real ELSE {cell}::text::float8 END"
        )
        return f"nullif({by_type}, 'NaN')"

    def _days(self, column: Input, cell: str) -> str:
        return f"extract(epoch FROM {cell})::float8 / 86400"


class SQLite(Dialect):
    name = "SQLite"
    double = "REAL"
    greatest, least = "max", "min"
    most_columns = 2000
    joins_trees = False
    fence = "LIMIT -1 OFFSET 0"
    collation = " COLLATE BINARY"

    def near(self, digits: str) -> str:
        return digits

    def number(self, number: float) -> str:
        """SQLite may read decimals one bit off, so any that is not exact becomes a fraction."""
        if math.isinf(number):
            return "9e999" if number > 0 else "(-9e999)"
        if math.isnan(number) or (
            Decimal(repr(number)) == Decimal(number) and "e" not in repr(number)
        ):
            return super().number(number)
        fraction, exponent = math.frexp(number)
        numerator, denominator = fraction.as_integer_ratio()
        return f"({numerator} * pow(2, {exponent - denominator.bit_length() + 1}))"

    def constants(self, name: str, columns: Mapping[str, Array], keys: Sequence[str] = ()) -> str:
        cells, selected = [], []
        for at, values in enumerate(columns.values(), 1):
            if values.dtype == object:
                cells.append(list(map(self.text, values)))
            else:
                cells.append([each.replace("inf", "9e999") for each in _nullable(values)])
            is_single = values.dtype == np.float32
            selected.append(self.float32(f"column{at}") if is_single else f"column{at}")
        rows = wrapped((f"({','.join(row)})" for row in zip(*cells, strict=True)), ", ", "  ")
        query = f"SELECT {', '.join(selected)} FROM (VALUES\n{rows.removesuffix(',')})"
        return f"{name} ({', '.join(columns)}) AS MATERIALIZED ({query})"

    def _number_in(self, column: Input, cell: str) -> str:
        """Any column may hold text, which a bare cast would turn into 0."""
        is_number = f"{cell} = CAST({cell} AS NUMERIC)"
        return self._checked(column, cell, is_number, f"CAST({cell} AS REAL)", "numbers")

    def _days(self, column: Input, cell: str) -> str:
        if column.kind == "duration":
            return self._number_in(column, cell)
        origin = "1970-01-01" if column.kind == "date" else "00:00"
        days = f"round((julianday({cell}) - julianday('{origin}')) * 86400000) / 86400000"
        pattern = "????-??-??*" if column.kind == "date" else "??:??*"
        is_iso = f"{cell} GLOB '{pattern}' AND julianday({cell}) IS NOT NULL"
        return self._checked(column, cell, is_iso, days, f"{column.kind}s as ISO 8601 text")

    def _checked(self, column: Input, cell: str, is_valid: str, value: str, expected: str) -> str:
        """A query has no way to raise an error, but a malformed JSON path is quoted in one."""
        message = self.text(f"column {column.name} must hold {expected}, not ")
        return (
            f"CASE WHEN {is_valid} THEN {value} "
            f"WHEN {cell} <> '' THEN json_extract('{{}}', {message} || {cell}) END"
        )


def unnested(items: list[str], item_type: str) -> str:
    """A column in DuckDB. One string is read far faster than a literal for each cell."""
    return f"unnest(CAST('[\n{wrapped(items, ',', '').removesuffix(',')}]' AS {item_type}[]))"


def _nullable(numbers: Array) -> list[str]:
    return [each.replace("nan", "NULL") for each in spelled(numbers)]


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise HornbeamError(f"SQL cannot spell {text!r}, which has a NUL character.")
    return text


DIALECTS = {"duckdb": Dialect(), "sqlite": SQLite(), "postgresql": PostgreSQL()}
