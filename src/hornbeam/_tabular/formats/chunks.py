"""A file, a folder or a pattern as a series of tables, each of which fits in memory."""

import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import duckdb

from hornbeam._engine import HornbeamError, within
from hornbeam._tabular.formats import cells, sql
from hornbeam._tabular.formats.delimited import Dialect
from hornbeam._tabular.formats.libsvm import SparseTable, read_libsvm
from hornbeam._tabular.formats.opening import read_file, workspace
from hornbeam._tabular.formats.table import Table

T = TypeVar("T")

_BYTES_PER_CELL = 400  # A cell of text is a Python object, and reading copies it several times.
_MOST_CELLS = 2**23
_BYTES_PER_ENTRY = 10  # In a libsvm file.
_LEAST_DUCKDB_BYTES = 2**28


def _in_counting_order(name: str) -> list[str | int]:
    """So that `part.2` comes before `part.10`."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", name))]


def files_in(given: str) -> list[str]:
    """A name that is neither a folder nor a pattern is left for the reader to find."""
    path = Path(given).expanduser()
    if path.is_dir():
        # Spark and Dask leave _SUCCESS, _metadata and hidden checksums beside the data.
        found = [each for each in path.iterdir() if not each.name.startswith((".", "_"))]
    elif not path.exists() and glob.has_magic(given):
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    else:
        return [given]
    for folder in filter(Path.is_dir, found) if path.is_dir() else ():
        raise HornbeamError(
            f"'{given}' holds the folder '{folder.name}'. To read the files within, give a "
            f"pattern in quotes, such as '{path / '**' / '*.parquet'}'."
        )
    if not (files := [str(each) for each in found if not each.is_dir()]):
        raise HornbeamError(f"there are no files in '{given}'.")
    return sorted(files, key=_in_counting_order)


def _runs_of_lines(text: Path, name: str, most_cells: int) -> Iterator[SparseTable]:
    first, is_empty = 1, True
    with text.open("rb") as file:
        while lines := file.readlines(most_cells * _BYTES_PER_ENTRY):
            if any(line.partition(b"#")[0].strip() for line in lines):
                yield replace(read_libsvm(lines, name, first), is_whole=False)
                is_empty = False
            first += len(lines)
    if is_empty:
        raise HornbeamError(f"'{name}' is empty.")


def _runs_of_rows(
    connection: duckdb.DuckDBPyConnection, table: Table, scratch: Path, most_cells: int
) -> Iterator[Table]:
    """Only Parquet can be entered at any row, so text is first copied to that, as text."""
    width, rows, stored = len(table.header.names), table.rows, table.parquet
    step = max(1, most_cells // width)
    if rows <= step:
        yield table.part(connection, rows)
        return
    if stored is None:
        stored = scratch / "cells.parquet"
        connection.execute(f"COPY {cells.VIEW} TO {sql.literal(str(stored))} (format parquet)")
    columns = ", ".join(map(cells.column, range(width)))
    source = f"read_parquet({sql.file(stored)}, hive_partitioning=false, file_row_number=true)"
    for start in range(0, rows, step):
        connection.execute(
            f"CREATE OR REPLACE VIEW {cells.VIEW} AS SELECT {columns} FROM {source} "
            f"AS numbered({columns}, n) WHERE n >= {start} AND n < {start + step}"
        )
        yield (table := table.part(connection, min(step, rows - start)))


def map_pieces(
    read: Callable[[Table | SparseTable], T], name: str, dialect: Dialect, memory: int | None
) -> Iterator[T]:
    """What `read` makes of each run of a file's rows. Without `memory`, the file is one run."""
    most_cells = min(_MOST_CELLS, 1 + memory // _BYTES_PER_CELL) if memory else 2**58
    with workspace(name) as (connection, scratch):
        if memory:
            connection.execute(f"SET memory_limit = '{max(memory // 4, _LEAST_DUCKDB_BYTES)}B'")
        found = read_file(connection, name, dialect, scratch)
        tables = (
            _runs_of_rows(connection, found, scratch, most_cells)
            if isinstance(found, Table)
            else _runs_of_lines(found, name, most_cells)
        )
        first = 1
        for table in tables:
            with within(f"the rows from {first:,} on" * (first > 1)):
                result = read(table)
            yield result
            first += table.rows
