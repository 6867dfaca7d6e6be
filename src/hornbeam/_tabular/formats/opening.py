"""Choosing the reader for a file."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from hornbeam._engine import HornbeamError, warn
from hornbeam._tabular.formats import sql
from hornbeam._tabular.formats.delimited import Dialect, read_delimited
from hornbeam._tabular.formats.libsvm import SparseTable, looks_like_libsvm, read_libsvm
from hornbeam._tabular.formats.parquet import read_parquet
from hornbeam._tabular.formats.table import Table
from hornbeam._tabular.formats.unpack import format_suffix, plain_bytes, plain_text

_PARQUET = {".parquet", ".parq", ".pq"}
_LIBSVM = {".libsvm", ".svm", ".svmlight"}
_DELIMITED = {".csv", ".tsv"}
_UNREADABLE = {".xlsx", ".xls", ".ods", ".tar", ".tgz", ".json", ".jsonl", ".ubj"}


@contextmanager
def workspace(name: str) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """A connection and a scratch folder, for reading that file."""
    with (
        tempfile.TemporaryDirectory(prefix="hornbeam-") as folder,
        sql.connect(Path(folder)) as connection,
    ):
        try:
            yield connection, Path(folder)
        except duckdb.Error as error:
            raise HornbeamError(f"cannot read '{name}': {sql.cause(error)}") from error


@contextmanager
def open_table(
    path: str | os.PathLike[str], dialect: Dialect | None = None
) -> Iterator[Table | SparseTable]:
    """Open a data file. A `Table` reads its columns on demand, so only inside the block."""
    name = os.fspath(path)
    with workspace(name) as (connection, scratch):
        found = read_file(connection, name, dialect or Dialect(), scratch)
        if isinstance(found, Table):
            yield found
        else:
            with found.open("rb") as lines:
                yield read_libsvm(lines, name)


def read_file(
    connection: duckdb.DuckDBPyConnection, name: str, dialect: Dialect, scratch: Path
) -> Table | Path:
    """A table, or else where the plain text of a libsvm file is."""
    source = Path(name).expanduser()
    if not source.exists():
        raise HornbeamError(f"there is no file '{name}'.")
    if source.is_dir():
        raise HornbeamError(f"'{name}' is a folder. Name one file in it.")
    suffix = format_suffix(source)
    if suffix in _UNREADABLE:
        raise HornbeamError(
            f"cannot read '{name}': {suffix} is not a format that hornbeam reads. "
            "Give it a CSV, TSV, Parquet or libsvm file."
        )
    if suffix in _PARQUET:
        _warn_unused(dialect.flags(), name, "Parquet")
        return read_parquet(connection, plain_bytes(connection, source, scratch), name)
    text = plain_text(connection, source, scratch, dialect.encoding)
    if suffix in _LIBSVM or (suffix not in _DELIMITED and looks_like_libsvm(text)):
        _warn_unused([flag for flag in dialect.flags() if flag != "--encoding"], name, "libsvm")
        return text
    return read_delimited(connection, text, name, dialect)


def _warn_unused(flags: list[str], name: str, kind: str) -> None:
    for flag in flags:
        warn(f"{flag} has no effect on '{name}', which is a {kind} file.")
