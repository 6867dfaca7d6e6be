"""A file as a series of chunks, each of which fits in memory."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from hornbeam._engine import within
from hornbeam._tabular.formats import sql
from hornbeam._tabular.formats.dialect import Dialect
from hornbeam._tabular.formats.libsvm import SparseTable, read_libsvm
from hornbeam._tabular.formats.opening import open_file, open_root, open_table
from hornbeam._tabular.formats.root_names import split_root_name
from hornbeam._tabular.formats.sql_table import SqlTable
from hornbeam._tabular.formats.table import NoRowsError, Table

T = TypeVar("T")

_BYTES_PER_CELL = 400  # A cell of text is a Python object, and reading copies it several times.
_MOST_CELLS = 2**23
_BYTES_PER_ENTRY = 10  # In a libsvm file.
_LEAST_DUCKDB_BYTES = 2**28


def map_chunks(
    read: Callable[[Table | SparseTable], T], name: str, dialect: Dialect, memory: int | None
) -> Generator[T, None, None]:
    """Apply `read` to each chunk of a file's rows. Without `memory`, the file is one chunk."""
    if memory is None:
        with open_table(name, dialect) as table:
            result = read(table)
        yield result
        return
    first = 1
    with closing(_chunks(name, dialect, memory)) as chunks:
        for chunk in chunks:
            with within(f"the rows from {first:,} on" if first > 1 else ""):
                result = read(chunk)
            yield result
            first += chunk.rows


def _chunks(name: str, dialect: Dialect, memory: int) -> Generator[Table | SparseTable, None, None]:
    most_cells = min(_MOST_CELLS, 1 + memory // _BYTES_PER_CELL)
    if split_root_name(name):
        with open_root(name, dialect) as tree:
            yield from tree.chunks(most_cells)
        return
    with sql.open_database(name) as database:
        database.rows(f"SET memory_limit = '{max(memory // 4, _LEAST_DUCKDB_BYTES)}B'")
        found = open_file(database, dialect)
        if isinstance(found, Table):
            yield from _table_chunks(found, most_cells)
        else:
            yield from _libsvm_chunks(found, name, most_cells)


def _libsvm_chunks(text: Path, name: str, most_cells: int) -> Iterator[SparseTable]:
    first_line, is_empty = 1, True
    with text.open("rb") as file:
        while lines := file.readlines(most_cells * _BYTES_PER_ENTRY):
            if any(line.partition(b"#")[0].strip() for line in lines):
                yield read_libsvm(lines, name, first_line)
                is_empty = False
            first_line += len(lines)
    if is_empty:
        raise NoRowsError(f"'{name}' is empty.")


def _table_chunks(table: SqlTable, most_cells: int) -> Iterator[Table]:
    """Split a table into chunks. Text is first copied to Parquet, to be read from any row."""
    width, stored = len(table.header.names), table.parquet
    step = max(1, most_cells // width)
    if table.rows <= step:
        yield table
        return
    if stored is None:
        stored = table.database.scratch / "cells.parquet"
        destination = sql.literal(str(stored))
        table.database.rows(f"COPY (FROM {table.relation}) TO {destination} (format parquet)")
    scan = f"read_parquet({sql.file(stored)}, hive_partitioning=false, file_row_number=true)"
    numbered = f"{scan} AS numbered({sql.columns(width)}, n)"
    for start in range(0, table.rows, step):
        relation = f"(FROM {numbered} WHERE n >= {start} AND n < {start + step})"
        yield replace(table, relation=relation, rows=min(step, table.rows - start), is_whole=False)
