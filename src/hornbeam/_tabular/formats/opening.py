"""Choosing the reader for a file."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hornbeam._engine import HornbeamError, warn
from hornbeam._extras import needing_extras
from hornbeam._tabular.formats import sql
from hornbeam._tabular.formats.compression import format_suffix, plain_bytes, plain_text
from hornbeam._tabular.formats.delimited import read_delimited
from hornbeam._tabular.formats.dialect import Dialect
from hornbeam._tabular.formats.libsvm import SparseTable, looks_like_libsvm, read_libsvm
from hornbeam._tabular.formats.parquet import is_parquet, read_parquet
from hornbeam._tabular.formats.root_names import split_root_name
from hornbeam._tabular.formats.sql_table import SqlTable
from hornbeam._tabular.formats.table import Table

if TYPE_CHECKING:
    from hornbeam._tabular.formats.root import RootTable

_PARQUET = {".parquet", ".parq", ".pq"}
_LIBSVM = {".libsvm", ".svm", ".svmlight"}
_DELIMITED = {".csv", ".tsv"}
_UNREADABLE = {
    *(".xlsx", ".xls", ".xlsm", ".xlsb", ".ods", ".tar", ".tgz", ".json", ".jsonl", ".ubj"),
    *(".feather", ".arrow", ".orc", ".avro", ".h5", ".hdf5", ".npy", ".npz", ".pkl", ".sqlite"),
    *(".duckdb", ".dta", ".sav", ".sas7bdat", ".rds", ".rdata"),
}


@contextmanager
def open_table(
    path: str | os.PathLike[str], dialect: Dialect | None = None
) -> Iterator[Table | SparseTable]:
    """Open a data file. A `Table` reads its columns on demand, so only inside the block."""
    name, dialect = os.fspath(path), dialect or Dialect()
    if split_root_name(name):
        with open_root(name, dialect) as tree:
            yield tree
        return
    with sql.open_database(name) as database:
        found = open_file(database, dialect)
        if isinstance(found, Table):
            yield found
        else:
            with found.open("rb") as lines:
                yield read_libsvm(lines, database.source)


def open_root(name: str, dialect: Dialect) -> AbstractContextManager["RootTable"]:
    """Open a name such as `file.root:Events` as a table of all the tree's entries."""
    with needing_extras("Reading a ROOT file"):
        from hornbeam._tabular.formats.root import open_tree

    _warn_unused(dialect, "", name, "ROOT")
    return open_tree(name)


def open_file(database: sql.Database, dialect: Dialect) -> SqlTable | Path:
    """The database's file as a table or, if it is in libsvm's format, the path of its text."""
    name = database.source
    path = Path(name).expanduser()
    if not path.exists():
        raise HornbeamError(f"there is no file '{name}'.")
    if path.is_dir():
        raise HornbeamError(f"'{name}' is a folder. Name one file in it.")
    suffix = format_suffix(path)
    if suffix in _UNREADABLE:
        raise HornbeamError(
            f"cannot read '{name}': {suffix} is not a format that hornbeam reads. "
            "Give it a CSV, TSV, Parquet, ROOT or libsvm file."
        )
    if (is_plain := is_parquet(path)) or suffix in _PARQUET:
        _warn_unused(dialect, "--decimal", name, "Parquet")
        stored = path if is_plain else plain_bytes(database, path)
        return read_parquet(database, stored, dialect.decimal)
    text = plain_text(database, path, dialect.encoding)
    if suffix in _LIBSVM or (suffix not in _DELIMITED and looks_like_libsvm(text)):
        _warn_unused(dialect, "--encoding", name, "libsvm")
        return text
    return read_delimited(database, text, dialect)


def _warn_unused(dialect: Dialect, used: str, name: str, file_format: str) -> None:
    for flag in dialect.flags():
        if flag != used:
            warn(f"{flag} has no effect on '{name}', which is a {file_format} file.")
