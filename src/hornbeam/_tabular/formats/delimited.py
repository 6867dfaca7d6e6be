"""CSV and TSV files."""

import csv
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hornbeam._engine import PADDING, HornbeamError, warn
from hornbeam._tabular.formats import sql
from hornbeam._tabular.formats.dialect import Dialect, TextLayout, detect_layout
from hornbeam._tabular.formats.header import Header, looks_like_data
from hornbeam._tabular.formats.numbers import DecimalMark, detect_decimal_mark
from hornbeam._tabular.formats.sql_table import SqlTable
from hornbeam._tabular.formats.table import NoRowsError


def read_delimited(database: sql.Database, text: Path, dialect: Dialect) -> SqlTable:
    """Open the scratch copy of a text file as a table of strings, whose rows have one width."""
    name, layout = database.source, detect_layout(text, dialect)
    with text.open(encoding="utf-8") as lines:
        if not any(line.strip() for at, line in enumerate(lines) if at >= layout.skip):
            below = f" below line {dialect.skip}" if dialect.skip else ""
            raise NoRowsError(f"'{name}' is empty{below}.")
    advice = (
        f"Line {layout.skip + 1} was read as the header, split at {layout.sep!r}. If that is "
        "wrong, pass --skip with the number of lines above the header, or --sep with the separator."
    )
    names, *sample = layout.sample(text) or [[""]]
    is_data = dialect.skip is None and looks_like_data(names, sample)
    header = Header(name, names, is_data, advice)
    _blank_quotes(text, layout.skip)
    relation, rows = _parse(database, text, layout, len(names), advice)
    if is_data and not rows:
        raise HornbeamError(header.no_header)
    if not rows:
        raise NoRowsError(f"'{name}' has no rows below its header. {advice}")
    if layout.skip and dialect.skip is None:
        warn(f"'{name}': skipped {layout.skip:,} line(s) above the header.")
    if dialect.decimal:
        decimal = DecimalMark(dialect.decimal, is_given=True, sep=layout.sep)
    elif (decimal := detect_decimal_mark(sample, layout.sep)).mark == ",":
        warn(f"'{name}': read commas as decimal marks.")
    types = ["varchar"] * len(names)
    return SqlTable(
        header=header,
        rows=rows,
        decimal=decimal,
        database=database,
        relation=relation,
        sql_types=types,
    )


def _blank_quotes(text: Path, lines: int) -> None:
    """Take the quotation marks out of the first lines, which DuckDB heeds even as it skips."""
    with text.open("r+b") as file:
        title = b"".join(islice(file, lines))
        file.seek(0)
        file.write(title.replace(b'"', b" "))


def _parse(
    database: sql.Database, text: Path, layout: TextLayout, width: int, advice: str
) -> tuple[str, int]:
    """The relation of the file's rows, and how many it has."""
    columns = ", ".join(f"{sql.column(index)}: 'VARCHAR'" for index in range(width))
    quote = '"' if layout.is_quoted else ""
    # A quotation mark in a cell is doubled, but Spark and MySQL put a backslash before it.
    for escape in (quote, "\\") if quote else ("",):
        scan = (
            f"read_csv({sql.file(text)}, auto_detect=false, header=true, skip={layout.skip}, "
            f"delim={sql.literal(layout.sep)}, quote={sql.literal(quote)}, comment='', "
            f"escape={sql.literal(escape)}, columns={{{columns}}}, hive_partitioning=false)"
        )
        with suppress(sql.UnreadableFileError):
            return _filled_rows(database, scan)
    fault = _first_fault(text, layout, width)
    raise HornbeamError(f"cannot read '{database.source}': {fault} {advice}")


def _filled_rows(database: sql.Database, scan: str) -> tuple[str, int]:
    """The relation without its rows of empty cells, and how many rows it has."""
    padding = sql.literal(PADDING)
    is_filled = (
        f"CASE WHEN trim({sql.column(0)}, {padding}) <> '' THEN true "
        f"ELSE trim(concat(*COLUMNS(*)), {padding}) <> '' END"
    )
    [(total, filled)] = database.rows(f"SELECT count(*), count(*) FILTER ({is_filled}) FROM {scan}")
    if filled == total:
        return scan, total
    warn(f"'{database.source}': skipped {total - filled:,} empty row(s).")
    return f"(FROM {scan} WHERE {is_filled})", filled


def _first_fault(text: Path, layout: TextLayout, width: int) -> str:
    """Parse the file again in Python, to say which line is malformed and how."""
    with text.open(encoding="utf-8") as lines:
        reader, line = layout.reader(lines, strict=True), layout.skip + 1
        try:
            for row in reader:
                if row and len(row) != width:
                    fault = f"line {line:,} has {len(row):,} cell(s), but the header has {width:,}."
                    if line == layout.skip + 2 and len(row) == width + 1 and row[-1]:
                        fault += " If its first cell is R's row name, save with row.names=FALSE."
                    return fault
                line = layout.skip + reader.line_num + 1
        except csv.Error:
            return (
                f"in line {line:,}, a cell opens with a quotation mark and does not end with one "
                f"before the next {layout.sep!r}. Put the whole cell in quotation marks, and "
                "double any inside it."
            )
    return "it has a line of over 2 MB, or one that is not valid CSV."
