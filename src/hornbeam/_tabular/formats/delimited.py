"""CSV and TSV files."""

from dataclasses import asdict, dataclass
from pathlib import Path

import duckdb

from hornbeam._engine import HornbeamError, warn
from hornbeam._tabular.formats import cells, sql
from hornbeam._tabular.formats.header import Header
from hornbeam._tabular.formats.table import Table

# Left free, DuckDB takes apostrophes for quotes and a row that starts with #N/A for a comment.
_RFC_4180 = """quote='"', escape='"', comment='', hive_partitioning=false"""
_LONGEST_TITLE = 30


@dataclass(frozen=True)
class Dialect:
    """How a text file is written. What is None is left to the reader."""

    sep: str | None = None
    decimal: str | None = None
    skip: int | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise HornbeamError(f"--sep takes one character, such as ';', not {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise HornbeamError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.skip is not None and self.skip < 0:
            raise HornbeamError(f"--skip takes a number of lines, 0 or more, not {self.skip}.")

    def flags(self) -> list[str]:
        return [f"--{name}" for name, value in asdict(self).items() if value is not None]


def read_delimited(
    connection: duckdb.DuckDBPyConnection, text: Path, name: str, dialect: Dialect
) -> Table:
    with text.open(encoding="utf-8") as lines:
        if not any(line.strip() for at, line in enumerate(lines) if at >= (dialect.skip or 0)):
            below = f" below line {dialect.skip}" if dialect.skip else ""
            raise HornbeamError(f"'{name}' is empty{below}.")
    sep, skip, width = _sniff(connection, text, dialect)
    columns = ", ".join(f"{cells.column(index)}: 'VARCHAR'" for index in range(width))
    scan = (
        f"read_csv({sql.file(text)}, auto_detect=false, header=false, delim={sql.literal(sep)}, "
        f"skip={skip}, columns={{{columns}}}, {_RFC_4180})"
    )
    advice = (
        f"Line {skip + 1} was read as the header, split at {sep!r}. If that is wrong, pass --skip "
        "with the number of lines above the header, or --sep with the separator."
    )
    filled = " OR ".join(f"{cells.trimmed(cells.column(index))} <> ''" for index in range(width))
    try:
        [(total, kept)] = connection.sql(
            f"SELECT count(*), count(*) FILTER ({filled}) FROM {scan}"
        ).fetchall()
    except duckdb.InvalidInputException as error:
        raise HornbeamError(f"cannot read '{name}': {sql.cause(error)} {advice}") from error
    if kept < 2:
        raise HornbeamError(f"'{name}' has no rows below its header. {advice}")
    if skip and dialect.skip is None:
        warn(f"'{name}': skipped {skip:,} line(s) above the header.")
    if kept < total:
        warn(f"'{name}': skipped {total - kept:,} empty row(s).")
        scan += f" WHERE {filled}"
    [names] = connection.sql(f"FROM {scan} LIMIT 1").fetchall()
    connection.execute(f"CREATE VIEW {cells.VIEW} AS FROM {scan} OFFSET 1")
    header = Header(name, [cell or "" for cell in names], advice)
    return Table(connection, header, kept - 1, dialect.decimal)


def _sniff(
    connection: duckdb.DuckDBPyConnection, text: Path, dialect: Dialect
) -> tuple[str, int, int]:
    """DuckDB's view of the separator, the lines above the header and the number of columns."""
    options = f"all_varchar=true, {_RFC_4180}"
    if dialect.sep is not None:
        options += f", delim={sql.literal(dialect.sep)}"
    if dialect.skip is not None:
        options += f", skip={dialect.skip}"
    query = f"SELECT Delimiter, SkipRows, len(Columns) FROM sniff_csv({sql.file(text)}, {options}"
    # Only the strict sniffer sees a title. But it explains away one ragged row by skipping every
    # row above it, or by finding a single column; the lenient one leaves that row to be named.
    try:
        [(sep, skip, width)] = connection.sql(f"{query})").fetchall()
        if width > 1 and dialect.skip is None and skip <= _LONGEST_TITLE:
            return sep, skip, width
    except duckdb.InvalidInputException:
        pass
    [(sep, skip, width)] = connection.sql(f"{query}, ignore_errors=true)").fetchall()
    return sep, skip, width
