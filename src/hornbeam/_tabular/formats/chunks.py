"""A file, a folder or a pattern as a series of chunks, each of which fits in memory."""

import glob
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from hornbeam._engine import HornbeamError, within
from hornbeam._tabular.formats import sql
from hornbeam._tabular.formats.dialect import Dialect
from hornbeam._tabular.formats.libsvm import SparseTable, read_libsvm
from hornbeam._tabular.formats.opening import open_file, open_root, open_table
from hornbeam._tabular.formats.root_names import split_root_name
from hornbeam._tabular.formats.sql_table import SqlTable
from hornbeam._tabular.formats.table import Table

T = TypeVar("T")

_BYTES_PER_CELL = 400  # A cell of text is a Python object, and reading copies it several times.
_MOST_CELLS = 2**23
_BYTES_PER_ENTRY = 10  # In a libsvm file.
_LEAST_DUCKDB_BYTES = 2**28


def files_in(given: str) -> list[str]:
    """The files of a folder or a pattern, in natural order. Any other name stands for itself.

    A tree's name after a pattern, as in `*.root:Events`, goes with each file.
    """
    file, tree = split_root_name(given) or (given, "")
    return [f"{each}:{tree}" if tree else each for each in _expanded(file)]


def paths_in(*given: str | None) -> list[str]:
    """The paths of all the files that these names stand for, without the names of any trees."""
    files = [name for each in given if each is not None for name in files_in(each)]
    return [(split_root_name(name) or (name,))[0] for name in files]


def _expanded(given: str) -> list[str]:
    path = Path(given).expanduser()
    if path.is_dir():
        # Spark and Dask leave _SUCCESS, _metadata and hidden checksums beside the data.
        found = [each for each in path.iterdir() if not each.name.startswith((".", "_"))]
        if folders := [each.name for each in found if each.is_dir()]:
            raise HornbeamError(
                f"'{given}' holds the folder '{folders[0]}'. To read the files within, give a "
                f"pattern in quotes, such as '{path / '**' / '*.parquet'}'."
            )
    elif not path.exists() and glob.has_magic(given):
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    else:
        return [given]
    if not (files := [str(each) for each in found if not each.is_dir()]):
        raise HornbeamError(f"there are no files in '{given}'.")
    return sorted(files, key=_natural_order)


def _natural_order(name: str) -> list[str | int]:
    """A sort key under which `part.2` comes before `part.10`."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", name))]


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
        raise HornbeamError(f"'{name}' is empty.")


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
        yield replace(table, relation=relation, rows=min(step, table.rows - start))
