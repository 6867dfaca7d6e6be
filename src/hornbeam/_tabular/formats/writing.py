"""Writing a frame of our own numbers and names. Users' text needs escaping, which this lacks."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb

from hornbeam._engine import HornbeamError, replacing
from hornbeam._tabular.formats import sql

_FORMATS = {
    ".csv": "format csv, compression none",
    ".csv.gz": "format csv, compression gzip",
    ".parquet": "format parquet",
}


def table_writer(path: str) -> Callable[[Any], None]:
    """What writes a pandas frame there. A name of no known format is refused before any work."""
    options = next((each for end, each in _FORMATS.items() if path.lower().endswith(end)), None)
    if options is None:
        raise HornbeamError(f"cannot write '{path}': its name must end in {', '.join(_FORMATS)}.")

    def write(frame: Any) -> None:
        with (
            tempfile.TemporaryDirectory(prefix="hornbeam-") as scratch,
            sql.connect(Path(scratch)) as connection,
            replacing(path) as draft,
        ):
            connection.register("frame", frame)
            try:
                connection.execute(f"COPY frame TO {sql.literal(str(draft))} ({options})")
            except duckdb.IOException as error:
                raise HornbeamError(f"cannot write '{path}': {sql.cause(error)}") from error

    return write
