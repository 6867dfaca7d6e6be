"""Talking to DuckDB, with users' text kept as text."""

import glob
import itertools
from pathlib import Path

import duckdb


def connect(scratch: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": str(scratch / "spill")}
    )
    # DuckDB draws its bar on standard output, where the results go.
    connection.execute("SET enable_progress_bar = false")
    return connection


def literal(text: str) -> str:
    """Quote a string for a view's definition, which cannot take bound parameters."""
    return "'" + text.replace("'", "''") + "'"


def file(path: Path) -> str:
    """Name exactly this file: DuckDB would read `runs[1].csv` as a pattern."""
    return literal(glob.escape(str(path.absolute())))


def cause(error: duckdb.Error) -> str:
    """What went wrong, without DuckDB's advice on options that our users cannot set."""
    lines = itertools.takewhile(
        lambda line: not line.startswith(("Possible", "The search space", "LINE ")),
        str(error).splitlines(),
    )
    said = "; ".join(line.strip()[:200] for line in lines if line.strip())
    return said.split(" Error: ", 1)[-1].rstrip(".") + "."
