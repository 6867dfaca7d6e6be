"""Writing a frame of our own numbers and names. Users' text needs escaping, which this lacks."""

from collections.abc import Callable
from typing import Any

from hornbeam._engine import HornbeamError, replacing
from hornbeam._tabular.formats import sql

_FORMATS = {
    ".csv": "format csv, compression none",
    ".csv.gz": "format csv, compression gzip",
    ".parquet": "format parquet",
}


def table_writer(path: str) -> Callable[[Any], None]:
    """A function that writes a pandas frame there. An unknown format is refused before any work."""
    options = next((each for end, each in _FORMATS.items() if path.lower().endswith(end)), None)
    if options is None:
        raise HornbeamError(f"cannot write '{path}': its name must end in {', '.join(_FORMATS)}.")

    def write(frame: Any) -> None:
        with sql.open_database(path) as database, replacing(path) as draft:
            database.connection.register("frame", frame)
            try:
                database.rows(f"COPY frame TO {sql.literal(str(draft))} ({options})")
            except sql.UnreadableFileError:
                raise HornbeamError(f"cannot write '{path}'.") from None

    return write
