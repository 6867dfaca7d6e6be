"""Parquet files."""

import re
from pathlib import Path

import duckdb

from hornbeam._engine import HornbeamError
from hornbeam._tabular.formats import cells, sql
from hornbeam._tabular.formats.header import Header
from hornbeam._tabular.formats.table import Table

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(connection: duckdb.DuckDBPyConnection, path: Path, name: str) -> Table:
    names = _column_names(connection, path)
    columns = ", ".join(cells.column(index) for index in range(len(names)))
    connection.execute(
        f"CREATE VIEW {cells.VIEW} ({columns}) AS "
        f"FROM read_parquet({sql.file(path)}, hive_partitioning=false)"
    )
    [(rows,)] = connection.sql(f"SELECT count(*) FROM {cells.VIEW}").fetchall()
    if not rows:
        raise HornbeamError(f"'{name}' has no rows.")
    header = Header(name, ["" if _PANDAS_INDEX.fullmatch(each) else each for each in names])
    table = Table(connection, header, rows, decimal=None)
    table.parquet = path
    return table


def _column_names(connection: duckdb.DuckDBPyConnection, path: Path) -> list[str]:
    """The names as stored: in a query, DuckDB renames one of `x` and `X`."""
    schema = connection.sql(f"SELECT name, num_children FROM parquet_schema({sql.file(path)})")
    names, nested = [], 0
    for name, children in schema.fetchall()[1:]:  # Depth first, from the root.
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children or 0
    return names
