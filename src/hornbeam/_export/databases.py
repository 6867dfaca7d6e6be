"""Running an exported query in a temporary database of its own."""

import csv
import io
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from hornbeam._engine import HornbeamError
from hornbeam._export.graph import Description, Input
from hornbeam._export.runtimes import Cells, as_objects, run_program
from hornbeam._export.writers.sql import Options
from hornbeam._export.writers.sql_dialects import PostgreSQL, SQLite

_TYPES = {"text": "text", "date": "timestamp", "time": "interval", "duration": "interval"}
_DEBIAN_SERVERS = Path("/usr/lib/postgresql")


def run_sql(path: Path, model: Description, cells: Cells, options: Options) -> list[Any]:
    """The query's rows, without the columns that it keeps."""
    query, dialect = path.read_bytes().decode(), options.dialect
    columns = {each.name: (each, as_objects(each, cells[each.name])) for each in model.inputs}
    declared = [
        f"{dialect.identifier(x.name)} {_TYPES.get(x.kind, 'float8')}" for x in model.inputs
    ]
    values = [own for _, own in columns.values()]
    for name in dict.fromkeys(options.keep).keys() - columns.keys():
        declared.append(f"{dialect.identifier(name)} text")
        values.append([None] * len(values[0]))
    *scopes, _ = parts = list(map(dialect.identifier, options.table.split(".")))
    table = ".".join(parts)
    create = f"CREATE TABLE {table} ({', '.join(declared)})"
    if isinstance(dialect, SQLite):
        values[: len(columns)] = (_for_sqlite(*each) for each in columns.values())
        rows = _run_sqlite(scopes, create, table, values, query)
    elif isinstance(dialect, PostgreSQL):
        rows = _run_postgresql(scopes, create, table, values, query)
    else:
        rows = _run_duckdb(scopes, create, table, values, query)
    return [row[len(options.keep) :] for row in rows]


def _for_sqlite(column: Input, values: list[Any]) -> list[Any]:
    """It has no types for these, so dates and times are ISO 8601 text, and durations are days."""
    convert: Any = {
        "date": datetime.isoformat,
        "time": lambda since: (datetime.min + since).time().isoformat(),
        "duration": lambda length: length / timedelta(1),
    }.get(column.kind)
    return [None if each is None else convert(each) for each in values] if convert else values


def _run_sqlite(
    scopes: list[str], create: str, table: str, values: list[list[Any]], query: str
) -> list[Any]:
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            for scope in scopes:
                if scope.lower() not in ('"main"', '"temp"'):
                    database.execute(f"ATTACH ':memory:' AS {scope}")
            database.execute(create)
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})"
            database.executemany(insert, zip(*values, strict=True))
            return database.execute(query).fetchall()
        except sqlite3.Error as error:
            raise HornbeamError(f"SQLite {sqlite3.sqlite_version} failed: {error}") from None


def _run_duckdb(
    scopes: list[str], create: str, table: str, values: list[list[Any]], query: str
) -> list[Any]:
    import duckdb
    import pandas as pd

    frame = pd.DataFrame({f"c{at}": each for at, each in enumerate(values)}, dtype=object)
    with closing(duckdb.connect()) as database:
        try:
            if len(scopes) > 1:
                database.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {scopes[0]}")
            if scopes:
                database.execute(f"CREATE SCHEMA IF NOT EXISTS {'.'.join(scopes)}")
            database.execute(f"SET pandas_analyze_sample = {len(frame)}")
            database.execute(create).register("hornbeam_cells", frame)
            database.execute(f"INSERT INTO {table} FROM hornbeam_cells")
            return database.execute(query).fetchall()
        except duckdb.Error as error:
            raise HornbeamError(f"DuckDB failed: {str(error)[:500]}") from None


def _run_postgresql(
    scopes: list[str], create: str, table: str, values: list[list[Any]], query: str
) -> list[Any]:
    def field(cell: Any) -> str:
        if isinstance(cell, timedelta):
            cell = f"{cell / timedelta(seconds=1):f} seconds"
        return "" if cell is None else '"' + str(cell).replace('"', '""') + '"'

    lines = "".join(",".join(map(field, row)) + "\n" for row in zip(*values, strict=True))
    schema = f"CREATE SCHEMA IF NOT EXISTS {scopes[-1]};" if scopes else ""
    with PostgreSQLServer.temporary() as server:
        # Only in the transaction that made a table are its rows stored in the order they come.
        load = f"{schema} {create}; COPY {table} FROM STDIN (FORMAT csv)"
        server.run(lines, f"--command={load}")
        return server.rows(query)[1:]


class PostgreSQLServer:
    """A server that listens only on a Unix socket, in a folder that no other user can enter."""

    def __init__(self, programs: Path, folder: str) -> None:
        self._programs, self._folder = programs, folder
        # Variables such as PGHOSTADDR would send the client to some other server.
        environment = {key: each for key, each in os.environ.items() if not key.startswith("PG")}
        self._options: dict[str, Any] = {"env": environment, "cwd": folder}

    @staticmethod
    def programs() -> Path:
        """The folder of the server's programs, which Debian keeps off the path."""
        initdb = shutil.which("initdb") or max(_DEBIAN_SERVERS.glob("*/bin/initdb"), default=None)
        if initdb is None or os.name != "posix":
            raise HornbeamError("Running this query needs PostgreSQL's server, on Linux or macOS.")
        return Path(initdb).resolve().parent

    @classmethod
    @contextmanager
    def temporary(cls) -> Iterator["PostgreSQLServer"]:
        """Start one, and at the end stop it and delete its data."""
        with tempfile.TemporaryDirectory() as folder:
            server = cls(cls.programs(), folder)
            owner = {}
            if os.geteuid() == 0:  # As which PostgreSQL refuses to run.
                owner = {"user": "nobody"}
                shutil.chown(folder, "nobody")
            settings = "--auth=trust --username=postgres --encoding=UTF8 --no-locale --no-sync"
            server._call("initdb", "--pgdata=data", *settings.split(), **owner)
            with Path(folder, "data", "postgresql.conf").open("a", encoding="utf-8") as file:
                sockets = PostgreSQL().text(folder)
                file.write(f"listen_addresses = ''\nunix_socket_directories = {sockets}\n")
                file.write("port = 5432\nfsync = off\njit = off\n")
            try:
                server._call("pg_ctl", "start", "--pgdata=data", "--log=log", **owner)
                yield server
            finally:
                if Path(folder, "data", "postmaster.pid").exists():
                    server._call("pg_ctl", "stop", "--pgdata=data", "--mode=immediate", **owner)

    def _call(self, program: str, *arguments: str, **options: Any) -> bytes:
        return run_program([str(self._programs / program), *arguments], **self._options, **options)

    def run(self, script: str, *flags: str) -> str:
        """What `psql` prints for some SQL."""
        target = f"--host={self._folder}", "--port=5432", "--username=postgres"
        settings = (
            "--dbname=client_encoding=UTF8",
            "--no-psqlrc",
            "--quiet",
            "--set=ON_ERROR_STOP=1",
        )
        return self._call("psql", *target, *settings, *flags, input=script.encode()).decode()

    def rows(self, query: str) -> list[list[str]]:
        """A query's headings and then its rows, as text."""
        return list(csv.reader(io.StringIO(self.run(query, "--csv"), newline="")))
