"""Running queries in DuckDB, with users' text kept as text and none of DuckDB's messages shown."""

import errno
import glob
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hornbeam._engine import Array, HornbeamError

_SYSTEM_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.EIO)


class UnreadableFileError(HornbeamError):
    """A file that DuckDB cannot parse."""


class Database:
    """A DuckDB connection and a scratch folder, for the work on the file named `source`."""

    def __init__(self, connection: Any, scratch: Path, source: str) -> None:
        self.connection, self.scratch, self.source = connection, scratch, source

    def rows(self, query: str) -> list[Any]:
        """Run a statement, and return any rows as tuples."""
        with self._own_errors():
            return list(self.connection.execute(query).fetchall())

    def columns(self, expressions: Sequence[str], relation: str) -> list[Array]:
        """Each expression's values over the relation, as an array that is masked at NULL."""
        select = ", ".join(f"{each} AS v{at}" for at, each in enumerate(expressions))
        with self._own_errors():
            found = self.connection.execute(f"SELECT {select} FROM {relation}").fetchnumpy()
        return list(found.values())

    def types(self, relation: str) -> list[str]:
        """The name of each column's type, such as `double` or `list`."""
        with self._own_errors():
            return [each.id for each in self.connection.sql(f"FROM {relation}").types]

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except (duckdb.Error, RuntimeError) as error:
            if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            raise self._explain(str(error)) from None

    def _explain(self, message: str) -> Exception:
        for number in _SYSTEM_ERRORS:
            if found := re.search(rf'"([^"]+)": {os.strerror(number)}', message):
                return OSError(number, os.strerror(number), found[1])
        return UnreadableFileError(
            f"cannot read '{self.source}': it is damaged, cut short, or not in the format that "
            "its name says."
        )


@contextmanager
def open_database(source: str) -> Iterator[Database]:
    """A database in memory, and a scratch folder that is removed with it."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="hornbeam-") as folder:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "temp_directory": str(Path(folder, "spill")),
        }
        with duckdb.connect(config=config) as connection:
            database = Database(connection, Path(folder), source)
            # DuckDB draws its bar on standard output, where the results go.
            database.rows("SET enable_progress_bar = false")
            # These take seconds over a thousand columns, and gain nothing here.
            database.rows("SET disabled_optimizers = 'common_subexpressions,in_clause'")
            yield database


def column(index: int) -> str:
    """A column's name in queries. It goes by position, so no user's text is ever an identifier."""
    return f"c{index}"


def columns(width: int) -> str:
    """The names of all columns, as a list in SQL."""
    return ", ".join(map(column, range(width)))


def literal(text: str) -> str:
    """Quote a string, for the places in a query that take no bound parameter."""
    return "'" + text.replace("'", "''") + "'"


def file(path: Path) -> str:
    """Name exactly this file: DuckDB would read `runs[1].csv` as a pattern."""
    return literal(glob.escape(str(path.absolute())))
