"""Parquet files."""

import os
import re
from pathlib import Path

from hornbeam._tabular.formats import sql
from hornbeam._tabular.formats.header import Header
from hornbeam._tabular.formats.numbers import DecimalMark
from hornbeam._tabular.formats.sql_table import SqlTable
from hornbeam._tabular.formats.table import NoRowsError

_MAGIC = b"PAR1"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def is_parquet(path: Path) -> bool:
    """Whether a file has Parquet's mark at both ends. Hive names one `000000_0`."""
    if not path.is_file() or path.stat().st_size < 2 * len(_MAGIC):
        return False
    with path.open("rb") as file:
        start = file.read(len(_MAGIC))
        file.seek(-len(_MAGIC), os.SEEK_END)
        return start == file.read() == _MAGIC


def read_parquet(database: sql.Database, path: Path, decimal: str | None) -> SqlTable:
    """Open a Parquet file as a table. `decimal` is for any numbers that it stores as text."""
    names = _column_names(database, path)
    scan = f"read_parquet({sql.file(path)}, hive_partitioning=false)"
    relation = f"{scan} AS stored({sql.columns(len(names))})"
    [(rows,)] = database.rows(f"SELECT count(*) FROM {scan}")
    if not rows:
        raise NoRowsError(f"'{database.source}' has no rows.")
    header = Header(database.source, ["" if _PANDAS_INDEX.fullmatch(x) else x for x in names])
    mark = DecimalMark(decimal, is_given=decimal is not None)
    return SqlTable(
        header=header,
        rows=rows,
        decimal=mark,
        database=database,
        relation=relation,
        sql_types=database.types(scan),
        parquet=path,
    )


def _column_names(database: sql.Database, path: Path) -> list[str]:
    """The names as stored: in a query, DuckDB renames one of `x` and `X`."""
    fields = database.rows(f"SELECT name, num_children FROM parquet_schema({sql.file(path)})")
    names, nested = [], 0
    for name, children in fields[1:]:  # Depth first, from the root.
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children or 0
    return names
