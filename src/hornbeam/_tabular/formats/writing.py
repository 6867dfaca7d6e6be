"""Choosing the writer for a file. Its CSV is for our own numbers and names: it escapes nothing."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from hornbeam._engine import Array, HornbeamError, replacing
from hornbeam._extras import needing_extras
from hornbeam._tabular.formats import sql
from hornbeam._tabular.formats.root_names import split_root_name

TreeWriter = Callable[[Iterable[Mapping[str, Array]]], None]

_FORMATS = {
    ".csv": "format csv, compression none",
    ".csv.gz": "format csv, compression gzip",
    ".parquet": "format parquet",
}


def table_writer(path: str) -> Callable[[Any], None]:
    """A function that writes a pandas frame there. An unknown format is refused before any work."""
    if split_root_name(path):
        return partial(_write_frame, tree_writer(path))
    options = next((each for end, each in _FORMATS.items() if path.lower().endswith(end)), None)
    if options is None:
        endings = ", ".join([*_FORMATS, ".root"])
        raise HornbeamError(f"cannot write '{path}': its name must end in {endings}.")

    def write(frame: Any) -> None:
        with sql.open_database(path) as database, replacing(path) as draft:
            database.connection.register("frame", frame)
            try:
                database.rows(f"COPY frame TO {sql.literal(str(draft))} ({options})")
            except sql.UnreadableFileError:
                raise HornbeamError(f"cannot write '{path}'.") from None

    return write


def tree_writer(name: str) -> TreeWriter:
    """A function that writes chunks of columns as a TTree, for a name such as `out.root:Events`."""
    with needing_extras("Writing a ROOT file"):
        from hornbeam._tabular.formats.root_writing import write_tree

    return partial(write_tree, name)


def _write_frame(write: TreeWriter, frame: Any) -> None:
    write([{name: column.to_numpy() for name, column in frame.items()}])
